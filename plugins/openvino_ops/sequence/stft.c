/* STFT, as the standard one, and ISTFT, as a standard DFT and an overlap-add.
 *
 * A window that is shorter than a frame lies in its middle. */
#include <math.h>

#include "common/convert.h"
#include "common/lower.h"
#include "common/shape.h"
#include "openvino_ops/sequence/sequence.h"

enum { DATA, WINDOW, FRAME_SIZE, FRAME_STEP, SIGNAL_LENGTH };

/* Checks a scalar input, which must be positive, and yields it if it is known. */
static TenonStatus size_read(const TenonCall *call, size_t index, const char *what,
                             int64_t *out_size)
{
    const TenonTensor *x = tenon_input(call, index);

    TENON_TRY(require_scalar(call, index, what));
    *out_size = x && x->data ? tensor_int_at(x, 0) : TENON_UNKNOWN;
    if (x && x->data && *out_size < 1)
        return tenon_fail(call, TENON_INVALID_DATA, "%s must be positive, but is %" PRId64, what,
                          *out_size);
    return TENON_OK;
}

static TenonStatus framing_read(const TenonCall *call, int64_t *out_size, int64_t *out_step)
{
    const TenonTensor *window = call->inputs[WINDOW];

    TENON_TRY(require_rank(call, WINDOW, "window", 1));
    TENON_TRY(size_read(call, FRAME_SIZE, "frame_size", out_size));
    TENON_TRY(size_read(call, FRAME_STEP, "frame_step", out_step));
    if (window->rank == 1 && *out_size > 0 && window->dims[0] > *out_size)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the window, %s, is longer than a frame of %" PRId64,
                          tenon_describe(call, window), *out_size);
    return TENON_OK;
}

/* The data has @rank axes, or a batch before them. */
static TenonStatus require_batch_or_none(const TenonCall *call, int rank)
{
    const TenonTensor *x = call->inputs[DATA];

    if (x->rank != rank && x->rank != rank + 1)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "input 0 is %s, but must have rank %d or %d",
                          tenon_describe(call, x), rank, rank + 1);
    return TENON_OK;
}

static TenonStatus stft_infer(TenonCall *call)
{
    int64_t size, step;

    return framing_read(call, &size, &step);
}

static TenonOperand *zeros(TenonGraph *patch, TenonDType dtype, TenonOperand *shape)
{
    return APPLY(patch, "Expand", lower_scalar(patch, dtype, 0), shape);
}

static TenonStatus stft_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *const *inputs = call->node->inputs;
    TenonDType dtype = call->inputs[DATA]->dtype;
    bool has_batch = call->inputs[DATA]->rank == 2;

    TENON_TRY(require_batch_or_none(call, 1));

    TenonOperand *n_zeros = APPLY(patch, "Sub", lower_cast(patch, inputs[FRAME_SIZE], TENON_I64),
                                  APPLY(patch, "Shape", inputs[WINDOW]));
    TenonOperand *n_before = APPLY(patch, "Div", n_zeros, INTS(patch, 2));
    TenonOperand *window = JOIN(patch, zeros(patch, dtype, n_before), inputs[WINDOW],
                                zeros(patch, dtype, APPLY(patch, "Sub", n_zeros, n_before)));
    TenonOperand *signal =
        APPLY(patch, "Unsqueeze", inputs[DATA], has_batch ? INTS(patch, 2) : INTS(patch, 0, 2));
    TenonOperand *y = APPLY(patch, "STFT", signal, inputs[FRAME_STEP], window, inputs[FRAME_SIZE]);

    if (tenon_attr(call, "transpose_frames")->i)
        y = lower_transpose(patch, y, LIST(int64_t, 0, 2, 1, 3));
    return lower_to(call, patch, has_batch ? y : APPLY(patch, "Squeeze", y, INTS(patch, 0)));
}

#define FRAMING_PORTS "window: T, frame_size: int32|int64 value, frame_step: int32|int64 value"

static const TenonOp stft = {
    OPENVINO_OP("STFT"),
    .signature = "signal: T, " FRAMING_PORTS " -> output: T",
    .attributes = "transpose_frames: int = 0",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = stft_infer,
    .expand = stft_expand,
};

/* The data is [batch?, bins, frames, 2]. */
static TenonStatus istft_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[DATA];
    int64_t size, step;

    TENON_TRY(framing_read(call, &size, &step));
    if (x->rank < 0)
        return TENON_OK;
    TENON_TRY(require_batch_or_none(call, 3));

    int64_t dims[] = {TENON_UNKNOWN, size < 0 ? size : size / 2 + 1, TENON_UNKNOWN, 2};

    return require_shape(call, DATA, "data", x->rank, dims + N_ITEMS(dims) - x->rank);
}

static TenonStatus istft_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *const *inputs = call->node->inputs;
    bool has_batch = call->inputs[DATA]->rank == 4;

    TENON_TRY(require_batch_or_none(call, 3));
    if (lower_widen(call, patch) == TENON_OK)
        return TENON_OK;

    TenonOperand *spectra = lower_transpose(
        patch, has_batch ? inputs[DATA] : APPLY(patch, "Unsqueeze", inputs[DATA], INTS(patch, 0)),
        LIST(int64_t, 0, 2, 1, 3));
    TenonOperand *frames = APPLY(patch, "DFT", spectra, inputs[FRAME_SIZE]);
    TenonOperand *y = APPLY(patch, "tenon::OverlapAdd", frames, inputs[WINDOW], inputs[FRAME_SIZE],
                            inputs[FRAME_STEP], tenon_node_input(call->node, SIGNAL_LENGTH));

    tenon_node_set_int(frames->producer, "inverse", 1);
    tenon_node_set_int(frames->producer, "onesided", 1);
    tenon_node_set_attr(y->producer, "center", tenon_attr(call, "center"));
    tenon_node_set_attr(y->producer, "normalized", tenon_attr(call, "normalized"));
    return lower_to(call, patch, has_batch ? y : APPLY(patch, "Squeeze", y, INTS(patch, 0)));
}

#define INVERSE_PORTS FRAMING_PORTS ", signal_length?: int32|int64 value -> signal: T"
#define INVERSE_ATTRIBUTES "center: int = 0, normalized: int = 0"

static const TenonOp istft = {
    OPENVINO_OP("ISTFT"),
    .signature = "data: T, " INVERSE_PORTS,
    .attributes = INVERSE_ATTRIBUTES,
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = istft_infer,
    .expand = istft_expand,
};

static TenonStatus overlap_infer(TenonCall *call)
{
    const int64_t *dims = call->inputs[DATA]->dims;
    int64_t size, step, length, span = 0;

    TENON_TRY(framing_read(call, &size, &step));
    TENON_TRY(size_read(call, SIGNAL_LENGTH, "signal_length", &length));
    TENON_TRY(
        require_shape(call, DATA, "frames", LIST(int64_t, TENON_UNKNOWN, TENON_UNKNOWN, size, 1)));
    if (dims[1] > 0 && (__builtin_mul_overflow(dims[1] - 1, step, &span) ||
                        __builtin_add_overflow(span, size, &span)))
        return tenon_fail(call, TENON_OVERFLOW, "%" PRId64 " frames cannot lie %" PRId64 " apart",
                          dims[1], step);
    if (length < 0 && dims[1] >= 0)
        length = MAX(span - (tenon_attr(call, "center")->i ? size - size % 2 : 0), 0);
    return tenon_set_shape(call, 0, 2, (int64_t[]){dims[0], length});
}

/* Writes @n <= CONVERT_CHUNK samples of one signal, from @first on. */
static void samples_add_up(const TenonCall *call, size_t entry, size_t first, size_t n)
{
    const TenonTensor *x = call->inputs[DATA], *window = call->inputs[WINDOW],
                      *y = call->outputs[0];
    size_t n_frames = x->dims[1], size = x->dims[2], n_taps = window->n_elements;
    size_t step = tensor_int_at(call->inputs[FRAME_STEP], 0), margin = (size - n_taps) / 2;
    size_t begin = first + (tenon_attr(call, "center")->i ? size / 2 : 0), end = begin + n;
    double scale = tenon_attr(call, "normalized")->i ? sqrt((double)size) : 1;
    double sums[CONVERT_CHUNK] = {0}, energies[CONVERT_CHUNK] = {0};
    double samples[CONVERT_CHUNK], taps[CONVERT_CHUNK];

    for (size_t frame = begin < size ? 0 : (begin - size) / step + 1;
         frame < n_frames && frame * step < end; frame++) {
        size_t start = frame * step + margin, from = MAX(start, begin);
        size_t to = MIN(start + n_taps, end);

        if (from >= to)
            continue;
        convert_to_doubles(x->dtype, x->data,
                           (entry * n_frames + frame) * size + margin + from - start, to - from,
                           samples);
        convert_to_doubles(x->dtype, window->data, from - start, to - from, taps);
        for (size_t i = 0; i < to - from; i++) {
            sums[from - begin + i] += samples[i] * taps[i];
            energies[from - begin + i] += taps[i] * taps[i];
        }
    }
    for (size_t i = 0; i < n; i++)
        sums[i] = energies[i] == 0 ? 0 : sums[i] * scale / energies[i];
    convert_from_doubles(y->dtype, y->data, entry * y->dims[1] + first, n, sums, (ConvertMode){0});
}

static TenonStatus overlap_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    size_t length = call->outputs[0]->dims[1];

    (void)worker;
    for (size_t n; begin < end; begin += n) {
        n = MIN(MIN(end - begin, length - begin % length), CONVERT_CHUNK);
        samples_add_up(call, begin / length, begin % length, n);
    }
    return TENON_OK;
}

static TenonStatus overlap_run(TenonCall *call)
{
    return tenon_parallel_for(call, call->outputs[0]->n_elements, grain_for(4), overlap_task, call);
}

/* The second half of ISTFT: adds up the windowed frames, [batch, frames, frame_size, 1], and
 * divides by the sum of the squared windows. A sample that no window reaches is 0. */
static const TenonOp overlap_add = {
    TENON_OP_INIT,
    .domain = "tenon",
    .name = "OverlapAdd",
    .signature = "frames: T, " INVERSE_PORTS,
    .attributes = INVERSE_ATTRIBUTES,
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = overlap_infer,
    .run = overlap_run,
};

const TenonOp *const openvino_stft_ops[] = {&stft, &istft, &overlap_add, NULL};
