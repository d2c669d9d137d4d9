/* RandomUniform, with the very numbers of TensorFlow (Philox) or of PyTorch (a Mersenne Twister).
 *
 * Philox moves on from run to run of a session. The twister starts afresh in each, as it does in
 * OpenVINO, unless both seeds are 0, which asks for numbers that never repeat. */
#include <sys/random.h>

#include "common/convert.h"
#include "common/shape.h"
#include "common/util.h"
#include "openvino_ops/attributes.h"
#include "openvino_ops/sequence/kernels.h"
#include "openvino_ops/sequence/sequence.h"

enum { SHAPE, LOW, HIGH };

/* The blocks that TensorFlow sets aside in each run, for each element. */
#define BLOCKS_PER_ELEMENT 256

/* How words become the output's elements. */
typedef struct {
    const TenonCall *call;
    const SequenceKernels *kernels;
    const TenonTensor *y;
    bool is_pytorch;
    size_t n_words; /* for each element */
    double low, range;
    uint64_t integer_low, integer_range;
    PhiloxPlace place;
} Draw;

static TenonStatus random_infer_types(TenonCall *call)
{
    TENON_TRY(element_type_set(call, 0, "output_type"));
    if (call->outputs[0]->dtype != call->inputs[LOW]->dtype)
        return tenon_fail(call, TENON_TYPE_MISMATCH, "output_type is %s, but the bounds are %s",
                          tenon_attr(call, "output_type")->s,
                          tenon_describe(call, call->inputs[LOW]));
    return TENON_OK;
}

static TenonStatus random_infer(TenonCall *call)
{
    IntList shape;

    TENON_TRY(require_rank(call, SHAPE, "shape", 1));
    TENON_TRY(require_scalar(call, LOW, "minval"));
    TENON_TRY(require_scalar(call, HIGH, "maxval"));
    TENON_TRY(int_list_read(call, SHAPE, NULL, &shape));
    for (int i = 0; i < shape.n; i++)
        if (shape.at[i] < 0)
            return tenon_fail(call, TENON_INVALID_DATA, "dim %d of the shape cannot be %" PRId64, i,
                              shape.at[i]);
    return tenon_set_shape(call, 0, shape.n, shape.at);
}

static TenonStatus bounds_read(const TenonCall *call, Draw *draw)
{
    const TenonTensor *low = call->inputs[LOW], *high = call->inputs[HIGH];
    double top = element_read(high->dtype, high->data, 0);

    draw->n_words = tenon_dtype_size(low->dtype) == 8 ? 2 : 1;
    draw->low = element_read(low->dtype, low->data, 0);
    if (dtype_is_integral(low->dtype)) {
        int64_t first = tensor_int_at(low, 0), end = tensor_int_at(high, 0);

        draw->integer_low = (uint64_t)first;
        draw->integer_range = (uint64_t)end - (uint64_t)first;
        if (draw->is_pytorch && end <= UINT32_MAX)
            draw->n_words = 1;
        if (first < end)
            return TENON_OK;
    } else {
        draw->range = element_round(low->dtype, top - draw->low);
        if (draw->low <= top)
            return TENON_OK;
    }
    return tenon_fail(call, TENON_INVALID_DATA, "minval %g must be less than maxval %g", draw->low,
                      top);
}

static uint64_t words_join(const Draw *draw, const uint32_t *words)
{
    if (draw->n_words == 1)
        return words[0];
    return draw->is_pytorch ? (uint64_t)words[0] << 32 | words[1]
                            : (uint64_t)words[1] << 32 | words[0];
}

static void integers_write(const Draw *draw, const uint32_t *words, size_t first, size_t n)
{
    int64_t values[CONVERT_CHUNK];

    for (size_t i = 0; i < n; i++, words += draw->n_words)
        values[i] = (int64_t)(words_join(draw, words) % draw->integer_range + draw->integer_low);
    convert_from_integers(draw->y->dtype, draw->y->data, first, n, values);
}

/* TensorFlow fills the stored bits of a mantissa, and rounds each step to the type. PyTorch takes
 * one bit more, and computes narrow types in float32. */
static void floats_write(const Draw *draw, const uint32_t *words, size_t first, size_t n)
{
    TenonDType dtype = draw->y->dtype;
    int n_stored = dtype == TENON_F64 ? 52 : dtype == TENON_F16 ? 10 : 7;
    uint64_t n_steps = UINT64_C(1) << (n_stored + draw->is_pytorch);
    double values[CONVERT_CHUNK], step = 1 / (double)n_steps;
    TenonDType step_type = draw->is_pytorch && dtype != TENON_F64 ? TENON_F32 : dtype;

    for (size_t i = 0; i < n; i++, words += draw->n_words) {
        uint64_t bits = draw->n_words == 1 ? words[0] : (uint64_t)words[0] << 32 | words[1];

        values[i] = (double)(int64_t)(bits & (n_steps - 1)) * step * draw->range;
    }
    convert_round(step_type, n, values);
    for (size_t i = 0; i < n; i++)
        values[i] = step_type == TENON_F64 ? values[i] + draw->low : (float)(values[i] + draw->low);
    convert_from_doubles(dtype, draw->y->data, first, n, values, (ConvertMode){0});
}

/* Writes up to CONVERT_CHUNK elements. */
static void elements_write(const Draw *draw, const uint32_t *words, size_t first, size_t n)
{
    if (dtype_is_integral(draw->y->dtype))
        integers_write(draw, words, first, n);
    else if (draw->y->dtype != TENON_F32)
        floats_write(draw, words, first, n);
    else
        (draw->is_pytorch ? draw->kernels->twister_floats : draw->kernels->philox_floats)(
            n, words, (float)draw->low, (float)draw->range, (float *)draw->y->data + first);
}

static TenonStatus philox_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Draw *draw = context;

    (void)worker;
    for (; begin < end; begin += CONVERT_CHUNK) {
        size_t n = MIN(CONVERT_CHUNK, end - begin);
        PhiloxPlace place = draw->place;
        uint32_t words[2 * CONVERT_CHUNK];

        place.index += begin * draw->n_words / 4;
        draw->kernels->philox_words(place, divide_up(n * draw->n_words, 4), words);
        elements_write(draw, words, begin, n);
    }
    return TENON_OK;
}

static TenonStatus twister_fill(const Draw *draw, uint32_t seed)
{
    uint32_t state[TWISTER_LENGTH] = {seed}, words[TWISTER_LENGTH];

    for (uint32_t i = 1; i < TWISTER_LENGTH; i++)
        state[i] = 1812433253 * (state[i - 1] ^ state[i - 1] >> 30) + i;
    for (size_t first = 0; first < draw->y->n_elements; first += TWISTER_LENGTH / draw->n_words) {
        size_t n = MIN(TWISTER_LENGTH / draw->n_words, draw->y->n_elements - first);

        draw->kernels->twister_advance(state, words);
        for (size_t i = 0; i < n; i += CONVERT_CHUNK)
            elements_write(draw, words + i * draw->n_words, first + i, MIN(CONVERT_CHUNK, n - i));
        TENON_TRY(tenon_check_cancelled(draw->call));
    }
    return TENON_OK;
}

static TenonStatus random_run(TenonCall *call)
{
    uint64_t *n_blocks_used = tenon_alloc_per_session(call, sizeof *n_blocks_used);
    Draw draw = {
        .call = call,
        .kernels = sequence_kernels(call->isa),
        .y = call->outputs[0],
        .is_pytorch = strcmp(tenon_attr(call, "alignment")->s, "pytorch") == 0,
        .place = {tenon_attr(call, "global_seed")->i, tenon_attr(call, "op_seed")->i},
    };

    if (!n_blocks_used)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(bounds_read(call, &draw));
    if (draw.place.key == 0 && draw.place.stream == 0 &&
        getentropy(&draw.place.key, sizeof draw.place.key) != 0)
        return tenon_fail(call, TENON_INTERNAL, "the system gives no entropy for a seed");
    if (draw.is_pytorch)
        return twister_fill(&draw, (uint32_t)draw.place.key);
    draw.place.index = *n_blocks_used;
    *n_blocks_used += draw.y->n_elements * BLOCKS_PER_ELEMENT;
    return tenon_parallel_for(call, draw.y->n_elements, (size_t)64 * CONVERT_CHUNK, philox_task,
                              &draw);
}

static const TenonOp random_uniform = {
    OPENVINO_OP("RandomUniform"),
    .signature = "shape: int32|int64 value, minval: T, maxval: T -> output: floats|int32|int64",
    .attributes = "output_type: string, global_seed: int = 0, op_seed: int = 0, "
                  "alignment: tensorflow|pytorch = tensorflow",
    .dtypes = TENON_FLOATS | TENON_DTYPES(TENON_I32, TENON_I64),
    .infer_types = random_infer_types,
    .infer = random_infer,
    .run = random_run,
};

const TenonOp *const openvino_random_ops[] = {&random_uniform, NULL};
