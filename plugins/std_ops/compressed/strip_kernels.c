/* Products with strips of block-quantised weights, and their expansion to floats.
 *
 * A block adds scale * (sum(x * code) - zero * sum(x)) to a column, so the inner loops see neither
 * factor. */
#include "std_ops/compressed/strips.h"

#include "std_ops/compressed/strip_vectors.h"
#include "std_ops/dense/epilogue_vf32.h"
#include "std_ops/dense/gemm_kernels.h"

enum {
    WORD_ROW_BYTES = sizeof(vi32),
    /* So many words of codes, cut into nibbles, times int8 cannot overflow a narrow vdot. */
    NARROW_WORDS = 4,
};

#define EACH_VECTOR_OF_STRIP(v) UNROLLED_FOR (v, STRIP_VECTORS)

static inline vf32 scales_load(const Strips *strips, const uint8_t *block, size_t v)
{
    const uint8_t *scales = block + v * strips->n_plane_bytes + strips->scales_offset;

    return strips->scale_size == sizeof(float) ? vf32_load((const float *)scales)
                                               : vf32_load_f16(scales);
}

static inline vf32 zeros_load(const Strips *strips, const uint8_t *block, size_t v)
{
    const uint8_t *zeros = block + v * strips->n_plane_bytes + strips->zeros_offset;

    return strips->zero_size == 0   ? vf32_splat(strips->zero)
           : strips->zero_size == 1 ? vf32_of(vi32_load_u8(zeros))
                                    : vf32_load((const float *)zeros);
}

/* A vector of the @k floats at @x, which are followed by zeros. */
static inline vf32 padded_load(const float *x, size_t k, size_t at)
{
    return at < k ? lanes_load_f32(x + at, MIN(k - at, (size_t)VF32_LANES)) : (vf32){0};
}

static bool block_measure(const Strips *strips, const float *x, size_t first, float *out_sum,
                          float *out_largest)
{
    vf32 sum = {0}, largest = {0};

    for (size_t i = 0; i < strips->block_size; i += VF32_LANES) {
        vf32 values = padded_load(x, strips->k, first + i);

        sum += values;
        largest = vf32_max(largest, vf32_abs(values));
    }
    *out_sum = vf32_sum(sum);
    *out_largest = vf32_max_lane(largest);
    return !isnan(*out_sum) && *out_largest <= 0x1p100F &&
           (*out_largest >= 0x1p-100F || *out_largest == 0);
}

/* A code is masked where it lies in its half of a word, and not shifted down. The activation that
 * meets it is divided by that power of two. */
static bool stage_floats(const Strips *strips, const float *x, uint8_t *staged)
{
    float factors[STRIP_BLOCK_STEP], largest;

    for (size_t i = 0; i < STRIP_BLOCK_STEP; i++)
        factors[i] = 1 / (float)BIT(i * strips->n_bits % 16);
    for (size_t first = 0; first < strips->k; first += strips->block_size) {
        StagedBlock *block = (StagedBlock *)staged;
        float *values = (float *)(block + 1);

        block->scale = 1;
        if (!block_measure(strips, x, first, &block->sum, &largest))
            return false;
        for (size_t i = 0; i < strips->block_size; i += VF32_LANES)
            vf32_store(values + i, padded_load(x, strips->k, first + i) *
                                       vf32_load(factors + i % STRIP_BLOCK_STEP));
        staged = (uint8_t *)(values + strips->block_size);
    }
    return true;
}

/* One mask takes a code from each of a word's four bytes, so their activations lie together. */
SPECIALISED void deal_bytes(size_t n_bits, const uint8_t *in_order, uint8_t *dealt)
{
    size_t n_per_byte = 8 / n_bits, n_per_word = 4 * n_per_byte;

    UNROLLED_FOR (i, STRIP_BLOCK_STEP)
        dealt[i] = in_order[i - i % n_per_word + i % 4 * n_per_byte + i % n_per_word / 4];
}

static bool stage_bytes(const Strips *strips, const float *x, uint8_t *staged)
{
    for (size_t first = 0; first < strips->k; first += strips->block_size) {
        StagedBlock *block = (StagedBlock *)staged;
        float largest;
        vi32 sum = {0};

        if (!block_measure(strips, x, first, &block->sum, &largest))
            return false;

        float factor = largest > 0 ? INT8_MAX / largest : 0;

        staged += sizeof *block;
        for (size_t i = 0; i < strips->block_size; i += STRIP_BLOCK_STEP) {
            uint8_t in_order[STRIP_BLOCK_STEP];

            for (size_t j = 0; j < STRIP_BLOCK_STEP; j += VF32_LANES) {
                vi32 steps = vi32_round(padded_load(x, strips->k, first + i + j) * factor);

                sum += steps;
                vi32_store_u8(in_order + j, steps);
            }
            WITH_BITS(strips->n_bits, deal_bytes, in_order, staged);
            staged += STRIP_BLOCK_STEP;
        }
        *block = (StagedBlock){vf32_sum(vf32_of(sum)), largest / INT8_MAX};
    }
    return true;
}

/* The sums of a block's codes times the floats at @x. Two sets hide each other's latency. */
SPECIALISED void dot_floats(size_t n_bits, size_t plane, const uint8_t *words, const uint8_t *end,
                            const float *x, vf32 *out_sums)
{
    vf32 sums[2][STRIP_VECTORS] = {0};

    for (; words < end; words += WORD_ROW_BYTES) {
        vu32 codes[STRIP_VECTORS];

        EACH_VECTOR_OF_STRIP (v)
            codes[v] = (vu32)vi32_load(words + v * plane);
        UNROLLED_FOR (i, 32 / n_bits) {
            uint32_t mask = (BIT(n_bits) - 1) << i * n_bits % 16;

            EACH_VECTOR_OF_STRIP (v) {
                if (i * n_bits == 16)
                    codes[v] >>= 16;
                sums[i % 2][v] += vf32_of((vi32)(codes[v] & mask)) * *x;
                PIN_VECTOR(sums[i % 2][v]);
            }
            x++;
        }
    }
    EACH_VECTOR_OF_STRIP (v)
        out_sums[v] = sums[0][v] + sums[1][v];
}

/* Adds @n_words rows of codes times the bytes at @x to @sums. An 8-bit code counts as two nibbles,
 * which are bytes of either signedness and cannot saturate. */
SPECIALISED void dot_narrow(size_t n_bits, size_t plane, size_t n_words, const uint8_t *words,
                            const uint8_t *x, vi32 *sums)
{
    size_t n_part_bits = MIN(n_bits, 4);
    uint32_t mask = (BIT(n_part_bits) - 1) * 0x01010101U;
    vdot parts[2][STRIP_VECTORS] = {0};

    UNROLLED_FOR (w, n_words) {
        EACH_VECTOR_OF_STRIP (v) {
            vu32 codes = (vu32)vi32_load(words + w * WORD_ROW_BYTES + v * plane);

            UNROLLED_FOR (i, 8 / n_part_bits) {
                vdot *part = &parts[n_bits == 8 ? i : 0][v];

                *part = vdot_add(*part, (vi32)(codes >> i * n_part_bits & mask),
                                 vi32_splat_quad(x + w * 32 / n_bits + (n_bits == 8 ? 0 : 4 * i)));
            }
        }
    }
    EACH_VECTOR_OF_STRIP (v)
        sums[v] +=
            vdot_widen(parts[0][v]) + (n_bits == 8 ? vdot_widen(parts[1][v]) * 16 : (vi32){0});
}

SPECIALISED void dot_bytes(size_t n_bits, size_t plane, const uint8_t *words, const uint8_t *end,
                           const uint8_t *x, vf32 *out_sums)
{
    vi32 sums[STRIP_VECTORS] = {0};

    for (; end - words >= NARROW_WORDS * WORD_ROW_BYTES; words += NARROW_WORDS * WORD_ROW_BYTES) {
        dot_narrow(n_bits, plane, NARROW_WORDS, words, x, sums);
        x += NARROW_WORDS * 32 / n_bits;
    }
    for (; n_bits < 8 && words < end; words += WORD_ROW_BYTES, x += 32 / n_bits)
        dot_narrow(n_bits, plane, 1, words, x, sums);
    EACH_VECTOR_OF_STRIP (v)
        out_sums[v] = vf32_of(sums[v]);
}

static __attribute__((noinline)) void finish(const Strips *strips, const vf32 *totals,
                                             const StripTarget *target)
{
    for (size_t v = 0, column = target->column; v < STRIP_VECTORS && column < strips->n;
         v++, column += VF32_LANES)
        finish_lanes(target->epilogue, totals[v], target->row, column,
                     MIN(strips->n - column, (size_t)VF32_LANES), target->y, target->stride);
}

SPECIALISED void multiply(size_t n_bits, bool is_int8, const Strips *strips, const uint8_t *block,
                          const uint8_t *staged, const StripTarget *target)
{
    vf32 totals[STRIP_VECTORS] = {0}, sums[STRIP_VECTORS];

    for (size_t i = 0; i < strips->n_blocks; i++, block += strips->n_block_bytes) {
        const StagedBlock *x = (const StagedBlock *)staged;
        const uint8_t *end = block + strips->scales_offset;

        if (is_int8)
            dot_bytes(n_bits, strips->n_plane_bytes, block, end, (const uint8_t *)(x + 1), sums);
        else
            dot_floats(n_bits, strips->n_plane_bytes, block, end, (const float *)(x + 1), sums);
        EACH_VECTOR_OF_STRIP (v)
            sums[v] -= zeros_load(strips, block, v) * x->sum;
        EACH_VECTOR_OF_STRIP (v)
            totals[v] += (is_int8 ? sums[v] * x->scale : sums[v]) * scales_load(strips, block, v);
        staged += sizeof *x + strips->block_size * (is_int8 ? 1 : sizeof(float));
    }
    EACH_VECTOR_OF_STRIP (v)
        sums[v] = totals[v];
    finish(strips, sums, target);
}

static void multiply_floats(const Strips *strips, const uint8_t *strip, const uint8_t *staged,
                            const StripTarget *target)
{
    WITH_BITS(strips->n_bits, multiply, false, strips, strip, staged, target);
}

static void multiply_bytes(const Strips *strips, const uint8_t *strip, const uint8_t *staged,
                           const StripTarget *target)
{
    WITH_BITS(strips->n_bits, multiply, true, strips, strip, staged, target);
}

/* Codes @begin to @end of one vector of a block, into rows that are @stride apart. */
SPECIALISED void expand_vector(size_t n_bits, const Strips *strips, const uint8_t *block, size_t v,
                               size_t begin, size_t end, float *values, size_t stride)
{
    size_t n_per_word = 32 / n_bits;
    const uint8_t *word = block + begin / n_per_word * WORD_ROW_BYTES + v * strips->n_plane_bytes;
    vf32 zero = zeros_load(strips, block, v), scale = scales_load(strips, block, v);

    for (; begin < end; begin += n_per_word, word += WORD_ROW_BYTES) {
        vu32 codes = (vu32)vi32_load(word);

        __builtin_prefetch(word + strips->n_block_bytes, 0, 2);
        UNROLLED_FOR (i, n_per_word) {
            vi32 code = (vi32)(codes >> i * n_bits & (BIT(n_bits) - 1));

            if (begin + i >= end)
                return;
            vf32_store(values, (vf32_of(code) - zero) * scale);
            values += stride;
        }
    }
}

static void expand(const Strips *strips, const uint8_t *strip, size_t first, size_t depth,
                   bool is_for_gemm, float *values)
{
    size_t stride = (is_for_gemm ? GEMM_TILE_VECTORS : STRIP_VECTORS) * VF32_LANES;
    const uint8_t *block = strip + first / strips->block_size * strips->n_block_bytes;

    for (size_t row = 0, begin = first % strips->block_size; row < depth;) {
        size_t n_rows = MIN(strips->block_size - begin, depth - row);

        for (size_t v = 0, lane = 0, panel = 0; v < STRIP_VECTORS; v++, lane += VF32_LANES) {
            if (lane == stride) {
                panel += depth * stride;
                lane = 0;
            }
            WITH_BITS(strips->n_bits, expand_vector, strips, block, v, begin, begin + n_rows,
                      values + panel + row * stride + lane, stride);
        }
        row += n_rows;
        begin = 0;
        block += strips->n_block_bytes;
    }
}

const StripKernels ISA_NAME(strip_kernels) = {
    VF32_LANES, {stage_floats, multiply_floats}, {stage_bytes, multiply_bytes}, expand};
