/* Vector kernels that pool float32 pixels whose channels lie side by side. */
#include "std_ops/pooling/pool_kernels.h"

#include <math.h>

#include "common/simd/vf32.h"
#include "common/util.h"

enum { MAX_VECTORS = 4, MAX_BLOCK = MAX_VECTORS * VF32_LANES };

/* The channels that one pass over a window covers: @n_vectors of @n_lanes each. The last starts at
 * channel @last, and so may overlap the one before it. */
typedef struct {
    size_t n_vectors, n_lanes;
    ptrdiff_t last;
} Block;

SPECIALISED ptrdiff_t channel_of(Block block, size_t v)
{
    return v + 1 < block.n_vectors ? (ptrdiff_t)v * VF32_LANES : block.last;
}

/* Pools one window, whose first tap in the image's first row is @x, and returns the sum of all
 * that it read. Each row is summed apart, which keeps the rounding error of a large window small.
 */
SPECIALISED vf32 pool_window(PoolKind kind, Block block, const PoolStrip *strip, PoolSpan span,
                             const float *x, size_t pitch, float *y)
{
    vf32 max[MAX_VECTORS], sum[MAX_VECTORS], all = {0};
    float count = (float)(strip->n_counted_rows * (double)span.n_counted);
    size_t tap_step = strip->dilation * pitch;

    for (size_t v = 0; v < block.n_vectors; v++) {
        max[v] = vf32_splat(-INFINITY);
        sum[v] = vf32_splat(0);
    }
    for (size_t r = 0; r < strip->n_rows; r++) {
        const float *row = x + strip->rows[r] * pitch;
        vf32 row_sum[MAX_VECTORS];

        /* Adding to -0 changes nothing, so the compiler drops that step. */
        for (size_t v = 0; v < block.n_vectors; v++)
            row_sum[v] = vf32_splat(-0.0F);
        for (size_t t = 0; t < span.n_taps; t++) {
            for (size_t v = 0; v < block.n_vectors; v++) {
                const float *tap = row + t * tap_step + channel_of(block, v);
                vf32 value =
                    block.n_lanes == VF32_LANES ? vf32_load(tap) : vf32_load_n(tap, block.n_lanes);

                max[v] = vf32_max(value, max[v]);
                row_sum[v] += value;
            }
        }
        for (size_t v = 0; v < block.n_vectors; v++)
            sum[v] += row_sum[v];
    }
    for (size_t v = 0; v < block.n_vectors; v++) {
        vf32 result = kind == POOL_MAX ? max[v] : sum[v] / count;

        if (block.n_lanes == VF32_LANES)
            vf32_store(y + channel_of(block, v), result);
        else
            vf32_store_n(y + channel_of(block, v), result, block.n_lanes);
        all += sum[v];
    }
    return all;
}

/* Pools the channels from @first on of one window, with the usual widths unrolled. */
SPECIALISED vf32 pool_block(PoolKind kind, Block block, const PoolStrip *strip, size_t w,
                            const PoolChannels *channels, size_t first)
{
    PoolSpan span = strip->spans[w];
    size_t pitch = channels->x_pitch;
    const float *x = channels->x + span.first * pitch + first;
    float *y = channels->y + w * channels->y_pitch + first;

    if (span.n_taps == 3)
        return pool_window(kind, block, strip, (PoolSpan){0, 3, span.n_counted}, x, pitch, y);
    if (span.n_taps == 2)
        return pool_window(kind, block, strip, (PoolSpan){0, 2, span.n_counted}, x, pitch, y);
    return pool_window(kind, block, strip, span, x, pitch, y);
}

/* Pools each window in full blocks, and then in @rest. */
SPECIALISED vf32 pool_blocks(PoolKind kind, Block rest, PoolStrip strip, PoolChannels channels)
{
    Block full = {MAX_VECTORS, VF32_LANES, MAX_BLOCK - VF32_LANES};
    size_t n_in_full = (channels.n_channels - 1) / MAX_BLOCK * MAX_BLOCK;
    vf32 all = {0};

    rest.last = (ptrdiff_t)(channels.n_channels - n_in_full) - (ptrdiff_t)rest.n_lanes;
    for (size_t w = 0; w < strip.n_spans; w++) {
        for (size_t c = 0; rest.n_lanes == VF32_LANES && c < n_in_full; c += MAX_BLOCK)
            all += pool_block(kind, full, &strip, w, &channels, c);
        all += pool_block(kind, rest, &strip, w, &channels, n_in_full);
    }
    return all;
}

SPECIALISED vf32 pool_strip(PoolKind kind, const PoolStrip *strip, const PoolChannels *channels)
{
    if (channels->n_channels < VF32_LANES)
        return pool_blocks(kind, (Block){1, channels->n_channels}, *strip, *channels);
    switch ((channels->n_channels - 1) % MAX_BLOCK / VF32_LANES) {
    case 0:
        return pool_blocks(kind, (Block){1, VF32_LANES}, *strip, *channels);
    case 1:
        return pool_blocks(kind, (Block){2, VF32_LANES}, *strip, *channels);
    case 2:
        return pool_blocks(kind, (Block){3, VF32_LANES}, *strip, *channels);
    default:
        return pool_blocks(kind, (Block){4, VF32_LANES}, *strip, *channels);
    }
}

static void spread_nans(const PoolStrip *strip, const PoolChannels *channels)
{
    for (size_t w = 0; w < strip->n_spans; w++) {
        PoolSpan span = strip->spans[w];
        float *y = channels->y + w * channels->y_pitch;

        for (size_t tap = 0; tap < strip->n_rows * span.n_taps; tap++) {
            size_t pixel =
                strip->rows[tap / span.n_taps] + span.first + tap % span.n_taps * strip->dilation;
            const float *x = channels->x + pixel * channels->x_pitch;

            for (size_t c = 0; c < channels->n_channels; c++)
                y[c] = isnan(x[c]) ? NAN : y[c];
        }
    }
}

/* vf32_max() passes over a NaN, but a sum does not, and is the cheapest way to learn of one. */
static void pool_max(const PoolStrip *strip, const PoolChannels *channels)
{
    vf32 sum = pool_strip(POOL_MAX, strip, channels);
    bool has_nan = false;

    for (size_t lane = 0; lane < VF32_LANES; lane++)
        has_nan |= isnan(sum[lane]);
    if (has_nan)
        spread_nans(strip, channels);
}

static void pool_average(const PoolStrip *strip, const PoolChannels *channels)
{
    pool_strip(POOL_AVERAGE, strip, channels);
}

const PoolKernels ISA_NAME(pool_kernels) = {.max = pool_max, .average = pool_average};
