/* The folders of std_ops. Each has a family.c that adds its operators and rules. */
#pragma once

#include <tenon/plugin.h>

/* The domain of the operators that only rewrites and `expand` make. */
#define PRIVATE_DOMAIN "tenon"

#define FOR_EACH_FAMILY(X)                                                                         \
    X(attention)                                                                                   \
    X(compressed)                                                                                  \
    X(control)                                                                                     \
    X(dense)                                                                                       \
    X(elementwise)                                                                                 \
    X(integer)                                                                                     \
    X(layout)                                                                                      \
    X(linalg)                                                                                      \
    X(movement)                                                                                    \
    X(normalize)                                                                                   \
    X(pooling)                                                                                     \
    X(quantize)                                                                                    \
    X(random)                                                                                      \
    X(recurrent)                                                                                   \
    X(reduce)                                                                                      \
    X(sequence)                                                                                    \
    X(signal)                                                                                      \
    X(text)                                                                                        \
    X(training)                                                                                    \
    X(vision)

#define DECLARE_FAMILY(name) TENON_MUST_USE TenonStatus name##_register(TenonPlugin *plugin);
FOR_EACH_FAMILY(DECLARE_FAMILY)
