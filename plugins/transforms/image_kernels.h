/* The two passes that turn rows of bytes into one row of a model's input. */
#pragma once

#include "common/simd/isa.h"
#include "transforms/image_axis.h"
#include "transforms/image_format.h"

/* A pixel of up to four channels. */
typedef float Pixel __attribute__((vector_size(MAX_CHANNELS * sizeof(float))));

/* A source pixel p becomes (constant + sum of p[k] * mix[k] - mean) * scale. */
typedef struct {
    size_t n_source_channels, n_channels;
    Pixel mix[MAX_CHANNELS], constant, mean, scale;
} Colouring;

/* The source's rows, or the latest of them: row i is the one at i % @n_rows. */
typedef struct {
    const uint8_t *bytes;
    size_t n_rows, n_row_bytes;
} Rows;

typedef struct {
    /* Blends @n bytes of the rows that @taps pick. */
    void (*blend_rows)(const Taps *taps, Rows rows, size_t n, float *y);

    /* Blends and colours the pixels of the source's @row into @n_pixels at @y. Three finite floats
     * must follow the last that @taps pick. */
    void (*blend_pixels)(const Taps *taps, size_t n_pixels, const Colouring *colouring,
                         const float *row, float *y);
} ImageKernels;

ISA_DECLARE(ImageKernels, image_kernels)
