/* Raising a model to a later opset of ONNX's own domain, since a file can hold only one. */
#pragma once

#include "low_precision/walk.h"

/* The opset for new nodes that need @least: that, or the graph's own if it is later. Fails with
 * UNSUPPORTED_OPERATOR if some node cannot be raised to it. */
TenonStatus opset_choose(const TenonGraph *graph, int least, int *out_opset);

/* Replaces each node that is older than such an @opset, in subgraphs and functions too. */
void opset_raise(TenonGraph *graph, int opset);
