/* Runs a function of two tensors over their broadcast. */
#include "std_ops/elementwise/binary.h"

#include "common/convert.h"

typedef struct {
    BinaryLoop loop;
    size_t input_size, output_size; /* bytes an element */
    float b;                        /* input 1, where that is a constant float32 scalar */
} BinaryState;

TenonStatus binary_bind(TenonCall *call, const BinaryFunction *function)
{
    BinaryState *state = tenon_alloc(call, 1, sizeof *state);
    const TenonTensor *b = call->inputs[1];

    if (!state)
        return TENON_OUT_OF_MEMORY;
    state->loop = function->loops[b->dtype];
    if (!state->loop)
        state->loop = binary_kernels(call->isa)->at[function->kernel];
    state->input_size = tenon_dtype_size(b->dtype);
    state->output_size = tenon_dtype_size(call->outputs[0]->dtype);
    if (b->dtype == TENON_F32 && b->n_elements == 1 && b->data)
        state->b = *(const float *)b->data;
    call->state = state;
    return TENON_OK;
}

TenonStatus binary_create(TenonCall *call)
{
    return binary_bind(call, call->op->data);
}

TenonStatus binary_prepare(TenonCall *call)
{
    Broadcast *walk = tenon_alloc(call, 1, sizeof *walk);

    if (!walk)
        return TENON_OUT_OF_MEMORY;
    broadcast_plan(call->outputs[0], call->n_inputs, call->inputs, walk);
    call->plan = walk;
    call->n_flops = (double)walk->n_elements;
    return TENON_OK;
}

static TenonStatus binary_visit(const void *context, const BroadcastRun *run)
{
    const TenonCall *call = context;
    const BinaryState *state = call->state;
    const char *a = (const char *)call->inputs[0]->data + run->at[0] * state->input_size;
    const char *b = (const char *)call->inputs[1]->data + run->at[1] * state->input_size;
    char *y = (char *)call->outputs[0]->data + run->output * state->output_size;
    size_t n_done = state->loop(run->n, a, run->step[0], b, run->step[1], y);

    if (n_done == run->n)
        return TENON_OK;
    return tenon_fail(call, TENON_INVALID_DATA,
                      "integer division by zero at element %zu, whose inputs are %.0f and %.0f",
                      run->output + n_done,
                      element_read(call->inputs[0]->dtype, a, n_done * run->step[0]),
                      element_read(call->inputs[1]->dtype, b, n_done * run->step[1]));
}

TenonStatus binary_run(TenonCall *call)
{
    return broadcast_walk(call, call->plan, binary_visit, call);
}

void binary_span(const void *state, size_t n, const float *x, float *y)
{
    const BinaryState *binary = state;

    binary->loop(n, x, 1, &binary->b, 0, y);
}
