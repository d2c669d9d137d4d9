/* The casts to and from float32 that models do on whole activations, a vector at a time. */
#include "common/simd/lanes.h"
#include "std_ops/elementwise/kernels.h"

enum {
    F32_INFINITY = 0x7f800000,
    F16_INFINITY = 0x7c00,
    F16_NAN = 0x7e00,
    BF16_NAN = 0x7fc0,
    SIGN_16 = 0x8000,
    F16_SHIFT = 13,                /* the mantissa bits that float32 has over float16 */
    F16_REBIAS = (127 - 15) << 23, /* and the difference of their exponents' biases */
};

static inline vi32 select_bits(vi32 mask, vi32 a, vi32 b)
{
    return (mask & a) | (~mask & b);
}

/* @bits >> @n, rounded to nearest even. */
static inline vi32 shift_rounding(vi32 bits, int n)
{
    return (vi32)(((vu32)bits + ((1U << (n - 1)) - 1) + ((vu32)bits >> n & 1)) >> n);
}

static inline vi32 sign_16(vf32 x)
{
    return (vi32)x >> 16 & SIGN_16;
}

static inline vf32 f16_decode(vi32 code)
{
    vi32 rest = code & ~SIGN_16;
    vi32 bits = select_bits(rest >= F16_INFINITY, rest << F16_SHIFT | F32_INFINITY,
                            (rest << F16_SHIFT) + F16_REBIAS);
    vf32 magnitude = vf32_select(rest < 1 << 10, vf32_of(rest) * 0x1p-24F, (vf32)bits);

    return vf32_copysign(magnitude, (vf32)((vu32)code << 16));
}

static inline vi32 f16_encode(vf32 x)
{
    vf32 magnitude = vf32_abs(x);
    vi32 bits = (vi32)magnitude;
    /* Beside 1/2, a float32's last bit is worth what a subnormal float16's is. */
    vi32 subnormal = (vi32)(magnitude + 0.5F) & 0xffff;
    vi32 code =
        select_bits(magnitude < 0x1p-14F, subnormal, shift_rounding(bits - F16_REBIAS, F16_SHIFT));

    code = select_bits(magnitude < 0x1p16F, code, (vi32){0} + F16_INFINITY);
    return sign_16(x) | code | ((bits > F32_INFINITY) & F16_NAN);
}

static inline vi32 bf16_encode(vf32 x)
{
    vi32 bits = (vi32)vf32_abs(x);

    return sign_16(x) |
           select_bits(bits > F32_INFINITY, (vi32){0} + BF16_NAN, shift_rounding(bits, 16));
}

/* Cut towards zero. What no int32 holds is a multiple of 256, until it saturates a uint64. */
static inline vi32 whole_for_byte(vf32 x)
{
    vf32 small = vf32_select(vf32_abs(x) < 0x1p31F, x, (vf32){0});

    return __builtin_convertvector(small, vi32) | (x >= 0x1p64F);
}

/* @expression is in the vector x. */
#define DEFINE_CAST(name, From, from, To, to, expression)                                          \
    static void name(size_t n, const void *in, void *out)                                          \
    {                                                                                              \
        EACH_VECTOR(i, n_lanes, n, {                                                               \
            __auto_type x = lanes_load_##from((const From *)in + i, n_lanes);                      \
            lanes_store_##to((To *)out + i, (expression), n_lanes);                                \
        });                                                                                        \
    }

DEFINE_CAST(f16_to_f32, uint16_t, u16, float, f32, f16_decode(x))
DEFINE_CAST(bf16_to_f32, uint16_t, u16, float, f32, (vf32)((vu32)x << 16))
DEFINE_CAST(u8_to_f32, uint8_t, u8, float, f32, vf32_of(x))
DEFINE_CAST(i8_to_f32, int8_t, i8, float, f32, vf32_of(x))
DEFINE_CAST(i32_to_f32, int32_t, i32, float, f32, vf32_of(x))
DEFINE_CAST(f32_to_f16, float, f32, uint16_t, u16, f16_encode(x))
DEFINE_CAST(f32_to_bf16, float, f32, uint16_t, u16, bf16_encode(x))
DEFINE_CAST(f32_to_byte, float, f32, uint8_t, u8, whole_for_byte(x))
DEFINE_CAST(f32_to_bool, float, f32, uint8_t, u8, (x != 0) & 1)

const CastKernels ISA_NAME(cast_kernels) = {
    .to_f32[TENON_F16] = f16_to_f32,
    .to_f32[TENON_BF16] = bf16_to_f32,
    .to_f32[TENON_BOOL] = u8_to_f32,
    .to_f32[TENON_U8] = u8_to_f32,
    .to_f32[TENON_I8] = i8_to_f32,
    .to_f32[TENON_I32] = i32_to_f32,
    .from_f32[TENON_F16] = f32_to_f16,
    .from_f32[TENON_BF16] = f32_to_bf16,
    .from_f32[TENON_BOOL] = f32_to_bool,
    .from_f32[TENON_U8] = f32_to_byte,
    .from_f32[TENON_I8] = f32_to_byte,
};
