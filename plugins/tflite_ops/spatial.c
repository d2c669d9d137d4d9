/* SPACE_TO_BATCH_ND, BATCH_TO_SPACE_ND and RESIZE_NEAREST_NEIGHBOR, lowered to operators that only
 * move elements, so that quantised images stay bytes. */
#include <math.h>

#include "common/dtypes.h"
#include "common/shape.h"
#include "tflite_ops/tflite.h"

enum { X, BLOCK, MARGINS };

/* Checks the block shape and the paddings or crops. Axes 1 to @out_block->n of x are spatial. */
static TenonStatus blocks_read(const TenonCall *call, IntList *out_block, IntList *out_margins)
{
    const TenonTensor *x = call->inputs[X];

    TENON_TRY(require_rank(call, BLOCK, "block_shape", 1));
    TENON_TRY(int_list_read(call, BLOCK, NULL, out_block));
    if (out_block->n >= x->rank)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "%s has no batch and %d spatial axes",
                          tenon_describe(call, x), out_block->n);
    TENON_TRY(require_shape(call, MARGINS, "input 2", LIST(int64_t, out_block->n, 2)));
    for (int i = 0; i < 2 * out_block->n; i++) {
        out_margins->at[i] = tensor_int_at(call->inputs[MARGINS], (size_t)i);
        if (out_block->at[i / 2] < 1 || out_margins->at[i] < 0)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "axis %d cannot have blocks of %" PRId64 " and a margin of %" PRId64,
                              1 + i / 2, out_block->at[i / 2], out_margins->at[i]);
    }
    return TENON_OK;
}

static TenonStatus space_to_batch_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[X];
    int64_t dims[TENON_MAX_RANK];
    IntList block, pads = {0};

    TENON_TRY(blocks_read(call, &block, &pads));
    memcpy(dims, x->dims, (size_t)x->rank * sizeof *dims);
    for (size_t i = 0; i < (size_t)block.n; i++) {
        int64_t *dim = &dims[1 + i];

        if (__builtin_add_overflow(*dim, pads.at[2 * i] + pads.at[2 * i + 1], dim) ||
            __builtin_mul_overflow(dims[0], block.at[i], &dims[0]))
            return tenon_fail(call, TENON_OVERFLOW, "the result is too large");
        if (*dim % block.at[i] != 0)
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "axis %zu is padded to %" PRId64 ", no multiple of %" PRId64, 1 + i,
                              *dim, block.at[i]);
        *dim /= block.at[i];
    }
    return tenon_set_shape(call, 0, x->rank, dims);
}

static TenonStatus batch_to_space_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[X];
    int64_t dims[TENON_MAX_RANK];
    IntList block, crops = {0};

    TENON_TRY(blocks_read(call, &block, &crops));
    memcpy(dims, x->dims, (size_t)x->rank * sizeof *dims);
    for (size_t i = 0; i < (size_t)block.n; i++) {
        int64_t *dim = &dims[1 + i], n_cropped = crops.at[2 * i] + crops.at[2 * i + 1];

        if (__builtin_mul_overflow(*dim, block.at[i], dim))
            return tenon_fail(call, TENON_OVERFLOW, "the result is too large");
        if (dims[0] % block.at[i] != 0)
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "a batch of %" PRId64 " does not make whole blocks of %s", x->dims[0],
                              dims_describe(call, (size_t)block.n, block.at));
        if (n_cropped > *dim)
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "cannot crop %" PRId64 " from the %" PRId64 " of axis %zu", n_cropped,
                              *dim, 1 + i);
        dims[0] /= block.at[i];
        *dim -= n_cropped;
    }
    return tenon_set_shape(call, 0, x->rank, dims);
}

/* What both lowerings need. An image is seen as [batch, grid 1, block 1, grid 2, block 2, ...,
 * rest], and its batched form as [block 1, block 2, ..., batch, grid 1, grid 2, ..., rest]. */
typedef struct {
    int64_t n_spatial;
    size_t rank; /* of either view */
    int64_t to_batched[2 * TENON_MAX_RANK];
    TenonOperand *block, *n_places; /* in a block */
    TenonOperand *margins;          /* the leading ones, then the trailing */
    TenonOperand *axes, *rest;
} Blocks;

static TenonStatus blocks_lower(const TenonCall *call, TenonGraph *patch, Blocks *out_blocks)
{
    const TenonTensor *x = call->inputs[X], *block = call->inputs[BLOCK];
    TenonOperand *const *inputs = call->node->inputs;
    int64_t axes[TENON_MAX_RANK];
    /* A block shape of unknown length is for all axes but the batch and the channels. */
    int64_t n = block->rank == 1 && block->dims[0] >= 0 ? block->dims[0] : x->rank - 2;

    if (n < 1 || n >= x->rank)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "%s must have a batch, and an axis for each value of the block shape %s",
                          tenon_describe(call, x), tenon_describe(call, block));

    TenonOperand *margins = lower_cast(patch, inputs[MARGINS], TENON_I64);

    *out_blocks = (Blocks){
        .n_spatial = n,
        .rank = (size_t)(x->rank + n),
        .block = lower_cast(patch, inputs[BLOCK], TENON_I64),
        .margins = lower_reshape(patch, APPLY(patch, "Transpose", margins), INTS(patch, 2 * n)),
        .rest = lower_dims(patch, inputs[X], 1 + n, x->rank),
    };
    for (int64_t i = 0; i < x->rank + n; i++)
        out_blocks->to_batched[i] = i < n ? 2 + 2 * i : i > 2 * n ? i : MAX(2 * (i - n) - 1, 0);
    for (int64_t i = 0; i < n; i++)
        axes[i] = 1 + i;
    out_blocks->axes = lower_ints(patch, (size_t)n, axes);
    out_blocks->n_places = APPLY(patch, "ReduceProd", out_blocks->block);
    return TENON_OK;
}

static TenonStatus space_to_batch_expand(TenonCall *call, TenonGraph *patch)
{
    Blocks b;

    TENON_TRY(blocks_lower(call, patch, &b));

    TenonOperand *x = APPLY(patch, "Pad", call->node->inputs[X], b.margins, NULL, b.axes);
    TenonOperand *batch = lower_dims(patch, x, 0, 1);
    TenonOperand *grid = APPLY(patch, "Div", lower_dims(patch, x, 1, 1 + b.n_spatial), b.block);
    TenonOperand *pairs = CONCAT_ALONG(patch, 1, APPLY(patch, "Unsqueeze", grid, INTS(patch, 1)),
                                       APPLY(patch, "Unsqueeze", b.block, INTS(patch, 1)));

    pairs = lower_reshape(patch, pairs, INTS(patch, 2 * b.n_spatial));
    x = lower_reshape(patch, x, JOIN(patch, batch, pairs, b.rest));
    x = lower_transpose(patch, x, b.rank, b.to_batched);
    batch = APPLY(patch, "Mul", batch, b.n_places);
    return lower_to(call, patch, lower_reshape(patch, x, JOIN(patch, batch, grid, b.rest)));
}

static TenonStatus batch_to_space_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[X];
    int64_t to_image[2 * TENON_MAX_RANK];
    Blocks b;

    TENON_TRY(blocks_lower(call, patch, &b));
    for (size_t i = 0; i < b.rank; i++)
        to_image[b.to_batched[i]] = (int64_t)i;

    TenonOperand *batch = APPLY(patch, "Div", lower_dims(patch, x, 0, 1), b.n_places);
    TenonOperand *grid = lower_dims(patch, x, 1, 1 + b.n_spatial);
    TenonOperand *space = APPLY(patch, "Mul", grid, b.block);
    TenonOperand *const *crops = lower_split(patch, b.margins, -1, 2, NULL);

    x = lower_reshape(patch, x, JOIN(patch, b.block, batch, grid, b.rest));
    x = lower_transpose(patch, x, b.rank, to_image);
    x = lower_reshape(patch, x, JOIN(patch, batch, space, b.rest));
    return lower_to(
        call, patch,
        APPLY(patch, "Slice", x, crops[0], APPLY(patch, "Sub", space, crops[1]), b.axes));
}

static const TenonOp space_to_batch = {
    TFLITE_OP("SPACE_TO_BATCH_ND"),
    .signature = "x: T, block_shape: int32 value, paddings: int32 value -> y: T",
    .dtypes = TENON_NUMBERS | BOOLS,
    .traits = TENON_PURE,
    .infer = space_to_batch_infer,
    .expand = space_to_batch_expand,
};

static const TenonOp batch_to_space = {
    TFLITE_OP("BATCH_TO_SPACE_ND"),
    .signature = "x: T, block_shape: int32 value, crops: int32 value -> y: T",
    .dtypes = TENON_NUMBERS | BOOLS,
    .traits = TENON_PURE,
    .infer = batch_to_space_infer,
    .expand = batch_to_space_expand,
};

#define RESIZE_ATTRIBUTES "align_corners: int = 0, half_pixel_centers: int = 0"

/* Beyond this, float32 cannot count the places. */
enum { MAX_LENGTH = 1 << 24 };

static TenonStatus places_infer(TenonCall *call)
{
    const int32_t *size = call->inputs[1]->data;

    TENON_TRY(require_rank(call, X, "x", 4));
    TENON_TRY(require_shape(call, 1, "size", LIST(int64_t, 2)));
    for (size_t i = 0; i < 2; i++) {
        if (size[i] < 1 || size[i] > MAX_LENGTH)
            return tenon_fail(call, TENON_INVALID_DATA, "a size must be from 1 to %d, but is %d",
                              MAX_LENGTH, size[i]);
        TENON_TRY(tenon_set_shape(call, i, LIST(int64_t, size[i])));
    }
    return TENON_OK;
}

static TenonStatus places_run(TenonCall *call)
{
    bool aligns_corners = tenon_attr(call, "align_corners")->i != 0;
    float offset = tenon_attr(call, "half_pixel_centers")->i != 0 ? 0.5F : 0;

    for (size_t side = 0; side < 2; side++) {
        int64_t n_in = call->inputs[X]->dims[1 + side], n_out = call->outputs[side]->dims[0];
        int64_t *places = call->outputs[side]->data, n_shared = aligns_corners && n_out > 1;
        float scale = (float)(n_in - n_shared) / (float)(n_out - n_shared);

        for (int64_t i = 0; i < n_out; i++) {
            float place = ((float)i + offset) * scale;

            place = aligns_corners ? roundf(place) : floorf(place);
            places[i] = place < (float)(n_in - 1) ? (int64_t)place : n_in - 1;
        }
    }
    return TENON_OK;
}

/* The row and the column that each output comes from. TFLite finds them in float32, whose rounding
 * at times picks another pixel than Resize does. */
static const TenonOp nearest_places = {
    TENON_OP_INIT,
    .domain = "tenon",
    .name = "NearestPlaces",
    .signature = "x: tensor shape, size: int32 value -> rows: int64, columns: int64",
    .attributes = RESIZE_ATTRIBUTES,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = places_infer,
    .run = places_run,
};

static TenonStatus resize_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonNode *node = call->node;
    TenonNode *places = tenon_graph_add_node(patch, "tenon::NearestPlaces", TENON_NEWEST_OPSET,
                                             NULL, 2, node->inputs, 2, NULL);
    TenonOperand *y = node->inputs[X];

    node_copy_attrs(places, node);
    /* Columns go first, so that it is whole rows that are repeated. */
    for (int64_t axis = 2; axis >= 1; axis--)
        y = lower_gather(patch, y, places->outputs[axis - 1], axis);
    return lower_to(call, patch, y);
}

static const TenonOp resize_nearest_neighbor = {
    TFLITE_OP("RESIZE_NEAREST_NEIGHBOR"),
    .signature = "x: T, size: int32 -> y: T",
    .attributes = RESIZE_ATTRIBUTES,
    .dtypes = TENON_NUMBERS,
    .traits = TENON_PURE,
    .expand = resize_expand,
};

const TenonOp *const tflite_spatial_ops[] = {&space_to_batch, &batch_to_space, &nearest_places,
                                             &resize_nearest_neighbor, NULL};
