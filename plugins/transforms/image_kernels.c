/* The passes of PrepareImage, compiled for each instruction set. Rows are blended first: that pass
 * reads bytes along whole vectors, and leaves few rows for the other. */
#include "transforms/image_kernels.h"

#include "common/simd/lanes.h"
#include "common/util.h"

/* Enough sums to hide the latency of a multiply-add. */
#define N_SUMS 4
#define BLOCK ((size_t)N_SUMS * VF32_LANES)

/* The first tap is at byte @at of @rows. */
SPECIALISED void blend_block(const Taps *taps, Rows rows, size_t at, size_t n_sums, size_t n_lanes,
                             float *y)
{
    size_t n_bytes = rows.n_rows * rows.n_row_bytes;
    vf32 sums[N_SUMS] = {0};

    for (size_t tap = 0; tap < taps->count; tap++, at += rows.n_row_bytes) {
        at -= at < n_bytes ? 0 : n_bytes;
        for (size_t i = 0; i < n_sums; i++)
            sums[i] += vf32_of(lanes_load_u8(rows.bytes + at + i * VF32_LANES, n_lanes)) *
                       taps->weights[tap];
    }
    for (size_t i = 0; i < n_sums; i++)
        lanes_store_f32(y + i * VF32_LANES, sums[i], n_lanes);
}

static void blend_rows(const Taps *taps, Rows rows, size_t n, float *y)
{
    size_t at = taps->first % rows.n_rows * rows.n_row_bytes;

    for (; n >= BLOCK; n -= BLOCK, at += BLOCK, y += BLOCK)
        blend_block(taps, rows, at, N_SUMS, VF32_LANES, y);
    EACH_VECTOR(i, n_lanes, n, blend_block(taps, rows, at + i, 1, n_lanes, y + i));
}

static void blend_pixels(const Taps *taps, size_t n_pixels, const Colouring *colouring,
                         const float *row, float *y)
{
    const Colouring c = *colouring;

    for (size_t n_left = n_pixels * c.n_channels; n_left > 0; n_left -= c.n_channels, taps++) {
        const float *x = row + taps->first * c.n_source_channels;
        Pixel sum = {0}, pixel;

        /* The lanes past a pixel's channels hold its neighbour's, and the mix drops them. */
        for (size_t tap = 0; tap < taps->count; tap++, x += c.n_source_channels) {
            memcpy(&pixel, x, sizeof pixel);
            sum += pixel * taps->weights[tap];
        }
        pixel = c.constant + sum[0] * c.mix[0] + sum[1] * c.mix[1] + sum[2] * c.mix[2] +
                sum[3] * c.mix[3];
        pixel = (pixel - c.mean) * c.scale;
        if (n_left >= MAX_CHANNELS)
            memcpy(y, &pixel, sizeof pixel);
        else
            memcpy(y, &(Pixel[]){pixel}, c.n_channels * sizeof *y);
        y += c.n_channels;
    }
}

const ImageKernels ISA_NAME(image_kernels) = {blend_rows, blend_pixels};
