/* The inner loops of arithmetic and pooling on quantised bytes. */
#include "std_ops/integer/codes_vint.h"

/* The first @n of CODE_LANES bytes, flipped. */
SPECIALISED void codes_load(const uint8_t *x, size_t n, uint8_t flip, vi32 *out_two)
{
    uint8_t tail[CODE_LANES] = {0};

    if (n < CODE_LANES) {
        bytes_copy(tail, x, n, 0);
        x = tail;
    }
    out_two[0] = vi32_load_u8(x) ^ flip;
    out_two[1] = vi32_load_u8(x + VF32_LANES) ^ flip;
}

SPECIALISED void combine_some(bool is_product, const Combination *how, size_t n, const uint8_t *a,
                              const uint8_t *b, uint8_t *y)
{
    vi32 as[2], bs[2];
    vf32 results[2];

    codes_load(a, n, how->a.flip, as);
    codes_load(b, n, how->b.flip, bs);
    UNROLLED_FOR (v, 2) {
        vf32 left = vf32_of(as[v] - (int32_t)how->a.zero),
             right = vf32_of(bs[v] - (int32_t)how->b.zero);

        results[v] = is_product ? left * right * (how->a.scale * how->b.scale)
                                : left * how->a.scale + right * how->b.scale;
    }
    codes_store(y, n, results, how->codes);
}

SPECIALISED void combine_by(bool is_product, Combination how, size_t n, const uint8_t *a,
                            const uint8_t *b, uint8_t *y)
{
    size_t i = 0;

#pragma GCC unroll 2
    for (; i + CODE_LANES <= n; i += CODE_LANES)
        combine_some(is_product, &how, CODE_LANES, a + i, b + i, y + i);
    if (i < n)
        combine_some(is_product, &how, n % CODE_LANES, a + i, b + i, y + i);
}

static void combine(const Combination *how, size_t n, const uint8_t *a, const uint8_t *b,
                    uint8_t *y)
{
    if (how->is_product)
        combine_by(true, *how, n, a, b, y);
    else
        combine_by(false, *how, n, a, b, y);
}

/* Tap @t in row @r of the window that has @span. */
static inline const uint8_t *tap_at(const PoolStrip *strip, const BytePixels *pixels, PoolSpan span,
                                    size_t r, size_t t)
{
    return pixels->x + (strip->rows[r] + span.first + t * strip->dilation) * pixels->x_pitch;
}

/* @n is at most a vector's worth. Where it is a constant, the compiler picks vectors to fit. */
SPECIALISED void max_some(const PoolStrip *strip, const BytePixels *pixels, PoolSpan span,
                          size_t first, size_t n, uint8_t *y)
{
    uint8_t max[sizeof(vu8)] = {0}, flip = pixels->meaning.flip;

    for (size_t r = 0; r < strip->n_rows; r++) {
        for (size_t t = 0; t < span.n_taps; t++) {
            const uint8_t *x = tap_at(strip, pixels, span, r, t) + first;

#pragma GCC unroll 1
            for (size_t i = 0; i < n; i++)
                max[i] = MAX(max[i], (uint8_t)(x[i] ^ flip));
        }
    }
#pragma GCC unroll 1
    for (size_t i = 0; i < n; i++)
        y[first + i] = max[i] ^ flip;
}

SPECIALISED void average_some(const PoolStrip *strip, const BytePixels *pixels, PoolSpan span,
                              size_t first, size_t n, uint8_t *y)
{
    /* More taps than this could overflow an int32. */
    enum { MAX_SUMMED = 1 << 22 };
    float count = (float)(strip->n_counted_rows * (double)span.n_counted);
    int32_t zero = (int32_t)pixels->meaning.zero;
    vf32 totals[2] = {0};

    for (size_t r = 0; r < strip->n_rows; r++) {
        for (size_t t = 0; t < span.n_taps;) {
            vi32 sums[2] = {0}, next[2];

            for (size_t end = MIN(t + MAX_SUMMED, span.n_taps); t < end; t++) {
                codes_load(tap_at(strip, pixels, span, r, t) + first, n, pixels->meaning.flip,
                           next);
                UNROLLED_FOR (v, 2)
                    sums[v] += next[v] - zero;
            }
            UNROLLED_FOR (v, 2)
                totals[v] += vf32_of(sums[v]);
        }
    }
    UNROLLED_FOR (v, 2)
        totals[v] = totals[v] * pixels->meaning.scale / count;
    codes_store(y + first, n, totals, pixels->codes);
}

typedef void PoolSome(const PoolStrip *strip, const BytePixels *pixels, PoolSpan span, size_t first,
                      size_t n, uint8_t *y);

/* Has @pool_some do @block channels at a time. The last block may overlap the one before it. */
SPECIALISED void pool_by(PoolSome pool_some, size_t block, PoolStrip strip, BytePixels pixels)
{
    size_t n = pixels.n_channels;

    for (size_t w = 0; w < strip.n_spans; w++) {
        uint8_t *y = pixels.y + w * pixels.y_pitch;

        if (n < block)
            pool_some(&strip, &pixels, strip.spans[w], 0, n, y);
        for (size_t c = 0; n >= block && c < n; c += block)
            pool_some(&strip, &pixels, strip.spans[w], MIN(c, n - block), block, y);
    }
}

static void pool_max(const PoolStrip *strip, const BytePixels *pixels)
{
    if (pixels->n_channels >= sizeof(vu8))
        pool_by(max_some, sizeof(vu8), *strip, *pixels);
    else if (pixels->n_channels >= sizeof(vu8x16))
        pool_by(max_some, sizeof(vu8x16), *strip, *pixels);
    else
        pool_by(max_some, sizeof(vu8x8), *strip, *pixels);
}

static void pool_average(const PoolStrip *strip, const BytePixels *pixels)
{
    pool_by(average_some, CODE_LANES, *strip, *pixels);
}

static void look_up(const uint8_t *table, size_t n, const uint8_t *x, uint8_t *y)
{
    size_t i = 0;

#ifdef VINT_HAS_PICK
    /* Four vectors hold the table, two entries to a lane. */
    vi16 quarters[4];

    memcpy(quarters, table, sizeof quarters);
    for (; i + CODE_LANES <= n; i += CODE_LANES) {
        vi16 codes = vi16_load_u8(x + i), lanes = codes >> 1, is_upper = codes > INT8_MAX;
        vi16 pairs = (vi16_pick(quarters[0], quarters[1], lanes) & ~is_upper) |
                     (vi16_pick(quarters[2], quarters[3], lanes) & is_upper);

        vi16_store_u8(y + i, pairs >> (codes & 1) * 8);
    }
#endif
#pragma GCC unroll 8
    for (; i < n; i++)
        y[i] = table[x[i]];
}

const MapKernels ISA_NAME(map_kernels) = {combine, pool_max, pool_average, look_up};
