/* The operators of this folder: a NULL-terminated list from each file. */
#pragma once

#include "openvino_ops/families.h"

#define FOR_EACH_SEQUENCE_LIST(X)                                                                  \
    X(colour)                                                                                      \
    X(ctc_decode)                                                                                  \
    X(ctc_loss) X(embedding) X(fourier) X(gather_tree) X(loop) X(random) X(recurrent) X(stft)

#define DECLARE_SEQUENCE_LIST(name) extern const TenonOp *const openvino_##name##_ops[];
FOR_EACH_SEQUENCE_LIST(DECLARE_SEQUENCE_LIST)
