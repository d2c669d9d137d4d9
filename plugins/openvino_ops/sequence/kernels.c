/* The inner loops of this folder's operators, compiled for each instruction set. */
#include "openvino_ops/sequence/kernels.h"

#include <math.h>

#include "common/philox.h"
#include "common/simd/lanes.h"
#include "common/util.h"

/* Enough vectors in flight to hide an instruction's latency. */
#define N_SUMS 4
#define BLOCK ((size_t)N_SUMS * VF32_LANES)

/* Ignores NaNs. */
static float largest(size_t n, const float *x)
{
    vf32 lowest = vf32_splat(-INFINITY), most[N_SUMS] = {lowest, lowest, lowest, lowest};
    size_t i = 0;

    for (; i + BLOCK <= n; i += BLOCK)
        UNROLLED_FOR(k, N_SUMS)
    most[k] = vf32_max(vf32_load(x + i + k * VF32_LANES), most[k]);
    for (; i + VF32_LANES <= n; i += VF32_LANES)
        most[0] = vf32_max(vf32_load(x + i), most[0]);

    float result = vf32_max_lane(vf32_max(vf32_max(most[0], most[1]), vf32_max(most[2], most[3])));

    for (; i < n; i++)
        result = MAX(x[i], result);
    return result;
}

/* Without branches, which short rows would mispredict. */
static size_t argmax_short(size_t n, const float *x)
{
    vf32 most = vf32_splat(-INFINITY), places = {0}, lanes;

    UNROLLED_FOR(i, VF32_LANES)
    lanes[i] = (float)i;
    for (size_t i = 0; i < n; i += VF32_LANES, lanes += VF32_LANES) {
        vf32 values = vf32_load_n(x + i, MIN(VF32_LANES, n - i));
        vi32 is_more = (values > most) & (lanes < (float)n);

        most = vf32_select(is_more, values, most);
        places = vf32_select(is_more, lanes, places);
    }
    return (size_t)-vf32_max_lane(
        vf32_select(most == vf32_max_lane(most), -places, vf32_splat(-INFINITY)));
}

static size_t argmax(size_t n, const float *x)
{
    if (n < BLOCK)
        return argmax_short(n, x);

    float most = largest(n, x);
    size_t i = 0;

    for (int found = 0; i + BLOCK <= n; i += BLOCK) {
        for (size_t k = 0; k < BLOCK; k++)
            found |= x[i + k] == most;
        if (found)
            break;
    }
    while (i < n && x[i] != most)
        i++;
    return i < n ? i : 0;
}

static double log_sum_exp(size_t n, const float *x)
{
    float most = largest(n, x);
    size_t n_whole = n - n % VF32_LANES;
    vf32 sums = {0}, tail = vf32_exp(vf32_load_n(x + n_whole, n - n_whole) - most);

    for (size_t i = 0; i < n_whole; i += VF32_LANES)
        sums += vf32_exp(vf32_load(x + i) - most);

    double sum = vf32_sum(sums);

    for (size_t i = 0; i < n - n_whole; i++)
        sum += tail[i];
    return most + log(sum);
}

typedef struct {
    size_t n_rows;
    const float *const *rows;
    const float *weights;
    bool starts;
} Rows;

SPECIALISED void columns_add(Rows rows, size_t first, size_t n_sums, size_t n_lanes, float *y)
{
    vf32 sums[N_SUMS] = {0};

    for (size_t k = 0; !rows.starts && k < n_sums; k++)
        sums[k] = lanes_load_f32(y + first + k * VF32_LANES, n_lanes);
    for (size_t row = 0; row < rows.n_rows; row++)
        for (size_t k = 0; k < n_sums; k++)
            sums[k] += lanes_load_f32(rows.rows[row] + first + k * VF32_LANES, n_lanes) *
                       rows.weights[row];
    for (size_t k = 0; k < n_sums; k++)
        lanes_store_f32(y + first + k * VF32_LANES, sums[k], n_lanes);
}

static void rows_add(size_t n_rows, const float *const *rows, const float *weights, size_t width,
                     bool starts, float *y)
{
    Rows all = {n_rows, rows, weights, starts};
    size_t first = 0;

    for (; first + BLOCK <= width; first += BLOCK)
        columns_add(all, first, N_SUMS, VF32_LANES, y);
    EACH_VECTOR(i, n_lanes, width - first, columns_add(all, first + i, 1, n_lanes, y));
}

static void philox_words(PhiloxPlace place, size_t n_blocks, uint32_t *words)
{
    for (size_t i = 0; i < n_blocks; i++) {
        PhiloxBlock block = philox_at(place.key, place.stream, place.index + i);

        UNROLLED_FOR(k, 4)
        words[4 * i + k] = block.word[k];
    }
}

static void philox_floats(size_t n, const uint32_t *words, float low, float range, float *y)
{
    for (size_t i = 0; i < n; i++)
        y[i] = fmaf(philox_float(words[i]), range, low);
}

#define TWISTER_SHIFT 397

static inline uint32_t twist(uint32_t word, uint32_t next, uint32_t far)
{
    return far ^ ((word & 0x80000000) | (next & 0x7fffffff)) >> 1 ^ (-(next & 1) & 0x9908b0df);
}

static void twister_advance(uint32_t *restrict state, uint32_t *restrict out_words)
{
    enum { LAST = TWISTER_LENGTH - 1, N_BEFORE_WRAP = TWISTER_LENGTH - TWISTER_SHIFT };

    for (size_t i = 0; i < N_BEFORE_WRAP; i++)
        state[i] = twist(state[i], state[i + 1], state[i + TWISTER_SHIFT]);
    for (size_t i = N_BEFORE_WRAP; i < LAST; i++)
        state[i] = twist(state[i], state[i + 1], state[i - N_BEFORE_WRAP]);
    state[LAST] = twist(state[LAST], state[0], state[LAST - N_BEFORE_WRAP]);
    for (size_t i = 0; i < TWISTER_LENGTH; i++) {
        uint32_t word = state[i] ^ state[i] >> 11;

        word ^= word << 7 & 0x9d2c5680;
        word ^= word << 15 & 0xefc60000;
        out_words[i] = word ^ word >> 18;
    }
}

static void twister_floats(size_t n, const uint32_t *words, float low, float range, float *y)
{
    /* The compiler may not fuse a product that is written so with the sum. */
    for (size_t i = 0; i < n; i++)
        y[i] = fmaf((float)(words[i] & 0xffffff) * 0x1p-24F, range, 0) + low;
}

const SequenceKernels ISA_NAME(sequence_kernels) = {
    argmax, log_sum_exp, rows_add, philox_words, philox_floats, twister_advance, twister_floats,
};
