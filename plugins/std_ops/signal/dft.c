/* DFT and STFT. A tensor's last axis holds a sample: a real number, or a complex one's parts. */
#include <math.h>

#include "common/lower.h"
#include "common/reals.h"
#include "common/shape.h"
#include "std_ops/signal/fft.h"

/* Where signals lie in a tensor, in samples: sample i of signal (outer, inner) is at the sum of
 * each of the three times its stride. */
typedef struct {
    size_t outer_stride, inner_stride, stride;
    size_t length, n_parts;
} Signals;

typedef struct {
    size_t n_outer, n_inner;
    Signals in, out;
    bool is_inverse, is_windowed;
    Fft fft;
} Transforms;

enum { WINDOW = 2 };

/* The samples of one signal that are moved in a row: a cache line's worth. */
#define BLOCK_LENGTH 8

/* The signals that are transformed together, and the types of tensors and of FftSignals. */
typedef struct {
    const TenonCall *call;
    const Transforms *plan;
    size_t first, n;
    bool is_double, works_in_double;
} Group;

/* The element at which each of the group's signals starts. */
static void starts_find(Group group, const Signals *signals, size_t *out_starts)
{
    size_t outer = group.first / group.plan->n_inner, inner = group.first % group.plan->n_inner;

    for (size_t k = 0; k < group.n; k++) {
        out_starts[k] =
            (outer * signals->outer_stride + inner * signals->inner_stride) * signals->n_parts;
        if (++inner == group.plan->n_inner) {
            inner = 0;
            outer++;
        }
    }
}

/* An inverse transform is a forward one between two exchanges of a sample's parts. */
static FftSignals oriented(Group group, FftSignals work)
{
    return group.plan->is_inverse ? (FftSignals){work.im, work.re, work.step} : work;
}

SPECIALISED void sample_put(Group group, FftSignals work, size_t at, double re, double im)
{
    real_write(group.works_in_double, work.re, at, re);
    real_write(group.works_in_double, work.im, at, im);
}

SPECIALISED void samples_load(Group group, FftSignals work, size_t n_given, size_t n_parts)
{
    const void *x = group.call->inputs[0]->data;
    size_t stride = group.plan->in.stride * n_parts, starts[FFT_MAX_WIDTH];

    starts_find(group, &group.plan->in, starts);
    for (size_t block = 0; block < n_given; block += BLOCK_LENGTH)
        for (size_t k = 0; k < group.n; k++)
            for (size_t i = block; i < MIN(block + BLOCK_LENGTH, n_given); i++)
                sample_put(group, work, i * work.step + k,
                           real_read(group.is_double, x, starts[k] + i * stride),
                           n_parts == 2 ? real_read(group.is_double, x, starts[k] + i * stride + 1)
                                        : 0);
}

/* Makes sample @to of each signal from sample @from, with a factor for each part. */
SPECIALISED void samples_scale(Group group, FftSignals work, size_t to, size_t from,
                               double re_factor, double im_factor)
{
    for (size_t k = 0; k < group.n; k++)
        sample_put(group, work, to * work.step + k,
                   real_read(group.works_in_double, work.re, from * work.step + k) * re_factor,
                   real_read(group.works_in_double, work.im, from * work.step + k) * im_factor);
}

/* Cuts or pads the signals to the transform's length. One with a real result is given only half of
 * its spectrum. */
SPECIALISED void group_load(Group group, FftSignals work)
{
    const Transforms *plan = group.plan;
    bool is_half = plan->out.n_parts == 1;
    size_t n = plan->fft.n, n_given = MIN(plan->in.length, is_half ? n / 2 + 1 : n);

    if (plan->in.n_parts == 2)
        samples_load(group, work, n_given, 2);
    else
        samples_load(group, work, n_given, 1);
    for (size_t i = n_given; i < n; i++)
        for (size_t k = 0; k < group.n; k++)
            sample_put(group, work, i * work.step + k, 0, 0);
    for (size_t i = 0; plan->is_windowed && i < n_given; i++) {
        double tap = real_read(group.is_double, group.call->inputs[WINDOW]->data, i);

        samples_scale(group, work, i, i, tap, tap);
    }
    for (size_t i = 1; is_half && i < n_given && i < n - i; i++)
        samples_scale(group, work, n - i, i, 1, -1);
}

SPECIALISED void samples_store(Group group, FftSignals work, size_t n_parts)
{
    const Transforms *plan = group.plan;
    void *y = group.call->outputs[0]->data;
    size_t n = plan->out.length, stride = plan->out.stride * n_parts, starts[FFT_MAX_WIDTH];

    starts_find(group, &plan->out, starts);
    for (size_t i = 0; plan->is_inverse && i < n; i++)
        samples_scale(group, work, i, i, 1 / (double)plan->fft.n, 1 / (double)plan->fft.n);
    for (size_t block = 0; block < n; block += BLOCK_LENGTH)
        for (size_t k = 0; k < group.n; k++)
            for (size_t i = block; i < MIN(block + BLOCK_LENGTH, n); i++)
                UNROLLED_FOR(part, n_parts)
    real_write(group.is_double, y, starts[k] + i * stride + part,
               real_read(group.works_in_double, part ? work.im : work.re, i * work.step + k));
}

SPECIALISED void group_transform(Group group, void *memory)
{
    const Fft *fft = &group.plan->fft;

    group_load(group, oriented(group, fft_signals(fft, group.n, memory)));

    FftSignals spectra = oriented(group, fft_run(fft, group.n, memory));

    if (group.plan->out.n_parts == 2)
        samples_store(group, spectra, 2);
    else
        samples_store(group, spectra, 1);
}

static TenonStatus transform_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Transforms *plan = call->plan;
    void *memory = tenon_scratch(call, worker * plan->fft.n_bytes);

    for (size_t first = begin; first < end; first += plan->fft.width) {
        size_t n = MIN(plan->fft.width, end - first);

        if (plan->fft.kernels)
            group_transform((Group){call, plan, first, n, false, false}, memory);
        else
            group_transform(
                (Group){call, plan, first, n, call->inputs[0]->dtype == TENON_F64, true}, memory);
    }
    return TENON_OK;
}

static TenonStatus transform_run(TenonCall *call)
{
    const Transforms *plan = call->plan;

    return tenon_parallel_for(call, plan->n_outer * plan->n_inner,
                              round_up(grain_for(plan->fft.n), plan->fft.width), transform_task,
                              call);
}

/* Completes @transforms, each of length @n, and makes them the plan. */
static TenonStatus transform_prepare(TenonCall *call, Transforms transforms, size_t n)
{
    Transforms *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    *plan = transforms;
    TENON_TRY(fft_plan(call, n, plan->n_outer * plan->n_inner, call->inputs[0]->dtype, &plan->fft));
    call->plan = plan;
    call->n_flops = 5 * (double)(plan->n_outer * plan->n_inner) * (double)n * log2((double)n);
    return tenon_reserve_scratch(call, call->n_workers, plan->fft.n_bytes, NULL);
}

/* Reads the scalar input @index over @value, if the node has it. */
static TenonStatus read_scalar(const TenonCall *call, size_t index, const char *what,
                               int64_t *value)
{
    TENON_TRY(require_scalar(call, index, what));
    if (tenon_input(call, index))
        *value = tensor_int_at(call->inputs[index], 0);
    return TENON_OK;
}

static TenonStatus check_length(const TenonCall *call, const char *what, int64_t length)
{
    if (length < 1 || length > FFT_MAX_LENGTH)
        return tenon_fail(call, TENON_INVALID_DATA, "%s is %" PRId64 ", but must be from 1 to %d",
                          what, length, FFT_MAX_LENGTH);
    return TENON_OK;
}

static TenonStatus check_samples(const TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];

    if (x->rank < 2 || last_dim(x) == 0 || last_dim(x) > 2)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "input 0 is %s, but needs a signal axis and a last axis of 1 or 2",
                          tenon_describe(call, x));
    return TENON_OK;
}

/* The transform's axis and length. The length is unknown while its default is, and 0 for the
 * empty result of an empty signal. */
static TenonStatus dft_read(const TenonCall *call, int *out_axis, int64_t *out_length)
{
    const TenonTensor *x = call->inputs[0];
    const TenonAttr *listed = tenon_attr(call, "axis");
    bool is_half = tenon_attr(call, "inverse")->i && tenon_attr(call, "onesided")->i;
    int64_t axis = listed->kind ? listed->i : call->node->opset < 20 ? 1 : -2;

    TENON_TRY(check_samples(call));
    TENON_TRY(read_scalar(call, 2, "axis", &axis));
    TENON_TRY(axis_resolve(call, axis, x->rank, out_axis));
    if (*out_axis == x->rank - 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "axis %" PRId64 " of %s holds the parts of a sample, not a signal", axis,
                          tenon_describe(call, x));
    *out_length = MAX(x->dims[*out_axis], TENON_UNKNOWN);
    if (*out_length <= 0 && !tenon_input(call, 1))
        return TENON_OK;
    if (is_half)
        *out_length = 2 * (*out_length - 1);
    TENON_TRY(read_scalar(call, 1, "dft_length", out_length));
    return check_length(call, "dft_length", *out_length);
}

static TenonStatus dft_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    bool is_inverse = tenon_attr(call, "inverse")->i, is_onesided = tenon_attr(call, "onesided")->i;
    int64_t dims[TENON_MAX_RANK], length;
    int axis;

    TENON_TRY(dft_read(call, &axis, &length));
    memcpy(dims, x->dims, (size_t)x->rank * sizeof *dims);
    dims[axis] = is_onesided && !is_inverse && length > 0 ? length / 2 + 1 : length;
    dims[x->rank - 1] = is_onesided && is_inverse ? 1 : 2;
    return tenon_set_shape(call, 0, x->rank, dims);
}

static Signals signals_along(const TenonTensor *tensor, int axis)
{
    size_t n_inner = (size_t)dims_product(tensor->dims, axis + 1, tensor->rank - 1);
    size_t length = (size_t)tensor->dims[axis];

    return (Signals){length * n_inner, 1, n_inner, length, (size_t)last_dim(tensor)};
}

static TenonStatus dft_prepare(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    int64_t length;
    int axis;

    TENON_TRY(dft_read(call, &axis, &length));
    return transform_prepare(call,
                             (Transforms){
                                 .n_outer = (size_t)dims_product(x->dims, 0, axis),
                                 .n_inner = (size_t)dims_product(x->dims, axis + 1, x->rank - 1),
                                 .in = signals_along(x, axis),
                                 .out = signals_along(call->outputs[0], axis),
                                 .is_inverse = tenon_attr(call, "inverse")->i != 0,
                             },
                             (size_t)length);
}

static const TenonOp dft = {
    TENON_OP_INIT,
    .name = "DFT",
    .since = 17,
    .signature = "input: T, dft_length?: int32|int64 value, axis?: int64 value -> output: T",
    .attributes = "axis?: int, inverse: int = 0, onesided: int = 0",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = dft_infer,
    .expand = lower_widen,
    .prepare = dft_prepare,
    .run = transform_run,
};

/* The frames' step and length. The length is unknown while its default is. */
static TenonStatus stft_read(const TenonCall *call, int64_t *out_step, int64_t *out_length)
{
    const TenonTensor *x = call->inputs[0], *window = tenon_input(call, WINDOW);

    /* Exporters leave out the last axis of a real signal. */
    if (x->rank != 2) {
        TENON_TRY(require_rank(call, 0, "signal", 3));
        TENON_TRY(check_samples(call));
    }
    TENON_TRY(require_rank(call, WINDOW, "window", 1));
    *out_step = 0;
    TENON_TRY(read_scalar(call, 1, "frame_step", out_step));
    if (*out_step < 1)
        return tenon_fail(call, TENON_INVALID_DATA,
                          "frame_step is %" PRId64 ", but must be positive", *out_step);
    *out_length = window ? window->dims[0] : x->dims[1];
    if (*out_length < 0 && !tenon_input(call, 3))
        return TENON_OK;
    TENON_TRY(read_scalar(call, 3, "frame_length", out_length));
    TENON_TRY(check_length(call, "frame_length", *out_length));
    if (x->dims[1] > 0 && x->dims[1] < *out_length)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "a frame of %" PRId64 " does not fit the signal, %s", *out_length,
                          tenon_describe(call, x));
    return require_shape(call, WINDOW, "window", 1, out_length);
}

static TenonStatus stft_infer(TenonCall *call)
{
    const int64_t *x_dims = call->inputs[0]->dims;
    int64_t dims[] = {TENON_UNKNOWN, TENON_UNKNOWN, TENON_UNKNOWN, 2}, step, length;

    TENON_TRY(stft_read(call, &step, &length));
    dims[0] = x_dims[0];
    if (length > 0)
        dims[2] = tenon_attr(call, "onesided")->i ? length / 2 + 1 : length;
    if (length > 0 && x_dims[1] >= 0)
        dims[1] = x_dims[1] == 0 ? 0 : (x_dims[1] - length) / step + 1;
    return tenon_set_shape(call, 0, N_ITEMS(dims), dims);
}

static TenonStatus stft_prepare(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];
    size_t n_frames = (size_t)y->dims[1], n_bins = (size_t)y->dims[2];
    size_t n_parts = x->rank == 2 ? 1 : (size_t)x->dims[2];
    int64_t step, length;

    TENON_TRY(stft_read(call, &step, &length));
    return transform_prepare(
        call,
        (Transforms){
            .n_outer = (size_t)x->dims[0],
            .n_inner = n_frames,
            .in = {(size_t)x->dims[1], (size_t)step, 1, (size_t)length, n_parts},
            .out = {n_frames * n_bins, n_bins, 1, n_bins, 2},
            .is_windowed = tenon_input(call, WINDOW) != NULL,
        },
        (size_t)length);
}

static const TenonOp stft = {
    TENON_OP_INIT,
    .name = "STFT",
    .since = 17,
    .signature = "signal: T, frame_step: int32|int64 value, window?: T, "
                 "frame_length?: int32|int64 value -> output: T",
    .attributes = "onesided: int = 1",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = stft_infer,
    .expand = lower_widen,
    .prepare = stft_prepare,
    .run = transform_run,
};

const TenonOp *const dft_ops[] = {&dft, &stft, NULL};
