/* The activations, and the recurrent cells as the specification writes them, in float64. */
#include "std_ops/recurrent/cell.h"

#include <math.h>

#include "common/reals.h"
#include "common/util.h"
#include "common/words.h"

static double clamp(double x, double low, double high)
{
    return x < low ? low : x > high ? high : x;
}

/* X(name, parameters taken, default alpha, default beta, formula) */
#define FOR_EACH_ACTIVATION(X)                                                                     \
    X(Relu, 0, 0, 0, x < 0 ? 0 : x)                                                                \
    X(Tanh, 0, 0, 0, tanh(x))                                                                      \
    X(Sigmoid, 0, 0, 0, 1 / (1 + exp(-x)))                                                         \
    X(Affine, 2, 1, 0, (alpha * x) + beta)                                                         \
    X(LeakyRelu, 1, 0.01F, 0, x < 0 ? alpha * x : x)                                               \
    X(ThresholdedRelu, 1, 1, 0, x < alpha ? 0 : x)                                                 \
    X(ScaledTanh, 2, 1, 1, (alpha * tanh(beta * x)))                                               \
    X(HardSigmoid, 2, 0.2F, 0.5F, clamp((alpha * x) + beta, 0, 1))                                 \
    X(Elu, 1, 1, 0, x < 0 ? alpha * expm1(x) : x)                                                  \
    X(Softsign, 0, 0, 0, x / (1 + fabs(x)))                                                        \
    X(Softplus, 0, 0, 0, fmax(x, 0) + log1p(exp(-fabs(x))))

#define DEFINE_ACTIVATION(name, n_parameters, default_alpha, default_beta, formula)                \
    static double apply_##name(double x, double alpha, double beta)                                \
    {                                                                                              \
        (void)alpha, (void)beta;                                                                   \
        return formula;                                                                            \
    }
FOR_EACH_ACTIVATION(DEFINE_ACTIVATION)

const ActivationInfo *activation_find(const char *name)
{
#define LIST_ACTIVATION(name, n_parameters, alpha, beta, formula)                                  \
    {#name, {apply_##name, alpha, beta}, n_parameters},
    static const ActivationInfo table[] = {FOR_EACH_ACTIVATION(LIST_ACTIVATION)};

    for (size_t i = 0; i < N_ITEMS(table); i++)
        if (equals_in_any_case(name, table[i].name))
            return &table[i];
    return NULL;
}

/* Element @i of part @part of one of @cell's arrays. */
static double load(const Cell *cell, const void *array, size_t part, size_t i)
{
    return real_read(cell->is_float64, array, part * cell->n + i);
}

static void store(const Cell *cell, void *array, size_t i, double value)
{
    real_write(cell->is_float64, array, i, value);
}

static double activate(const Activation *activation, double x)
{
    return activation->apply(x, activation->alpha, activation->beta);
}

static double gate(const Cell *cell, const Activation *activation, size_t part, size_t i,
                   double addend)
{
    double clip = cell->gating->clip;

    return activate(activation, clamp(load(cell, cell->gates, part, i) + addend, -clip, clip));
}

static void rnn_step(const Cell *cell)
{
    for (size_t i = 0; i < cell->n; i++)
        store(cell, cell->hidden, i, gate(cell, &cell->gating->f, 0, i, 0));
}

static double peeping_gate(const Cell *cell, size_t part, size_t i, double memory)
{
    double seen = cell->peepholes ? load(cell, cell->peepholes, part, i) * memory : 0;

    return gate(cell, &cell->gating->f, part, i, seen);
}

static void lstm_step(const Cell *cell)
{
    const Gating *gating = cell->gating;

    for (size_t i = 0; i < cell->n; i++) {
        double memory = load(cell, cell->memory, 0, i);
        double input = peeping_gate(cell, LSTM_INPUT, i, memory);
        double forget =
            gating->couples_forget_gate ? 1 - input : peeping_gate(cell, LSTM_FORGET, i, memory);

        if (gating->couples_input_gate)
            input = 1 - forget;
        memory = forget * memory + input * gate(cell, &gating->g, LSTM_CANDIDATE, i, 0);
        memory = clamp(memory, -gating->memory_clip, gating->memory_clip);
        store(cell, cell->memory, i, memory);
        store(cell, cell->hidden, i,
              peeping_gate(cell, LSTM_OUTPUT, i, memory) * activate(&gating->h, memory));
    }
}

static void gru_reset(const Cell *cell)
{
    for (size_t i = 0; i < cell->n; i++)
        store(cell, cell->memory, i,
              gate(cell, &cell->gating->f, GRU_RESET, i, 0) * load(cell, cell->hidden, 0, i));
}

static void gru_update(const Cell *cell)
{
    const Gating *gating = cell->gating;

    for (size_t i = 0; i < cell->n; i++) {
        double update = (1 - cell->attention) * gate(cell, &gating->f, GRU_UPDATE, i, 0);
        double recurrence = load(cell, cell->recurrence, 0, i);

        if (gating->is_linear_before_reset)
            recurrence *= gate(cell, &gating->f, GRU_RESET, i, 0);

        double candidate = gate(cell, &gating->g, GRU_CANDIDATE, i, recurrence);

        store(cell, cell->hidden, i,
              (1 - update) * candidate + update * load(cell, cell->hidden, 0, i));
    }
}

const CellKernels plain_cell_kernels = {rnn_step, lstm_step, gru_reset, gru_update};
