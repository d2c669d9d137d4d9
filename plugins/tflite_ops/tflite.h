/* What the files of tflite_ops share.
 *
 * A node has the builtin's inputs in their order, as real values, and the fields of its options as
 * attributes. After the builtin's outputs comes the new value of each input that is a variable. */
#pragma once

#include "common/lower.h"

/* Starts the descriptor of an operator in TFLite's domain. */
#define TFLITE_OP(op_name) TENON_OP_INIT, .domain = "tflite", .name = (op_name)

extern const TenonOp *const tflite_arithmetic_ops[];
extern const TenonOp *const tflite_detection_ops[];
extern const TenonOp *const tflite_lookup_ops[];
extern const TenonOp *const tflite_lstm_ops[];
extern const TenonOp *const tflite_random_ops[];
extern const TenonOp *const tflite_rnn_ops[];
extern const TenonOp *const tflite_spatial_ops[];
