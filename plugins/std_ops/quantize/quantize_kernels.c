/* Between float32 and 8-bit integers, a vector at a time. */
#include "common/simd/lanes.h"
#include "std_ops/quantize/kernels.h"

static void quantize(size_t n, const float *x, ByteScale scale, uint8_t *y)
{
    float lowest = scale.is_signed ? INT8_MIN : 0;
    vf32 low = vf32_splat(lowest - scale.zero), high = low + UINT8_MAX;
    int32_t zero = (int32_t)scale.zero;

    EACH_VECTOR(i, n_lanes, n, {
        vf32 steps = vf32_min(vf32_max(lanes_load_f32(x + i, n_lanes) / scale.scale, low), high);

        /* The sum has no bits for a fraction, so its lowest ones hold the rounded steps. */
        lanes_store_u8(y + i, (vi32)(steps + 0x1.8p23F) + zero, n_lanes);
    });
}

static void dequantize(size_t n, const uint8_t *x, ByteScale scale, float *y)
{
    /* Flipping an int8's top bit makes it a uint8 that is larger by as much. */
    int32_t flip = scale.is_signed ? 0x80 : 0;
    float zero = scale.zero + (float)flip;

    EACH_VECTOR(i, n_lanes, n, {
        vf32 steps = vf32_of(lanes_load_u8(x + i, n_lanes) ^ flip) - zero;

        lanes_store_f32(y + i, steps * scale.scale, n_lanes);
    });
}

static void range(size_t n, const float *x, float *out_low, float *out_high)
{
    vf32 low = {0}, high = {0};

    EACH_VECTOR(i, n_lanes, n, {
        vf32 v = lanes_load_f32(x + i, n_lanes);

        low = vf32_min(v, low);
        high = vf32_max(v, high);
    });
    *out_low = -vf32_max_lane(-low);
    *out_high = vf32_max_lane(high);
}

const QuantizeKernels ISA_NAME(quantize_kernels) = {quantize, dequantize, range};
