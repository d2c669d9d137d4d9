/* Vector kernels that pool float32 pixels whose channels lie side by side. */
#include "std_ops/pooling/pool_kernels.h"

#include <math.h>

#include "common/simd/vf32.h"
#include "common/util.h"

enum { MAX_VECTORS = 4 };

/* Pools one window over @n_vectors vectors of @n_lanes channels. Each row is summed apart, which
 * keeps the rounding error of a large window small. */
__attribute__((always_inline)) static inline void
pool_vectors(PoolKind kind, size_t n_vectors, size_t n_lanes, const PoolStrip *strip, PoolSpan span,
             size_t pitch, const float *x, float *y)
{
    vf32 total[MAX_VECTORS];
    vi32 is_nan[MAX_VECTORS] = {0};

    for (size_t v = 0; v < n_vectors; v++)
        total[v] = vf32_splat(kind == POOL_MAX ? -INFINITY : 0);
    for (size_t r = 0; r < strip->n_rows; r++) {
        vf32 row_sum[MAX_VECTORS] = {0};

        for (size_t t = 0; t < span.n_taps; t++) {
            const float *tap = x + (strip->rows[r] + span.first + t * strip->dilation) * pitch;

            for (size_t v = 0; v < n_vectors; v++, tap += n_lanes) {
                vf32 value = n_lanes == VF32_LANES ? vf32_load(tap) : vf32_load_n(tap, n_lanes);

                if (kind == POOL_MAX) {
                    total[v] = vf32_max(value, total[v]);
                    is_nan[v] |= value != value; // NOLINT(misc-redundant-expression)
                } else {
                    row_sum[v] += value;
                }
            }
        }
        for (size_t v = 0; kind == POOL_AVERAGE && v < n_vectors; v++)
            total[v] += row_sum[v];
    }
    for (size_t v = 0; v < n_vectors; v++, y += n_lanes) {
        vf32 result = kind == POOL_MAX
                          ? vf32_select(is_nan[v], vf32_splat(NAN), total[v])
                          : total[v] / (float)(strip->n_counted_rows * (double)span.n_counted);

        if (n_lanes == VF32_LANES)
            vf32_store(y, result);
        else
            vf32_store_n(y, result, n_lanes);
    }
}

__attribute__((always_inline)) static inline void pool_strip(PoolKind kind, const PoolStrip *strip,
                                                             size_t n_channels, size_t pitch,
                                                             const float *x, float *y)
{
    for (size_t w = 0; w < strip->n_spans; w++, y += pitch) {
        PoolSpan span = strip->spans[w];
        size_t c = 0;

        for (; c + MAX_VECTORS * VF32_LANES <= n_channels; c += MAX_VECTORS * VF32_LANES)
            pool_vectors(kind, MAX_VECTORS, VF32_LANES, strip, span, pitch, x + c, y + c);
        for (; c < n_channels; c += VF32_LANES)
            pool_vectors(kind, 1, MIN(n_channels - c, VF32_LANES), strip, span, pitch, x + c,
                         y + c);
    }
}

static void pool_max(const PoolStrip *strip, size_t n_channels, size_t pitch, const float *x,
                     float *y)
{
    pool_strip(POOL_MAX, strip, n_channels, pitch, x, y);
}

static void pool_average(const PoolStrip *strip, size_t n_channels, size_t pitch, const float *x,
                         float *y)
{
    pool_strip(POOL_AVERAGE, strip, n_channels, pitch, x, y);
}

const PoolKernels ISA_NAME(pool_kernels) = {.max = pool_max, .average = pool_average};
