/* Functions of two float32s or two bools, and selection, a vector at a time. */
#include "common/simd/lanes.h"
#include "common/util.h"
#include "std_ops/elementwise/kernels.h"

SPECIALISED vf32 floats_at(const void *p, size_t step, size_t i, size_t n_lanes)
{
    return step ? lanes_load_f32((const float *)p + i, n_lanes) : vf32_splat(*(const float *)p);
}

SPECIALISED vi32 bools_at(const void *p, size_t step, size_t i, size_t n_lanes)
{
    return step ? lanes_load_u8((const uint8_t *)p + i, n_lanes) : (vi32){0} + *(const uint8_t *)p;
}

SPECIALISED void floats_put(void *p, size_t i, vf32 v, size_t n_lanes)
{
    lanes_store_f32((float *)p + i, v, n_lanes);
}

SPECIALISED void bools_put(void *p, size_t i, vi32 v, size_t n_lanes)
{
    lanes_store_u8((uint8_t *)p + i, v & 1, n_lanes);
}

/* @expression is in the vectors a and b. The compiler makes a loop for each pair of steps. */
#define DEFINE_KERNEL(name, input, output, expression)                                             \
    static size_t name(size_t n, const void *as, size_t a_step, const void *bs, size_t b_step,     \
                       void *y)                                                                    \
    {                                                                                              \
        EACH_VECTOR(i, n_lanes, n, {                                                               \
            __auto_type a = input##_at(as, a_step, i, n_lanes);                                    \
            __attribute__((unused)) __auto_type b = input##_at(bs, b_step, i, n_lanes);            \
            output##_put(y, i, (expression), n_lanes);                                             \
        });                                                                                        \
        return n;                                                                                  \
    }

SPECIALISED vi32 is_nan(vf32 x)
{
    return ~(x <= INFINITY);
}

/* Unlike sqrt(), pow() gives +0 for -0 and +infinity for -infinity. */
SPECIALISED vf32 half_power(vf32 x)
{
    return vf32_sqrt(vf32_select((x == 0) | (x == -INFINITY), vf32_abs(x), x));
}

DEFINE_KERNEL(add, floats, floats, a + b)
DEFINE_KERNEL(sub, floats, floats, a - b)
DEFINE_KERNEL(mul, floats, floats, (a * b))
DEFINE_KERNEL(divide, floats, floats, a / b)
DEFINE_KERNEL(max, floats, floats, vf32_select(is_nan(a), a, vf32_max(a, b)))
DEFINE_KERNEL(min, floats, floats, vf32_select(is_nan(a), a, vf32_min(a, b)))
DEFINE_KERNEL(prelu, floats, floats, vf32_select(a < 0, (a * b), a))
DEFINE_KERNEL(square, floats, floats, (a * a))
DEFINE_KERNEL(cube, floats, floats, (a * a * a))
DEFINE_KERNEL(root, floats, floats, half_power(a))
DEFINE_KERNEL(inverse, floats, floats, 1 / a)
DEFINE_KERNEL(inverse_root, floats, floats, 1 / half_power(a))
DEFINE_KERNEL(equal, floats, bools, a == b)
DEFINE_KERNEL(less, floats, bools, a < b)
DEFINE_KERNEL(less_or_equal, floats, bools, a <= b)
DEFINE_KERNEL(greater, floats, bools, a > b)
DEFINE_KERNEL(greater_or_equal, floats, bools, a >= b)
DEFINE_KERNEL(both, bools, bools, (a & b))
DEFINE_KERNEL(either, bools, bools, a | b)
DEFINE_KERNEL(differ, bools, bools, a ^ b)

static size_t power(size_t n, const void *as, size_t a_step, const void *bs, size_t b_step, void *y)
{
    static const struct {
        float exponent;
        BinaryLoop loop;
    } shortcuts[] = {{2, square}, {3, cube}, {0.5F, root}, {-1, inverse}, {-0.5F, inverse_root}};
    const float *a = as, *b = bs;

    for (size_t i = 0; b_step == 0 && i < sizeof shortcuts / sizeof *shortcuts; i++)
        if (*b == shortcuts[i].exponent)
            return shortcuts[i].loop(n, a, a_step, b, b_step, y);
    for (size_t i = 0; i < n; i++)
        ((float *)y)[i] = powf(a[i * a_step], b[i * b_step]);
    return n;
}

static void where(size_t n, const uint8_t *condition, const float *a, size_t a_step, const float *b,
                  size_t b_step, float *y)
{
    EACH_VECTOR(i, n_lanes, n, {
        vf32 chosen =
            vf32_select(lanes_load_u8(condition + i, n_lanes) != 0,
                        floats_at(a, a_step, i, n_lanes), floats_at(b, b_step, i, n_lanes));

        floats_put(y, i, chosen, n_lanes);
    });
}

static void mul_add(size_t n, const float *const *operands, const size_t *steps, float low,
                    float *y)
{
    const float *a = operands[0], *b = operands[1], *c = operands[2];
    size_t a_step = steps[0], b_step = steps[1], c_step = steps[2];

    EACH_VECTOR(i, n_lanes, n, {
        vf32 sum = floats_at(a, a_step, i, n_lanes) * floats_at(b, b_step, i, n_lanes) +
                   floats_at(c, c_step, i, n_lanes);

        floats_put(y, i, vf32_max(vf32_splat(low), sum), n_lanes);
    });
}

const BinaryKernels ISA_NAME(binary_kernels) = {
    .at[KERNEL_ADD] = add,
    .at[KERNEL_SUB] = sub,
    .at[KERNEL_MUL] = mul,
    .at[KERNEL_DIV] = divide,
    .at[KERNEL_POW] = power,
    .at[KERNEL_MAX] = max,
    .at[KERNEL_MIN] = min,
    .at[KERNEL_PRELU] = prelu,
    .at[KERNEL_EQUAL] = equal,
    .at[KERNEL_LESS] = less,
    .at[KERNEL_LESS_OR_EQUAL] = less_or_equal,
    .at[KERNEL_GREATER] = greater,
    .at[KERNEL_GREATER_OR_EQUAL] = greater_or_equal,
    .at[KERNEL_AND] = both,
    .at[KERNEL_OR] = either,
    .at[KERNEL_XOR] = differ,
    .where = where,
    .mul_add = mul_add,
};
