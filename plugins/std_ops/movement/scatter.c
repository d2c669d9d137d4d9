/* Operators that write into a copy of their input: Scatter, ScatterElements, ScatterND and
 * TensorScatter. */
#include "std_ops/families.h"
#include "std_ops/movement/combine.h"
#include "std_ops/movement/indices.h"

static TenonStatus scatter_infer(TenonCall *call)
{
    const Indexing *indexing = call->op->data;
    IntList dims;

    if (call->inputs[0]->rank >= 0 && call->inputs[1]->rank >= 0) {
        TENON_TRY(indexing->infer(call, &dims));
        if (dims.n >= 0)
            TENON_TRY(require_shape(call, 2, "updates", (size_t)dims.n, dims.at));
    }
    return call->inputs[0]->rank < 0 ? TENON_OK : tenon_infer_like_input(call);
}

/* On one thread and in order, since several updates may land in one place. */
static TenonStatus scatter_run(TenonCall *call)
{
    const IndexMap *map = call->plan;
    const TenonTensor *y = call->outputs[0];
    Reduction reduction = (Reduction)tenon_attr(call, "reduction")->i;
    size_t block_size = map->block_length * element_size_of(y);
    const char *update = call->inputs[2]->data;
    Combine combine = NULL;

    if (reduction != REDUCE_NONE)
        TENON_TRY(combine_find(call, y->dtype, reduction, &combine));
    TENON_TRY(output_copy_input(call));
    for (size_t first = 0; first < map->n_blocks; first += INDEX_BATCH) {
        size_t n = MIN(INDEX_BATCH, map->n_blocks - first), offsets[INDEX_BATCH];

        TENON_TRY(map->resolve(call, map, first, n, offsets));
        for (size_t i = 0; i < n; i++, update += block_size) {
            char *place = (char *)y->data + offsets[i] * block_size;

            if (combine)
                combine(reduction, map->block_length, update, place, element_size_of(y));
            else
                element_copy(place, update, block_size);
        }
    }
    return TENON_OK;
}

static TenonStatus scatter_expand(TenonCall *call, TenonGraph *patch)
{
    if (tenon_attr(call, "reduction")->i != REDUCE_NONE)
        return lower_widen(call, patch);
    return lower_unpack(call, patch);
}

#define SCATTER_OP(indexing, ...)                                                                  \
    {                                                                                              \
        TENON_OP_INIT, .signature = "data: T, indices: int32|int64, updates: T -> output: T",      \
                       .traits = TENON_PURE | TENON_IN_PLACE | TENON_PARTIAL_INPUTS,               \
                       .data = &(indexing), .infer = scatter_infer, .prepare = indexing_prepare,   \
                       .run = scatter_run, .expand = scatter_expand, __VA_ARGS__                   \
    }

static const TenonOp scatter =
    SCATTER_OP(indexing_of_elements, .name = "Scatter", .since = 9, .attributes = "axis: int = 0");

static const TenonOp scatter_elements =
    SCATTER_OP(indexing_of_elements, .name = "ScatterElements", .since = 11,
               .attributes = "axis: int = 0, " REDUCTION_ATTRIBUTE);

static const TenonOp scatter_nd = SCATTER_OP(indexing_by_tuples, .name = "ScatterND", .since = 11,
                                             .attributes = REDUCTION_ATTRIBUTE);

static const TenonOp scatter_expanded = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "ScatterElementsExpanded",
    .signature = "data: T, indices: int32|int64, updates: T, shape: int32|int64 value -> output: T",
    .attributes = "axis: int = 0, " REDUCTION_ATTRIBUTE,
    .traits = TENON_PURE | TENON_IN_PLACE | TENON_PARTIAL_DIMS,
    .data = &indexing_of_expanded,
    .infer = scatter_infer,
    .prepare = indexing_prepare,
    .run = scatter_run,
    .expand = scatter_expand,
};

enum { CACHE, UPDATE, WRITE_INDICES };

static TenonStatus tensor_scatter_infer(TenonCall *call)
{
    const TenonTensor *cache = call->inputs[CACHE], *update = call->inputs[UPDATE];
    int64_t dims[TENON_MAX_RANK];
    int axis;

    TENON_TRY(axis_read(call, &axis));
    if (axis == 0)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "axis cannot be 0, which is the batch");
    memcpy(dims, cache->dims, (size_t)cache->rank * sizeof *dims);
    dims[axis] = TENON_UNKNOWN;
    TENON_TRY(require_shape(call, UPDATE, "update", (size_t)cache->rank, dims));
    TENON_TRY(require_shape(call, WRITE_INDICES, "write_indices", 1, dims));
    if (cache->dims[axis] >= 0 && update->dims[axis] > cache->dims[axis])
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the update, %s, is longer than the cache, %s",
                          tenon_describe(call, update), tenon_describe(call, cache));
    return tenon_infer_like_input(call);
}

/* Copies @n positions of one sample from @from in the update to @to in the output. */
static TenonStatus sample_write(const TenonCall *call, int axis, int64_t sample, int64_t from,
                                int64_t to, int64_t n)
{
    const TenonTensor *update = call->inputs[UPDATE], *y = call->outputs[0];
    int64_t n_rows = dims_product(y->dims, 1, axis),
            width = dims_product(y->dims, axis + 1, y->rank);
    int64_t src_row = update->dims[axis] * width, dst_row = y->dims[axis] * width;
    Strided copy = {.element_size = element_size_of(y)};

    strided_advance(&copy, sample * n_rows * src_row + from * width,
                    sample * n_rows * dst_row + to * width);
    strided_add_axis(&copy, n_rows, src_row, dst_row);
    strided_add_axis(&copy, n * width, 1, 1);
    return strided_copy(call, &copy, update->data, y->data);
}

static TenonStatus tensor_scatter_run(TenonCall *call)
{
    const TenonTensor *cache = call->inputs[CACHE], *starts = tenon_input(call, WRITE_INDICES);
    bool is_circular = strcmp(tenon_attr(call, "mode")->s, "circular") == 0;
    int axis;

    TENON_TRY(axis_read(call, &axis));
    TENON_TRY(output_copy_input(call));

    int64_t capacity = cache->dims[axis], n = call->inputs[UPDATE]->dims[axis];

    for (int64_t sample = 0; sample < cache->dims[0]; sample++) {
        int64_t start = starts ? tensor_int_at(starts, (size_t)sample) : 0;

        if (start < 0 || (!is_circular && start > capacity - n))
            return tenon_fail(call, TENON_INVALID_DATA,
                              "cannot write %" PRId64 " positions at %" PRId64
                              " in a cache of %" PRId64,
                              n, start, capacity);
        start %= capacity;

        int64_t n_fitting = MIN(n, capacity - start);

        TENON_TRY(sample_write(call, axis, sample, 0, start, n_fitting));
        TENON_TRY(sample_write(call, axis, sample, n_fitting, 0, n - n_fitting));
    }
    return TENON_OK;
}

static const TenonOp tensor_scatter = {
    TENON_OP_INIT,
    .name = "TensorScatter",
    .since = 24,
    .signature = "past_cache: T, update: T, write_indices?: int32|int64 -> present_cache: T",
    .attributes = "axis: int = -2, mode: linear|circular = linear",
    .traits = TENON_PURE | TENON_IN_PLACE | TENON_PARTIAL_DIMS,
    .infer = tensor_scatter_infer,
    .run = tensor_scatter_run,
    .expand = lower_unpack,
};

const TenonOp *const scatter_ops[] = {&scatter,    &scatter_elements, &scatter_expanded,
                                      &scatter_nd, &tensor_scatter,   NULL};
