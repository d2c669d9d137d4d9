/* The files of ml_ops that hold operators, and what their descriptors share. */
#pragma once

#include <tenon/plugin.h>

#define ML_OP_INIT TENON_OP_INIT, .domain = "ai.onnx.ml"

#define FOR_EACH_ML_FAMILY(X)                                                                      \
    X(columns)                                                                                     \
    X(encoders)                                                                                    \
    X(linear)                                                                                      \
    X(maps)                                                                                        \
    X(preprocess)                                                                                  \
    X(svm)                                                                                         \
    X(tree_ensemble)                                                                               \
    X(tree_tables)

#define DECLARE_ML_FAMILY(name) extern const TenonOp *const ml_##name##_ops[];
FOR_EACH_ML_FAMILY(DECLARE_ML_FAMILY)
