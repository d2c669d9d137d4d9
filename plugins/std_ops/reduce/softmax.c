/* Softmax, LogSoftmax and Hardmax. */
#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/reduce/fold.h"
#include "std_ops/reduce/reduce.h"

typedef struct {
    StripVisit visit;
} Variant;

/* Before opset 13, a line takes in all axes from `axis` on, and that is 1 unless stated. */
static TenonStatus softmax_axes(const TenonCall *call, int *out_begin, int *out_end)
{
    const TenonAttr *axis = tenon_attr(call, "axis");
    int rank = tenon_input(call, 0)->rank;
    bool flattens = call->node->opset < 13;
    int64_t first = axis->kind != TENON_ATTR_NONE ? axis->i : flattens ? 1 : -1;

    TENON_TRY(axis_resolve(call, first, rank, out_begin));
    *out_end = flattens ? rank : *out_begin + 1;
    return TENON_OK;
}

static TenonStatus softmax_infer(TenonCall *call)
{
    int begin, end;

    TENON_TRY(softmax_axes(call, &begin, &end));
    return tenon_infer_like_input(call);
}

static TenonStatus softmax_prepare(TenonCall *call)
{
    Lines *lines = tenon_alloc(call, 1, sizeof *lines);
    int begin, end;

    if (!lines)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(softmax_axes(call, &begin, &end));
    *lines = lines_along(tenon_input(call, 0), begin, end);
    call->plan = lines;
    return TENON_OK;
}

static void softmax_strip(const TenonCall *call, const Strip *strip, size_t worker)
{
    const TenonTensor *x = tenon_input(call, 0), *y = tenon_output(call, 0);
    const FoldKernels *kernels = fold_kernels(call, x->dtype);
    double largest[STRIP_MAX_LINES], scale[STRIP_MAX_LINES];

    (void)worker;
    kernels->fold(FOLD_MAX, strip, x->data, NULL, largest);
    kernels->exp(strip, x->data, largest, y->data, scale);
    for (size_t j = 0; j < strip->n_lines; j++)
        scale[j] = 1 / scale[j];
    kernels->affine(strip, y->data, &(Affine){.scale = scale}, y->data);
}

static void log_softmax_strip(const TenonCall *call, const Strip *strip, size_t worker)
{
    const TenonTensor *x = tenon_input(call, 0), *y = tenon_output(call, 0);
    const FoldKernels *kernels = fold_kernels(call, x->dtype);
    double largest[STRIP_MAX_LINES], offset[STRIP_MAX_LINES];

    (void)worker;
    kernels->fold(FOLD_MAX, strip, x->data, NULL, largest);
    kernels->fold(FOLD_EXP, strip, x->data, largest, offset);
    for (size_t j = 0; j < strip->n_lines; j++)
        offset[j] = -log(offset[j]);
    kernels->affine(strip, x->data, &(Affine){.shift = largest, .offset = offset}, y->data);
}

static void hardmax_strip(const TenonCall *call, const Strip *strip, size_t worker)
{
    const TenonTensor *y = tenon_output(call, 0);
    size_t size = tenon_dtype_size(y->dtype);
    int64_t winners[STRIP_MAX_LINES];

    (void)worker;
    ranking_find(call, strip, false, false, winners);
    for (size_t r = 0; r < strip_n_runs(strip); r++) {
        StripRun run = strip_run(strip, r);

        memset((char *)y->data + run.at * size, 0, run.n * size);
    }
    for (size_t j = 0; j < strip->n_lines; j++)
        element_write(y->dtype, y->data, strip_at(strip, j, winners[j]), 1);
}

static TenonStatus softmax_run(TenonCall *call)
{
    return lines_visit(call, *(const Lines *)call->plan, ((const Variant *)call->op->data)->visit);
}

#define SOFTMAX_OP(op_name, visit)                                                                 \
    (&(const TenonOp){                                                                             \
        TENON_OP_INIT,                                                                             \
        .name = op_name,                                                                           \
        .attributes = "axis?: int",                                                                \
        .dtypes = TENON_FLOATS,                                                                    \
        .traits = TENON_PURE | TENON_IN_PLACE | TENON_PARTIAL_DIMS,                                \
        .data = &(const Variant){visit},                                                           \
        .infer = softmax_infer,                                                                    \
        .prepare = softmax_prepare,                                                                \
        .run = softmax_run,                                                                        \
        .expand = lower_widen,                                                                     \
    })

const TenonOp *const softmax_ops[] = {
    SOFTMAX_OP("Softmax", softmax_strip),
    SOFTMAX_OP("LogSoftmax", log_softmax_strip),
    SOFTMAX_OP("Hardmax", hardmax_strip),
    NULL,
};
