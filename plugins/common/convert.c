/* Conversion between element types, by way of double or, between integers, of int64_t. */
#include "common/convert.h"

#include <float.h>
#include <math.h>

#include "common/dtypes.h"
#include "common/util.h"

/* A float of fewer than 32 bits: sign, exponent, mantissa. Codes here are without the sign. */
typedef struct {
    int n_mantissa_bits, bias;
    uint32_t sign_bit;
    uint32_t largest;  /* the last finite code */
    uint32_t overflow; /* what lies beyond it: infinity where there is one, else NaN */
    uint32_t nan;      /* what a NaN becomes: -0 in a format that has none */
    bool has_one_zero; /* NaN takes the place of -0 */
} FloatFormat;

static const FloatFormat formats[N_DTYPES] = {
    [TENON_F16] = {10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00},
    [TENON_BF16] = {7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0},
    [TENON_F8E4M3FN] = {3, 7, 0x80, 0x7e, 0x7f, 0x7f},
    [TENON_F8E4M3FNUZ] = {3, 8, 0x80, 0x7f, 0x80, 0x80, true},
    [TENON_F8E5M2] = {2, 15, 0x80, 0x7b, 0x7c, 0x7e},
    [TENON_F8E5M2FNUZ] = {2, 16, 0x80, 0x7f, 0x80, 0x80, true},
    [TENON_F4E2M1] = {1, 1, 0x8, 0x7, 0x7, 0x8},
};

enum { E8M0_BIAS = 127, E8M0_LARGEST = 0xfe, E8M0_NAN = 0xff };
enum { DOUBLE_BIAS = 1023, DOUBLE_MANTISSA_BITS = 52 };

static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_MANTISSA_BITS;
    double power;

    memcpy(&power, &bits, sizeof power);
    return power;
}

/* floor(log2(@magnitude)) for a normal number; below that of any for 0, and above for infinity. */
static int exponent_of(double magnitude)
{
    uint64_t bits;

    memcpy(&bits, &magnitude, sizeof bits);
    return (int)(bits >> DOUBLE_MANTISSA_BITS) - DOUBLE_BIAS;
}

static double float_decode(const FloatFormat *format, uint32_t code)
{
    uint32_t rest = code & ~format->sign_bit;
    int exponent = MAX((int)(rest >> format->n_mantissa_bits), 1);
    uint32_t n_steps = rest - ((uint32_t)(exponent - 1) << format->n_mantissa_bits);
    double magnitude = n_steps * power_of_two(exponent - format->bias - format->n_mantissa_bits);

    if (code == format->sign_bit && format->has_one_zero)
        return NAN;
    if (rest > format->largest)
        magnitude = rest == format->overflow && rest != format->nan ? INFINITY : NAN;
    return code & format->sign_bit ? -magnitude : magnitude;
}

static uint32_t float_encode(const FloatFormat *format, double x, bool saturates)
{
    uint32_t sign = signbit(x) ? format->sign_bit : 0;

    if (isnan(x))
        return sign | format->nan;

    /* 2^200 is out of every format's range, and keeps what follows within an int's. */
    double magnitude = MIN(fabs(x), 0x1p200);
    int exponent = MAX(exponent_of(magnitude), 1 - format->bias);
    double n_steps = magnitude * power_of_two(format->n_mantissa_bits - exponent);
    /* A mantissa that rounds up to 2 carries into the exponent. */
    uint32_t code = ((uint32_t)(exponent + format->bias - 1) << format->n_mantissa_bits) +
                    (uint32_t)rint(n_steps);

    if (code > format->largest)
        code = saturates ? format->largest : format->overflow;
    return code == 0 && format->has_one_zero ? 0 : sign | code;
}

static double e8m0_decode(uint32_t code)
{
    return code == E8M0_NAN ? NAN : power_of_two((int)code - E8M0_BIAS);
}

static uint32_t e8m0_encode(double x, ConvertMode mode)
{
    double magnitude = fabs(x);

    if (isnan(x))
        return E8M0_NAN;
    if (magnitude < e8m0_decode(0))
        return mode.overflows ? E8M0_NAN : 0;
    if (magnitude > e8m0_decode(E8M0_LARGEST))
        return mode.overflows ? E8M0_NAN : E8M0_LARGEST;

    int exponent = exponent_of(magnitude);
    double mantissa = magnitude * power_of_two(-exponent);
    bool goes_up = mode.rounding == ROUND_NEAREST ? mantissa >= 1.5
                                                  : mode.rounding == ROUND_UP && mantissa > 1;

    return (uint32_t)(exponent + E8M0_BIAS + goes_up);
}

/* The bits of an element of a type no wider than 16. */
static uint32_t code_read(const void *data, size_t n_bits, size_t index)
{
    size_t at_bit = index * n_bits;

    if (n_bits == 16)
        return ((const uint16_t *)data)[index];
    return ((const uint8_t *)data)[at_bit / 8] >> at_bit % 8 & (BIT(n_bits) - 1);
}

static void code_write(void *data, size_t n_bits, size_t index, uint32_t code)
{
    size_t at_bit = index * n_bits;
    uint8_t *byte = (uint8_t *)data + at_bit / 8;
    uint32_t mask = (BIT(n_bits) - 1) << at_bit % 8;

    if (n_bits == 16)
        ((uint16_t *)data)[index] = (uint16_t)code;
    else
        *byte = (uint8_t)((*byte & ~mask) | (code << at_bit % 8 & mask));
}

static bool is_signed(TenonDType dtype)
{
    return tenon_dtype_in(dtype, TENON_SIGNED | TENON_DTYPES(TENON_I4, TENON_I2));
}

static int64_t packed_integer_read(TenonDType dtype, const void *data, size_t index)
{
    size_t n_bits = tenon_dtype_info(dtype).n_bits;
    int64_t sign_bit = is_signed(dtype) ? BIT(n_bits) / 2 : 0;

    return (code_read(data, n_bits, index) ^ sign_bit) - sign_bit;
}

/* @x cut towards zero, as the bits of the int64_t or uint64_t nearest to that. */
static int64_t integer_of(double x)
{
    if (fabs(x) < 0x1p63)
        return (int64_t)x;
    if (x > 0)
        return x < 0x1p64 ? (int64_t)(uint64_t)x : -1;
    return isnan(x) ? 0 : INT64_MIN;
}

#define CASE_READ(tag, T, dtype)                                                                   \
    case dtype:                                                                                    \
        for (size_t i = 0; i < n; i++)                                                             \
            out_values[i] = (__typeof__(*out_values))((const T *)data)[first + i];                 \
        break;

#define CASE_WRITE_AS(T, dtype, expression)                                                        \
    case dtype:                                                                                    \
        for (size_t i = 0; i < n; i++)                                                             \
            ((T *)data)[first + i] = (T)(expression);                                              \
        break;
#define CASE_WRITE(tag, T, dtype) CASE_WRITE_AS(T, dtype, values[i])
#define CASE_WRITE_CUT(tag, T, dtype) CASE_WRITE_AS(T, dtype, integer_of(values[i]))

void convert_to_integers(TenonDType dtype, const void *data, size_t first, size_t n,
                         int64_t *out_values)
{
    switch (dtype) {
        FOR_EACH_INTEGER_TYPE(CASE_READ)
        CASE_READ(bool, uint8_t, TENON_BOOL)
    default:
        for (size_t i = 0; i < n; i++)
            out_values[i] = packed_integer_read(dtype, data, first + i);
    }
}

void convert_from_integers(TenonDType dtype, void *data, size_t first, size_t n,
                           const int64_t *values)
{
    switch (dtype) {
        FOR_EACH_INTEGER_TYPE(CASE_WRITE)
        CASE_WRITE(bool, bool, TENON_BOOL)
    default:
        for (size_t i = 0; i < n; i++)
            code_write(data, tenon_dtype_info(dtype).n_bits, first + i, (uint32_t)values[i]);
    }
}

void convert_to_doubles(TenonDType dtype, const void *data, size_t first, size_t n,
                        double *out_values)
{
    size_t n_bits = tenon_dtype_info(dtype).n_bits;

    switch (dtype) {
        FOR_EACH_NUMBER_TYPE(CASE_READ)
        CASE_READ(bool, uint8_t, TENON_BOOL)
    case TENON_F8E8M0:
        for (size_t i = 0; i < n; i++)
            out_values[i] = e8m0_decode(code_read(data, n_bits, first + i));
        break;
    default:
        for (size_t i = 0; i < n; i++)
            out_values[i] = dtype_is_integral(dtype)
                                ? (double)packed_integer_read(dtype, data, first + i)
                                : float_decode(&formats[dtype], code_read(data, n_bits, first + i));
    }
}

void convert_from_doubles(TenonDType dtype, void *data, size_t first, size_t n,
                          const double *values, ConvertMode mode)
{
    size_t n_bits = tenon_dtype_info(dtype).n_bits;
    bool saturates = n_bits < 16 && !mode.overflows;

    switch (dtype) {
        FOR_EACH_REAL_TYPE(CASE_WRITE)
        FOR_EACH_INTEGER_TYPE(CASE_WRITE_CUT)
        CASE_WRITE(bool, bool, TENON_BOOL)
        CASE_WRITE_AS(uint8_t, TENON_F8E8M0, e8m0_encode(values[i], mode))
    default:
        for (size_t i = 0; i < n; i++)
            code_write(data, n_bits, first + i,
                       dtype_is_integral(dtype)
                           ? (uint32_t)integer_of(values[i])
                           : float_encode(&formats[dtype], values[i], saturates));
    }
}

void convert_elements(TenonDType from, const void *x, TenonDType to, void *y, size_t first,
                      size_t n, ConvertMode mode)
{
    for (size_t at = first; at < first + n; at += CONVERT_CHUNK) {
        size_t n_now = MIN(CONVERT_CHUNK, first + n - at);

        if (dtype_is_integral(from) && dtype_is_integral(to)) {
            int64_t values[CONVERT_CHUNK];

            convert_to_integers(from, x, at, n_now, values);
            convert_from_integers(to, y, at, n_now, values);
        } else {
            double values[CONVERT_CHUNK];

            convert_to_doubles(from, x, at, n_now, values);
            convert_from_doubles(to, y, at, n_now, values, mode);
        }
    }
}

void convert_round(TenonDType dtype, size_t n, double *values)
{
    union {
        double wide[CONVERT_CHUNK];
        float narrow[CONVERT_CHUNK];
    } rounded;

    memset(&rounded, 0, n); /* writing part of a byte reads the rest */
    convert_from_doubles(dtype, &rounded, 0, n, values, (ConvertMode){0});
    convert_to_doubles(dtype, &rounded, 0, n, values);
}

void convert_range(TenonDType dtype, double *out_lowest, double *out_highest)
{
    if (dtype_is_integral(dtype)) {
        double n_values = power_of_two(dtype == TENON_BOOL ? 1 : tenon_dtype_info(dtype).n_bits);

        *out_lowest = is_signed(dtype) ? -n_values / 2 : 0;
        *out_highest = (is_signed(dtype) ? n_values / 2 : n_values) - 1;
    } else if (dtype == TENON_F8E8M0) {
        *out_lowest = e8m0_decode(0);
        *out_highest = e8m0_decode(E8M0_LARGEST);
    } else {
        *out_highest = dtype == TENON_F64   ? DBL_MAX
                       : dtype == TENON_F32 ? FLT_MAX
                                            : float_decode(&formats[dtype], formats[dtype].largest);
        *out_lowest = -*out_highest;
    }
}
