/* One pass of a float32 Fourier transform, for fft.c. */
#pragma once

#include "common/simd/isa.h"

/* The largest factor of a length that a pass takes. Its cost for each sample grows with the radix.
 */
#define FFT_MAX_RADIX 61

typedef struct {
    float re, im;
} FftRoot;

/* Splits each of @width signals of @length into @radix shorter ones, which it leaves side by side,
 * as in Stockham's algorithm. Sample i of signal k is at i * width + k. */
typedef struct {
    size_t radix; /* 2, 4, or odd */
    size_t length, width;
    const FftRoot *roots; /* every @root_step-th is the next root of unity of order @length */
    size_t root_step;
    const float *x_re, *x_im;
    float *y_re, *y_im;
} FftPass;

typedef struct {
    void (*run_pass)(const FftPass *pass);
} FftKernels;

ISA_DECLARE(FftKernels, fft_kernels)
