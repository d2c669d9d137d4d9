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

/* @x and @y are whole tensors, and may be the same one. */
typedef void Normalize(const FoldKernels *kernels, const Strip *strip, const void *x, void *y);

static void softmax(const FoldKernels *kernels, const Strip *strip, const void *x, void *y)
{
    double largest[STRIP_MAX_LINES], scale[STRIP_MAX_LINES];

    kernels->fold(FOLD_MAX, strip, x, NULL, largest);
    kernels->exp(strip, x, largest, y, scale);
    for (size_t j = 0; j < strip->n_lines; j++)
        scale[j] = 1 / scale[j];
    kernels->affine(strip, y, &(Affine){.scale = scale}, y);
}

static void log_softmax(const FoldKernels *kernels, const Strip *strip, const void *x, void *y)
{
    double largest[STRIP_MAX_LINES], offset[STRIP_MAX_LINES];

    kernels->fold(FOLD_MAX, strip, x, NULL, largest);
    kernels->fold(FOLD_EXP, strip, x, largest, offset);
    for (size_t j = 0; j < strip->n_lines; j++)
        offset[j] = -log(offset[j]);
    kernels->affine(strip, x, &(Affine){.shift = largest, .offset = offset}, y);
}

/* Rows too short to fill a vector, such as a pixel's classes, are turned into columns meanwhile. */
static void strip_normalize(const TenonCall *call, const Strip *strip, Normalize *normalize)
{
    enum { MAX_SHORT_LENGTH = 12, MIN_TURNED_LINES = 16 };
    const TenonTensor *x = tenon_input(call, 0), *y = tenon_output(call, 0);
    const FoldKernels *kernels = fold_kernels(call, x->dtype);
    size_t n_lines = strip->n_lines, length = strip->length;

    if (x->dtype != TENON_F32 || strip->step != 1 || length == 0 || length > MAX_SHORT_LENGTH ||
        n_lines < MIN_TURNED_LINES) {
        normalize(kernels, strip, x->data, y->data);
        return;
    }

    const float *from = (const float *)x->data + strip->offset;
    float *to = (float *)y->data + strip->offset, columns[MAX_SHORT_LENGTH * STRIP_MAX_LINES];
    Strip turned = {.n_lines = n_lines, .length = length, .line_step = 1, .step = n_lines};

    for (size_t i = 0; i < length; i++)
        for (size_t j = 0; j < n_lines; j++)
            columns[i * n_lines + j] = from[j * length + i];
    normalize(kernels, &turned, columns, columns);
    for (size_t i = 0; i < length; i++)
        for (size_t j = 0; j < n_lines; j++)
            to[j * length + i] = columns[i * n_lines + j];
}

static void softmax_strip(const TenonCall *call, const Strip *strip, size_t worker)
{
    (void)worker;
    strip_normalize(call, strip, softmax);
}

static void log_softmax_strip(const TenonCall *call, const Strip *strip, size_t worker)
{
    (void)worker;
    strip_normalize(call, strip, log_softmax);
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
