/* StatelessRandomUniform, which yields the very bits that TensorFlow does. */
#include "common/philox.h"
#include "common/shape.h"
#include "tflite_ops/tflite.h"

/* The key under which TensorFlow scrambles a seed. */
#define SEED_KEY UINT64_C(0x02461e293ec8f720)

enum { SHAPE, SEED, BLOCK_WORDS = 4 };

static TenonStatus uniform_infer(TenonCall *call)
{
    IntList dims;

    TENON_TRY(require_shape(call, SEED, "seed", LIST(int64_t, 2)));
    TENON_TRY(int_list_read(call, SHAPE, NULL, &dims));
    for (int axis = 0; axis < dims.n; axis++)
        if (dims.at[axis] < 0)
            return tenon_fail(call, TENON_INVALID_DATA, "a dim cannot be %" PRId64, dims.at[axis]);
    return tenon_set_shape(call, 0, dims.n, dims.at);
}

static TenonStatus fill_blocks(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const TenonTensor *seed = call->inputs[SEED], *y = call->outputs[0];
    PhiloxBlock mixed =
        philox_at(SEED_KEY, (uint64_t)tensor_int_at(seed, 1), (uint64_t)tensor_int_at(seed, 0));
    uint64_t key = (uint64_t)mixed.word[1] << 32 | mixed.word[0];
    uint64_t stream = (uint64_t)mixed.word[3] << 32 | mixed.word[2];

    (void)worker;
    for (size_t index = begin; index < end; index++) {
        PhiloxBlock block = philox_at(key, stream, index);
        size_t first = index * BLOCK_WORDS;

        for (size_t i = 0; i < MIN(BLOCK_WORDS, y->n_elements - first); i++)
            ((float *)y->data)[first + i] = philox_float(block.word[i]);
    }
    return TENON_OK;
}

static TenonStatus uniform_run(TenonCall *call)
{
    return tenon_parallel_for(call, divide_up(call->outputs[0]->n_elements, BLOCK_WORDS),
                              grain_for(16), fill_blocks, call);
}

static const TenonOp stateless_random_uniform = {
    TFLITE_OP("StatelessRandomUniform"),
    .signature = "shape: int32|int64 value, seed: int32|int64 -> y: float32",
    /* A converter copies these from TensorFlow. They repeat the types of the operands. */
    .attributes = "dtype?: int, T?: int, Tseed?: int",
    .traits = TENON_PURE,
    .infer = uniform_infer,
    .run = uniform_run,
};

const TenonOp *const tflite_random_ops[] = {&stateless_random_uniform, NULL};
