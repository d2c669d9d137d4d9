/* The recurrent cells with their default activations, on vectors of float32. */
#include "common/simd/lanes.h"
#include "common/util.h"
#include "std_ops/recurrent/cell.h"

/* Up to a vector of a cell's elements. */
typedef struct {
    const Cell *cell;
    size_t first, n;
} Lanes;

SPECIALISED vf32 load(Lanes lanes, const float *array, size_t part)
{
    return lanes_load_f32(array + part * lanes.cell->n + lanes.first, lanes.n);
}

SPECIALISED void store(Lanes lanes, float *array, vf32 value)
{
    lanes_store_f32(array + lanes.first, value, lanes.n);
}

SPECIALISED vf32 clipped(Lanes lanes, vf32 sum)
{
    float clip = lanes.cell->gating->clip;

    return vf32_clamp(sum, -clip, clip);
}

SPECIALISED vf32 gate_sum(Lanes lanes, size_t part)
{
    return load(lanes, lanes.cell->gates, part);
}

SPECIALISED vf32 sigmoid_gate(Lanes lanes, size_t part)
{
    return vf32_sigmoid(clipped(lanes, gate_sum(lanes, part)));
}

SPECIALISED vf32 peeping_gate(Lanes lanes, size_t part, vf32 memory)
{
    vf32 sum = gate_sum(lanes, part);

    if (lanes.cell->peepholes)
        sum += load(lanes, lanes.cell->peepholes, part) * memory;
    return vf32_sigmoid(clipped(lanes, sum));
}

SPECIALISED void rnn_lanes(Lanes lanes)
{
    store(lanes, lanes.cell->hidden, vf32_tanh(clipped(lanes, gate_sum(lanes, 0))));
}

SPECIALISED void lstm_lanes(Lanes lanes)
{
    const Cell *cell = lanes.cell;
    vf32 memory = load(lanes, cell->memory, 0);
    vf32 input = peeping_gate(lanes, LSTM_INPUT, memory);
    vf32 forget =
        cell->gating->couples_forget_gate ? 1 - input : peeping_gate(lanes, LSTM_FORGET, memory);

    if (cell->gating->couples_input_gate)
        input = 1 - forget;
    memory = forget * memory + input * vf32_tanh(clipped(lanes, gate_sum(lanes, LSTM_CANDIDATE)));
    memory = vf32_clamp(memory, -cell->gating->memory_clip, cell->gating->memory_clip);
    store(lanes, cell->memory, memory);
    store(lanes, cell->hidden, peeping_gate(lanes, LSTM_OUTPUT, memory) * vf32_tanh(memory));
}

SPECIALISED void gru_reset_lanes(Lanes lanes)
{
    const Cell *cell = lanes.cell;

    store(lanes, cell->memory, sigmoid_gate(lanes, GRU_RESET) * load(lanes, cell->hidden, 0));
}

SPECIALISED void gru_update_lanes(Lanes lanes)
{
    const Cell *cell = lanes.cell;
    vf32 update = (float)(1 - cell->attention) * sigmoid_gate(lanes, GRU_UPDATE);
    vf32 recurrence = load(lanes, cell->recurrence, 0);

    if (cell->gating->is_linear_before_reset)
        recurrence *= sigmoid_gate(lanes, GRU_RESET);

    vf32 candidate = vf32_tanh(clipped(lanes, gate_sum(lanes, GRU_CANDIDATE) + recurrence));

    store(lanes, cell->hidden, (1 - update) * candidate + update * load(lanes, cell->hidden, 0));
}

#define DEFINE_STEP(name)                                                                          \
    static void name##_step(const Cell *cell)                                                      \
    {                                                                                              \
        EACH_VECTOR(i, n_lanes, cell->n, name##_lanes((Lanes){cell, i, n_lanes}));                 \
    }
DEFINE_STEP(rnn)
DEFINE_STEP(lstm)
DEFINE_STEP(gru_reset)
DEFINE_STEP(gru_update)

const CellKernels ISA_NAME(cell_kernels) = {rnn_step, lstm_step, gru_reset_step, gru_update_step};
