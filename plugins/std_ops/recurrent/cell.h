/* The elementwise part of a recurrent step: from the sums of the gates to the new state. */
#pragma once

#include <tenon/plugin.h>

#include "common/simd/isa.h"

/* The order of the gates in weights, biases and sums. */
enum { LSTM_INPUT, LSTM_OUTPUT, LSTM_FORGET, LSTM_CANDIDATE, LSTM_N_GATES };
enum { GRU_UPDATE, GRU_RESET, GRU_CANDIDATE, GRU_N_GATES };

typedef struct {
    double (*apply)(double x, double alpha, double beta);
    float alpha, beta;
} Activation;

/* What the attributes say about one direction. */
typedef struct {
    Activation f, g, h;       /* as the specification names them */
    float clip;               /* the bound on each gate's sum; infinite for none */
    float memory_clip;        /* likewise, on an LSTM's cell state */
    bool couples_forget_gate; /* f = 1 - i */
    bool couples_input_gate;  /* i = 1 - f */
    bool is_linear_before_reset;
} Gating;

/* One batch entry in one step. Each array holds @n elements, or @n for each of its gates. */
typedef struct {
    const Gating *gating;
    bool is_float64; /* else float32 */
    size_t n;
    const void *gates;      /* the sums */
    const void *peepholes;  /* LSTM: for the first three gates, or NULL */
    const void *recurrence; /* GRU: the candidate's sum through R, which @gates lacks */
    double attention;       /* GRU: the share that the update gate loses */
    void *hidden;
    void *memory; /* LSTM: the cell state. GRU: where `gru_reset` puts the reset hidden state */
} Cell;

typedef void (*CellStep)(const Cell *cell);

typedef struct {
    CellStep rnn, lstm, gru_reset, gru_update;
} CellKernels;

/* For any activations, and for both element types. */
extern const CellKernels plain_cell_kernels;

/* For float32 and the default activations, which they do not look up. */
ISA_DECLARE(CellKernels, cell_kernels)

/* An activation with its default parameters, of which it takes @n_parameters: alpha, then beta. */
typedef struct {
    const char *name;
    Activation activation;
    int n_parameters;
} ActivationInfo;

/* Finds an activation by its name in either case, or returns NULL. */
const ActivationInfo *activation_find(const char *name);
