/* The vector kernels that pool one bin of a region, in float32 with channels last. */
#include "openvino_ops/detection/regions_kernels.h"

#include "common/simd/lanes.h"
#include "common/util.h"

enum { MAX_VECTORS = 4, BLOCK = MAX_VECTORS * VF32_LANES };

SPECIALISED void blend_vectors(const Sample *samples, size_t n_samples, Blending how,
                               size_t n_vectors, size_t n_lanes, const float *map, float *y)
{
    vf32 results[MAX_VECTORS];

    UNROLLED_FOR(v, n_vectors)
    results[v] = how.continues ? lanes_load_f32(y + v * VF32_LANES, n_lanes) : (vf32){0};
    for (const Sample *sample = samples; sample < samples + n_samples; sample++) {
        UNROLLED_FOR(v, n_vectors)
        {
            vf32 value = {0};

            UNROLLED_FOR(i, 4)
            value +=
                sample->weights[i] *
                lanes_load_f32(map + sample->pixels[i] * how.n_channels + v * VF32_LANES, n_lanes);
            results[v] = how.takes_max ? vf32_max(value, results[v]) : results[v] + value;
        }
    }
    UNROLLED_FOR(v, n_vectors)
    lanes_store_f32(y + v * VF32_LANES, results[v], n_lanes);
}

static void blend(const Sample *samples, size_t n_samples, Blending how, const float *map, float *y)
{
    size_t c = 0, n_channels = how.n_channels;

    for (; c + BLOCK <= n_channels; c += BLOCK)
        blend_vectors(samples, n_samples, how, MAX_VECTORS, VF32_LANES, map + c, y + c);
    EACH_VECTOR(i, n_lanes, n_channels - c,
                blend_vectors(samples, n_samples, how, 1, n_lanes, map + c + i, y + c + i));
}

SPECIALISED void max_vectors(size_t n_rows, size_t n_columns, size_t row_stride, size_t n_channels,
                             size_t n_vectors, size_t n_lanes, const float *x, float *y)
{
    vf32 results[MAX_VECTORS];

    UNROLLED_FOR(v, n_vectors)
    results[v] = vf32_splat(-INFINITY);
    for (size_t row = 0; row < n_rows; row++) {
        for (size_t column = 0; column < n_columns; column++) {
            const float *pixel = x + row * row_stride + column * n_channels;

            UNROLLED_FOR(v, n_vectors)
            results[v] = vf32_max(lanes_load_f32(pixel + v * VF32_LANES, n_lanes), results[v]);
        }
    }
    UNROLLED_FOR(v, n_vectors)
    lanes_store_f32(y + v * VF32_LANES, results[v], n_lanes);
}

static void max(size_t n_rows, size_t n_columns, size_t row_stride, size_t n_channels,
                const float *x, float *y)
{
    size_t c = 0;

    for (; c + BLOCK <= n_channels; c += BLOCK)
        max_vectors(n_rows, n_columns, row_stride, n_channels, MAX_VECTORS, VF32_LANES, x + c,
                    y + c);
    EACH_VECTOR(
        i, n_lanes, n_channels - c,
        max_vectors(n_rows, n_columns, row_stride, n_channels, 1, n_lanes, x + c + i, y + c + i));
}

const RegionKernels ISA_NAME(region_kernels) = {blend, max};
