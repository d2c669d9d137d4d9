/* Vector kernels that normalise float32 pixels whose channels lie side by side. */
#include "std_ops/layout/group_norm_kernels.h"

#include "common/simd/lanes.h"
#include "common/util.h"

/* So many pixels are read side by side, which the prefetcher still follows. */
enum { BAND = 8 };

SPECIALISED void sum_band(Pixels band, const float *first, size_t c, size_t n_lanes, float *sums,
                          float *squares)
{
    vf32 pivot = lanes_load_f32(first + c, n_lanes), sum = {0}, square = {0};

    for (size_t i = 0; i < band.n_pixels; i++) {
        vf32 deviation = lanes_load_f32(band.x + i * band.pitch + c, n_lanes) - pivot;

        sum += deviation;
        square += deviation * deviation;
    }
    lanes_store_f32(sums + c, lanes_load_f32(sums + c, n_lanes) + sum, n_lanes);
    lanes_store_f32(squares + c, lanes_load_f32(squares + c, n_lanes) + square, n_lanes);
}

static void sum_deviations(Pixels pixels, float *out_sums, float *out_squares)
{
    memset(out_sums, 0, pixels.n_channels * sizeof(float));
    memset(out_squares, 0, pixels.n_channels * sizeof(float));
    for (size_t at = 0; at < pixels.n_pixels; at += BAND) {
        Pixels band = {MIN(BAND, pixels.n_pixels - at), .x = pixels.x + at * pixels.pitch,
                       .pitch = pixels.pitch};

        EACH_VECTOR(c, n_lanes, pixels.n_channels,
                    sum_band(band, pixels.x, c, n_lanes, out_sums, out_squares));
    }
}

static void rescale(Pixels pixels, const float *mean, const float *factor, const float *bias,
                    float *y, size_t y_pitch)
{
    for (size_t i = 0; i < pixels.n_pixels; i++) {
        const float *x = pixels.x + i * pixels.pitch;

        EACH_VECTOR(c, n, pixels.n_channels, {
            vf32 deviation = lanes_load_f32(x + c, n) - lanes_load_f32(mean + c, n);
            vf32 result = deviation * lanes_load_f32(factor + c, n) + lanes_load_f32(bias + c, n);

            lanes_store_f32(y + i * y_pitch + c, result, n);
        });
    }
}

const GroupNormKernels ISA_NAME(group_norm_kernels) = {sum_deviations, rescale};
