/* Conv and ConvTranspose as ONNX has them. Float32 expands to the private channels-last forms
 * between two Transposes, which the layout rules cancel; float64 runs here, in plain loops. */
#include "common/dtypes.h"
#include "common/lower.h"
#include "common/perm.h"
#include "common/shape.h"
#include "std_ops/dense/conv_shape.h"
#include "std_ops/dense/dense.h"

static TenonStatus conv_infer(TenonCall *call)
{
    ConvShape shape;

    TENON_TRY(conv_shape_read(call, &shape));
    TENON_TRY(require_shape(call, 2, "the bias", 1, &shape.n_out_channels));
    return tenon_set_shape(call, 0, shape.rank, shape.dims);
}

/* The rank that the input must have, or a number below 3 if nothing tells yet. */
static size_t expected_rank(const TenonCall *call)
{
    int rank = MAX(call->inputs[0]->rank, call->inputs[1]->rank);

    return rank >= 0 ? (size_t)rank : tenon_attr(call, "kernel_shape")->n_values + 2;
}

static TenonStatus conv_expand(TenonCall *call, TenonGraph *patch)
{
    const ConvForm *form = call->op->data;
    const TenonNode *node = call->node;
    size_t rank = expected_rank(call);

    if (call->inputs[0]->dtype != TENON_F32)
        return lower_widen(call, patch);
    /* No Transpose can be written for an unknown rank, but the plain loops take any. */
    if (rank < 3 || rank > TENON_MAX_RANK)
        return lower_retyped(call, patch, TENON_DTYPES(TENON_F32), TENON_F64);

    TenonOperand *x = perm_apply(patch, node->inputs[0], perm_to_channels_last((int)rank));
    TenonOperand *y = APPLY(patch, form->is_transposed ? FUSED_CONV_TRANSPOSE : FUSED_CONV, x,
                            node->inputs[1], tenon_node_input(node, 2));

    node_copy_attrs(y->producer, node);
    return lower_to(call, patch, perm_apply(patch, y, perm_to_channels_first((int)rank)));
}

static TenonStatus conv_prepare(TenonCall *call)
{
    ConvShape *shape = tenon_alloc(call, 1, sizeof *shape);

    if (!shape)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(conv_shape_read(call, shape));
    call->plan = shape;
    call->n_flops = conv_n_flops(shape);

    ConvSizes sizes = conv_sizes(shape);

    return conv_reserve_terms(call, &sizes);
}

static double sum_terms(const TenonCall *call, const ConvSizes *sizes, size_t image, size_t channel,
                        size_t n_terms, const ConvTerm *terms)
{
    const ConvShape *shape = call->plan;
    const double *x = call->inputs[0]->data, *w = call->inputs[1]->data;
    double sum = tenon_input(call, 2) ? ((const double *)call->inputs[2]->data)[channel] : 0;

    for (size_t c = 0; c < sizes->group_in; c++) {
        size_t source = channel / sizes->group_out * sizes->group_in + c;
        size_t plane = image * sizes->n_in_channels + source;
        size_t filter = shape->is_transposed
                            ? source * sizes->group_out + channel % sizes->group_out
                            : channel * sizes->group_in + c;

        for (size_t i = 0; i < n_terms; i++)
            sum += x[plane * sizes->n_in_pixels + terms[i].pixel] *
                   w[filter * sizes->n_taps + terms[i].tap];
    }
    return sum;
}

static TenonStatus conv_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const ConvShape *shape = call->plan;
    ConvSizes sizes = conv_sizes(shape);
    ConvTerm *terms = conv_worker_terms(call, &sizes, worker);
    double *y = call->outputs[0]->data;

    for (size_t i = begin; i < end; i++) {
        size_t image = i / sizes.n_out_pixels, pixel = i % sizes.n_out_pixels;
        size_t n_terms = conv_terms(shape, shape->window.n_axes, pixel, terms);

        for (size_t c = 0; c < sizes.n_out_channels; c++)
            y[(image * sizes.n_out_channels + c) * sizes.n_out_pixels + pixel] =
                sum_terms(call, &sizes, image, c, n_terms, terms);
    }
    return TENON_OK;
}

static TenonStatus conv_run(TenonCall *call)
{
    ConvSizes sizes = conv_sizes(call->plan);

    return tenon_parallel_for(call, sizes.n_images * sizes.n_out_pixels,
                              grain_for(call->inputs[1]->n_elements), conv_task, call);
}

static const ConvForm forward = {.is_transposed = false}, backward = {.is_transposed = true};

#define CONV TENON_OP_INIT, .name = "Conv", .attributes = CONV_ATTRIBUTES, .data = &forward
#define CONV_TRANSPOSE                                                                             \
    TENON_OP_INIT, .name = "ConvTranspose", .attributes = CONV_TRANSPOSE_ATTRIBUTES,               \
                   .data = &backward

/* The weights are `packed` so that they stay in the file until the private form packs them. */
#define EXPANDED                                                                                   \
    .signature = "x: T, w: T packed, bias?: T -> y: T", .dtypes = FLOATS_UP_TO_F32,                \
    .traits = TENON_PURE | TENON_PARTIAL_DIMS, .infer = conv_infer, .expand = conv_expand
#define PLAIN                                                                                      \
    .signature = "x: T, w: T, bias?: T -> y: T", .dtypes = TENON_DTYPES(TENON_F64),                \
    .traits = TENON_PURE | TENON_PARTIAL_DIMS, .infer = conv_infer, .prepare = conv_prepare,       \
    .run = conv_run

static const TenonOp conv = {CONV, EXPANDED}, plain_conv = {CONV, PLAIN};
static const TenonOp conv_transpose = {CONV_TRANSPOSE, EXPANDED};
static const TenonOp plain_conv_transpose = {CONV_TRANSPOSE, PLAIN};

const TenonOp *const conv_ops[] = {&conv, &plain_conv, &conv_transpose, &plain_conv_transpose,
                                   NULL};
