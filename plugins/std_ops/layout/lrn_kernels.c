/* The vector kernel of local response normalisation, for channels that lie side by side. */
#include "std_ops/layout/lrn_kernels.h"

#include "common/simd/lanes.h"
#include "common/simd/vmath.h"
#include "common/util.h"

enum { CHUNK = 512 };

/* Nearly every model has this exponent, and two roots are cheaper than a power. */
static inline vf32 divide_by_power(vf32 x, vf32 base, float exponent)
{
    if (exponent != 0.75F)
        return x * vf32_exp(-exponent * vf32_log(base));

    vf32 root = vf32_sqrt(base);

    return x / (root * vf32_sqrt(root));
}

static void normalize(const LrnFormula *formula, size_t n_channels, const float *x, float *y)
{
    const LrnFormula f = *formula;
    size_t n_before = (f.size - 1) / 2;
    float squares[CHUNK + LRN_MAX_SIZE];

    for (size_t first = 0; first < n_channels; first += CHUNK) {
        size_t n = MIN(n_channels - first, CHUNK), from = first - MIN(first, n_before);
        size_t n_read = MIN(first + n + f.size / 2, n_channels) - from;
        size_t n_leading = n_before - (first - from);

        memset(squares, 0, n_leading * sizeof *squares);
        memset(squares + n_leading + n_read, 0,
               (n + f.size - 1 - n_leading - n_read) * sizeof *squares);
        EACH_VECTOR(c, n_lanes, n_read, {
            vf32 value = lanes_load_f32(x + from + c, n_lanes);

            lanes_store_f32(squares + n_leading + c, value * value, n_lanes);
        });
        EACH_VECTOR(c, n_lanes, n, {
            vf32 value = lanes_load_f32(x + first + c, n_lanes), sum = {0};

            for (size_t tap = 0; tap < f.size; tap++)
                sum += lanes_load_f32(squares + c + tap, n_lanes);
            lanes_store_f32(y + first + c, divide_by_power(value, f.bias + f.factor * sum, f.beta),
                            n_lanes);
        });
    }
}

const LrnKernels ISA_NAME(lrn_kernels) = {normalize};
