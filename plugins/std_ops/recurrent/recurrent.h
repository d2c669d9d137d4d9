/* What RNN, GRU and LSTM share: recurrent.c reads the node, and sweep.c runs it. */
#pragma once

#include "std_ops/recurrent/cell.h"

enum { IN_X, IN_W, IN_R, IN_BIAS, IN_LENGTHS, IN_HIDDEN, IN_MEMORY, IN_PEEPHOLES };
enum { IN_ATTENTION = IN_MEMORY }; /* of tenon::AttentiveGRU */
enum { OUT_Y, OUT_HIDDEN, OUT_MEMORY };

typedef enum { LAYER_RNN, LAYER_GRU, LAYER_LSTM } LayerKind;

/* A node's state: what its attributes and its element type settle. */
typedef struct {
    LayerKind kind;
    size_t n_gates;
    size_t n_directions;
    bool is_reverse; /* of a layer with one direction; the second of two always is */
    bool is_batch_first;
    Gating gating[2];
    const CellKernels *kernels[2];
} Layer;

TenonStatus sweep_prepare(TenonCall *call);
TenonStatus sweep_run(TenonCall *call);

extern const TenonOp *const recurrent_ops[];
