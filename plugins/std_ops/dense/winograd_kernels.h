/* The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3). Their vectors run along the channels.
 *
 * A tile of @size by @size outputs comes from a patch of (size + 2) by (size + 2) inputs, and so
 * many products. The transformed values of a tile, its points, lie @point_stride floats apart. */
#pragma once

#include "common/simd/isa.h"
#include "std_ops/dense/gemm.h"

enum { WINOGRAD_MAX_SIZE = 4, WINOGRAD_MAX_SIDE = WINOGRAD_MAX_SIZE + 2 };

/* The fewest channels that the input may have: the widest vector. */
enum { WINOGRAD_MIN_CHANNELS = 16 };

/* A patch of the input or a tile of the output, within an image whose pixels are @pitch apart. */
typedef struct {
    size_t size, n_channels, point_stride;
    size_t width, pitch;
    ptrdiff_t corner; /* its first pixel's number, which may be outside the image */
    /* Its rows and columns that are inside; the ends are excluded. */
    size_t row_begin, row_end, column_begin, column_end;
} WinogradTile;

typedef struct {
    /* Turns the nine taps at the start of @weights, each of @length floats, into points. */
    void (*weights)(size_t size, size_t length, float *weights);
    void (*input)(const WinogradTile *patch, const float *x, float *points);
    /* Applies all of @epilogue but the span. */
    void (*output)(const WinogradTile *tile, const float *points, const Epilogue *epilogue,
                   float *y);
} WinogradKernels;

ISA_DECLARE(WinogradKernels, winograd_kernels)
