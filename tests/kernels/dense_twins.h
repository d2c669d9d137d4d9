/* What the tests of the matrix product and of the convolution kernels share. */
#pragma once

#include <glib.h>

#include "std_ops/dense/gemm.h"

static inline bool coin(void)
{
    return g_random_boolean();
}

/* Small integers, with no room to spare, so that a sanitizer sees any overrun. */
static inline float *random_floats(size_t n)
{
    float *values = g_malloc(MAX(n * sizeof *values, 1));

    for (size_t i = 0; i < n; i++)
        values[i] = (float)g_random_int_range(-3, 4);
    return values;
}

static inline Epilogue random_epilogue(const float *bias, const float *addend)
{
    return (Epilogue){.bias = coin() ? bias : NULL,
                      .addend = coin() ? addend : NULL,
                      .is_clamped = coin(),
                      .low = -5,
                      .high = 20};
}

static inline float naive_finish(const Epilogue *epilogue, double sum, size_t offset, size_t column)
{
    sum += epilogue->bias ? epilogue->bias[column] : 0;
    sum += epilogue->addend ? epilogue->addend[offset] : 0;

    float y = (float)(epilogue->is_clamped ? CLAMP(sum, epilogue->low, epilogue->high) : sum);

    if (epilogue->span)
        epilogue->span(epilogue->span_state, 1, &y, &y);
    return y;
}
