/* The conversion of one row of luma and chroma, for yuv.c. */
#pragma once

#include "common/simd/isa.h"

/* Two neighbouring pixels share their chroma. */
typedef struct {
    const void *luma, *u, *v; /* without @v, @u holds the pairs */
    size_t n_pixels;
    bool is_bgr;
} YuvRow;

typedef struct {
    void (*convert_u8)(const YuvRow *row, void *pixels);
    void (*convert_f32)(const YuvRow *row, void *pixels);
} YuvKernels;

ISA_DECLARE(YuvKernels, yuv_kernels)
