/* The vector kernels between float32 and 8-bit integers, for one scale and zero point. */
#pragma once

#include <tenon/plugin.h>

#include "common/simd/isa.h"

typedef struct {
    float scale, zero;
    bool is_signed;
} ByteScale;

typedef struct {
    /* y = saturate(round(x / scale) + zero), ties to even; NaN gives the type's lowest. */
    void (*quantize)(size_t n, const float *x, ByteScale scale, uint8_t *y);
    /* y = (x - zero) * scale */
    void (*dequantize)(size_t n, const uint8_t *x, ByteScale scale, float *y);
    /* The smallest interval that holds 0 and every number in @x. */
    void (*range)(size_t n, const float *x, float *out_low, float *out_high);
} QuantizeKernels;

ISA_DECLARE(QuantizeKernels, quantize_kernels)
