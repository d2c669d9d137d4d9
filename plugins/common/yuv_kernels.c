/* The conversion of one row of luma and chroma, compiled for each instruction set. Without fused
 * multiply-adds, so that a colour half way between two bytes rounds alike on all. */
#include "common/yuv_kernels.h"

#include "common/simd/lanes.h"
#include "common/util.h"

/* The pixels that go through the stack at a time. */
#define CHUNK 256

SPECIALISED vf32 samples_load(bool are_bytes, const void *samples, size_t first, size_t n)
{
    return are_bytes ? vf32_of(lanes_load_u8((const uint8_t *)samples + first, n))
                     : lanes_load_f32((const float *)samples + first, n);
}

/* @plane has room for a whole vector. */
SPECIALISED void colour_store(bool are_bytes, void *plane, size_t first, vf32 colour)
{
    colour = vf32_clamp(colour, 0, UINT8_MAX);
    /* Adding 2^23 leaves the nearest integer in the low bits. */
    if (are_bytes)
        vi32_store_u8((uint8_t *)plane + first, (vi32)(colour + 0x1p23F));
    else
        vf32_store((float *)plane + first, colour);
}

/* Converts @n pixels from @first on into @planes of red, green and blue. */
SPECIALISED void lanes_convert(bool are_bytes, const void *luma, const void *pairs, size_t first,
                               size_t n, void *const *planes)
{
    vf32 y = (samples_load(are_bytes, luma, first, n) - 16) * 1.164F;
    vf32 chroma = samples_load(are_bytes, pairs, first, n + n % 2) - 128;
    vi32 lanes;

    UNROLLED_FOR(i, VF32_LANES)
    lanes[i] = (int32_t)i;

    vf32 u = vf32_permute(chroma, chroma, lanes & ~1), v = vf32_permute(chroma, chroma, lanes | 1);

    colour_store(are_bytes, planes[0], first, y + 1.596F * v);
    colour_store(are_bytes, planes[1], first, y - 0.391F * u - 0.813F * v);
    colour_store(are_bytes, planes[2], first, y + 2.018F * u);
}

/* Lays @n elements of each of the @n_planes side by side. */
SPECIALISED void interleave(size_t size, size_t n_planes, const char *const *planes, size_t n,
                            char *restrict y)
{
    for (size_t i = 0; i < n; i++)
        UNROLLED_FOR(k, n_planes)
    memcpy(y + (i * n_planes + k) * size, planes[k] + i * size, size);
}

SPECIALISED void row_convert(size_t size, YuvRow row, char *pixels)
{
    float colours[3][CHUNK], woven[CHUNK];
    void *planes[] = {colours[row.is_bgr ? 2 : 0], colours[1], colours[row.is_bgr ? 0 : 2]};

    for (size_t first = 0; first < row.n_pixels; first += CHUNK) {
        size_t n = MIN(CHUNK, row.n_pixels - first);
        const char *luma = (const char *)row.luma + first * size;
        const char *pairs = row.v ? (char *)woven : (const char *)row.u + first * size;

        if (row.v)
            interleave(size, 2,
                       (const char *[]){(const char *)row.u + first / 2 * size,
                                        (const char *)row.v + first / 2 * size},
                       divide_up(n, 2), (char *)woven);
        EACH_VECTOR(i, n_lanes, n, lanes_convert(size == 1, luma, pairs, i, n_lanes, planes));
        interleave(size, 3,
                   (const char *[]){(char *)colours[0], (char *)colours[1], (char *)colours[2]}, n,
                   pixels + first * 3 * size);
    }
}

static void convert_u8(const YuvRow *row, void *pixels)
{
    row_convert(1, *row, pixels);
}

static void convert_f32(const YuvRow *row, void *pixels)
{
    row_convert(sizeof(float), *row, pixels);
}

const YuvKernels ISA_NAME(yuv_kernels) = {convert_u8, convert_f32};
