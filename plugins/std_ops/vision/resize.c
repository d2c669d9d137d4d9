/* Resize and Upsample, in one pass for each axis that changes, so that any layout is fast. */
#include "common/convert.h"
#include "common/shape.h"
#include "common/strided.h"
#include "common/util.h"
#include "std_ops/families.h"
#include "std_ops/vision/resize_kernels.h"
#include "std_ops/vision/sampling.h"

/* From [n_outer, n_in, row_length] to [n_outer, n_out, row_length]. */
typedef struct {
    size_t n_outer, n_in, n_out, row_length;
    bool is_along_last_axis;
    ResizeTaps taps;
} Pass;

typedef struct {
    bool is_nearest;
    _Alignas(double) char outside_bytes[16]; /* the extrapolation value as an element */
    size_t n_passes;
    Pass passes[TENON_MAX_RANK];
    size_t buffer_offsets[2]; /* passes before the last write to each in turn */
} ResizePlan;

typedef struct {
    const TenonCall *call;
    const Pass *pass;
    ResizeRows rows;
    size_t from_slice_length, to_slice_length; /* from one outer slice to the next */
    const char *from;
    char *to;
} PassRun;

static TenonStatus resize_infer(TenonCall *call)
{
    ResizeAxis axes[TENON_MAX_RANK];
    int64_t dims[TENON_MAX_RANK];
    int rank = call->inputs[0]->rank;

    TENON_TRY(resize_axes_read(call, axes));
    for (int i = 0; i < rank; i++)
        dims[i] = axes[i].n_out;
    return tenon_set_shape(call, 0, rank, dims);
}

static TenonStatus resize_expand(TenonCall *call, TenonGraph *patch)
{
    return tenon_attr(call, "mode")->i == RESIZE_NEAREST ? TENON_DECLINED
                                                         : lower_blended(call, patch);
}

/* Axes that shrink go first and from the outside in, the others from the inside out: so no step is
 * larger than both ends, and the passes with short rows, which are slowest, have least to do. */
static TenonStatus plan_passes(TenonCall *call, ResizePlan *plan)
{
    int rank = call->inputs[0]->rank;
    ResizeAxis axes[TENON_MAX_RANK];
    int64_t dims[TENON_MAX_RANK];

    TENON_TRY(resize_axes_read(call, axes));
    for (int i = 0; i < rank; i++)
        dims[i] = axes[i].n_in;
    for (int turn = 0; turn < 2 * rank; turn++) {
        int i = turn < rank ? turn : 2 * rank - 1 - turn;

        if (resize_axis_is_unchanged(&axes[i]) || (axes[i].n_out < axes[i].n_in) != (turn < rank))
            continue;

        Pass *pass = &plan->passes[plan->n_passes++];

        pass->n_outer = (size_t)dims_product(dims, 0, i);
        pass->n_in = (size_t)axes[i].n_in;
        pass->n_out = (size_t)axes[i].n_out;
        pass->row_length = (size_t)dims_product(dims, i + 1, rank);
        pass->is_along_last_axis = i == rank - 1;
        TENON_TRY(resize_taps_make(call, &axes[i], &pass->taps));
        dims[i] = axes[i].n_out;
    }
    return TENON_OK;
}

static TenonStatus resize_prepare(TenonCall *call)
{
    TenonDType dtype = call->inputs[0]->dtype;
    ResizePlan *plan = tenon_alloc(call, 1, sizeof *plan);
    double outside = tenon_attr(call, "extrapolation_value")->f;
    size_t buffer_lengths[2] = {0};

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    plan->is_nearest = tenon_attr(call, "mode")->i == RESIZE_NEAREST;
    if (dtype_n_reals(dtype) == 2)
        real_write(dtype_has_doubles(dtype), plan->outside_bytes, 0, outside);
    else if (dtype != TENON_STRING)
        element_write(dtype, plan->outside_bytes, 0, outside);
    TENON_TRY(plan_passes(call, plan));
    for (size_t i = 0; i < plan->n_passes; i++) {
        const Pass *pass = &plan->passes[i];
        size_t length = pass->n_outer * pass->n_out * pass->row_length;

        call->n_flops += plan->is_nearest ? 0 : 2 * (double)length * (double)pass->taps.max_taps;
        if (i + 1 < plan->n_passes)
            buffer_lengths[i % 2] = MAX(buffer_lengths[i % 2], length);
    }
    call->plan = plan;
    for (size_t i = 0; i < 2; i++)
        TENON_TRY(tenon_reserve_scratch(call, buffer_lengths[i], tenon_dtype_size(dtype),
                                        &plan->buffer_offsets[i]));
    return TENON_OK;
}

/* @rows in units that are @factor times smaller. */
static ResizeRows rows_scaled(ResizeRows rows, size_t factor)
{
    return (ResizeRows){rows.n_runs, rows.run_length * factor, rows.x_pitch * factor,
                        rows.y_pitch * factor};
}

SPECIALISED void copy_rows_of(ResizeRows bytes, const ResizeSpan *spans, size_t n_rows,
                              const char *x, char *y)
{
    for (size_t row = 0; row < n_rows; row++)
        for (size_t run = 0; run < bytes.n_runs; run++)
            memcpy(y + (row * bytes.n_runs + run) * bytes.y_pitch,
                   x + (spans[row].first * bytes.n_runs + run) * bytes.x_pitch, bytes.run_length);
}

static void copy_rows(ResizeRows bytes, const ResizeSpan *spans, size_t n_rows, const char *x,
                      char *y)
{
    if (bytes.n_runs == 1 && bytes.run_length == 1)
        copy_rows_of((ResizeRows){1, 1, bytes.x_pitch, bytes.y_pitch}, spans, n_rows, x, y);
    else if (bytes.n_runs == 1 && bytes.run_length == 4)
        copy_rows_of((ResizeRows){1, 4, bytes.x_pitch, bytes.y_pitch}, spans, n_rows, x, y);
    else
        copy_rows_of(bytes, spans, n_rows, x, y);
}

static void blend_doubles(const ResizeTaps *taps, size_t n_rows, ResizeRows rows, const double *x,
                          double *y)
{
    for (size_t at = 0; at < n_rows * rows.n_runs; at++) {
        size_t row = at / rows.n_runs, run = at % rows.n_runs;
        ResizeSpan span = taps->spans[row];

        for (size_t i = 0; i < rows.run_length; i++) {
            double sum = 0;

            for (size_t t = 0; t < span.n_taps; t++)
                sum += taps->weights[row * taps->max_taps + t] *
                       x[((span.first + t) * rows.n_runs + run) * rows.x_pitch + i];
            y[at * rows.y_pitch + i] = sum;
        }
    }
}

/* Makes @n_rows from @first on of one outer slice, whose input starts at @x. */
static void resize_rows(const PassRun *run, size_t first, size_t n_rows, const void *x, void *y)
{
    const ResizePlan *plan = run->call->plan;
    TenonDType dtype = run->call->inputs[0]->dtype;
    size_t size = tenon_dtype_size(dtype);
    ResizeRows rows = run->rows, reals = rows_scaled(rows, dtype_n_reals(dtype));
    ResizeTaps taps = run->pass->taps;

    taps.spans += first;
    taps.weights += plan->is_nearest ? 0 : first * taps.max_taps;
    if (plan->is_nearest)
        copy_rows(rows_scaled(rows, size), taps.spans, n_rows, x, y);
    else if (dtype_has_doubles(dtype))
        blend_doubles(&taps, n_rows, reals, x, y);
    else
        resize_kernels(run->call->isa)->blend(&taps, n_rows, reals, x, y);

    for (size_t at = 0; taps.extrapolates && at < n_rows * rows.n_runs; at++)
        if (taps.spans[at / rows.n_runs].n_taps == 0)
            elements_fill((char *)y + at * rows.y_pitch * size, rows.run_length,
                          plan->outside_bytes, size);
}

/* The items are the rows of the pass's output. */
static TenonStatus pass_task(void *context, size_t begin, size_t end, size_t worker)
{
    const PassRun *run = context;
    const Pass *pass = run->pass;
    size_t size = tenon_dtype_size(run->call->inputs[0]->dtype);

    (void)worker;
    while (begin < end) {
        size_t outer = begin / pass->n_out, first = begin % pass->n_out;
        size_t n_rows = MIN(end - begin, pass->n_out - first);
        size_t to = outer * run->to_slice_length + first * run->rows.n_runs * run->rows.y_pitch;

        resize_rows(run, first, n_rows, run->from + outer * run->from_slice_length * size,
                    run->to + to * size);
        begin += n_rows;
    }
    return TENON_OK;
}

/* @x and @y are the node's input and output where the pass reads or writes those, else NULL. */
static void pass_lay_out(PassRun *run, const TenonTensor *x, const TenonTensor *y)
{
    const Pass *pass = run->pass;
    const TenonTensor *pitched = x && x->pitch ? x : y && y->pitch ? y : NULL;
    size_t x_pitch = x ? x->pitch : 0, y_pitch = y ? y->pitch : 0;

    if (pass->is_along_last_axis) {
        run->rows = (ResizeRows){1, 1, 1, 1};
        run->from_slice_length = MAX(x_pitch, pass->n_in);
        run->to_slice_length = MAX(y_pitch, pass->n_out);
        return;
    }

    size_t length = pitched ? (size_t)last_dim(pitched) : pass->row_length;

    run->rows =
        (ResizeRows){pass->row_length / length, length, MAX(x_pitch, length), MAX(y_pitch, length)};
    run->from_slice_length = pass->n_in * run->rows.n_runs * run->rows.x_pitch;
    run->to_slice_length = pass->n_out * run->rows.n_runs * run->rows.y_pitch;
}

static TenonStatus resize_run(TenonCall *call)
{
    const ResizePlan *plan = call->plan;
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];
    PassRun run = {.call = call, .from = x->data};

    if (plan->n_passes == 0)
        return strided_copy_block(call, x->dims, x, 0, y, 0);
    for (size_t i = 0; i < plan->n_passes; i++, run.from = run.to) {
        const Pass *pass = run.pass = &plan->passes[i];
        bool is_last = i + 1 == plan->n_passes;

        run.to = is_last ? y->data : tenon_scratch(call, plan->buffer_offsets[i % 2]);
        pass_lay_out(&run, i == 0 ? x : NULL, is_last ? y : NULL);
        TENON_TRY(tenon_parallel_for(call, pass->n_outer * pass->n_out, grain_for(pass->row_length),
                                     pass_task, &run));
    }
    return TENON_OK;
}

#define RESIZE_OP(opcode, ...)                                                                     \
    (&(const TenonOp){TENON_OP_INIT, .name = opcode, .dtypes = IMAGE_DTYPES,                       \
                      .traits = TENON_PURE | TENON_PARTIAL_DIMS, .infer = resize_infer,            \
                      .expand = resize_expand, .prepare = resize_prepare, .run = resize_run,       \
                      __VA_ARGS__})

const TenonOp *const resize_ops[] = {
    RESIZE_OP("Resize", .since = 11, .attributes = RESIZE_ATTRIBUTES,
              .signature = "X: T pitched, roi?: floats value, scales?: float32 value, "
                           "sizes?: int64 value -> Y: T pitched"),
    RESIZE_OP("Resize", .since = 10, .until = 10, .attributes = RESIZE_MODE_ATTRIBUTE,
              .signature = "X: T pitched, scales: float32 value -> Y: T pitched"),
    RESIZE_OP("Upsample", .signature = "X: T pitched, scales?: float32 value -> Y: T pitched",
              .attributes = RESIZE_MODE_ATTRIBUTE
              ", scales?: floats, height_scale?: float, width_scale?: float"),
    RESIZE_OP("Resample", .domain = PRIVATE_DOMAIN, .attributes = RESAMPLE_ATTRIBUTES,
              .signature = "X: T pitched, roi?: floats value, scales?: float32 value, "
                           "sizes?: int64 value, axes?: int64 value -> Y: T pitched"),
    NULL,
};
