/* Conversion between element types: against the formats' definitions, and its kernels against it.
 */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>
#include <glib.h>

#include "best_isa.h"
#include "common/convert.h"
#include "common/util.h"
#include "std_ops/elementwise/kernels.h"

/* From the formats' specifications. */
static const struct {
    TenonDType dtype;
    uint16_t largest_code;
    double smallest, largest;
} formats[] = {
    {TENON_F16, 0x7bff, 0x1p-24, 65504},  {TENON_BF16, 0x7f7f, 0x1p-133, 0x1.fep127},
    {TENON_F8E4M3FN, 0x7e, 0x1p-9, 448},  {TENON_F8E4M3FNUZ, 0x7f, 0x1p-10, 240},
    {TENON_F8E5M2, 0x7b, 0x1p-16, 57344}, {TENON_F8E5M2FNUZ, 0x7f, 0x1p-17, 57344},
    {TENON_F4E2M1, 0x7, 0.5, 6},
};

static double decode(TenonDType dtype, uint16_t code)
{
    return element_read(dtype, &code, 0);
}

static uint16_t encode(TenonDType dtype, double value, ConvertMode mode)
{
    uint16_t code = 0;

    convert_from_doubles(dtype, &code, 0, 1, &value, mode);
    return code;
}

static void narrow_floats_have_their_specified_range(void **state)
{
    (void)state;
    for (size_t i = 0; i < N_ITEMS(formats); i++) {
        double lowest, highest;

        convert_range(formats[i].dtype, &lowest, &highest);
        assert_true(lowest == -formats[i].largest && highest == formats[i].largest);
        assert_true(decode(formats[i].dtype, 1) == formats[i].smallest);
    }
}

static void narrow_floats_round_to_nearest_and_ties_to_even(void **state)
{
    const ConvertMode mode = {0};

    (void)state;
    for (size_t i = 0; i < N_ITEMS(formats); i++)
        for (uint16_t code = 0; code < formats[i].largest_code; code++) {
            TenonDType dtype = formats[i].dtype;
            double value = decode(dtype, code), tie = (value + decode(dtype, code + 1)) / 2;

            assert_int_equal(encode(dtype, nextafter(tie, 0), mode), code);
            assert_int_equal(encode(dtype, tie, mode), code + code % 2);
            assert_int_equal(encode(dtype, nextafter(tie, INFINITY), mode), code + 1);
            assert_true(decode(dtype, encode(dtype, -value, mode)) == -value);
        }
}

static void float8_e8m0_follows_its_round_mode_and_saturates(void **state)
{
    static const struct {
        double value;
        ConvertMode mode;
        uint16_t code;
    } cases[] = {
        {1, {false, ROUND_UP}, 127},        {1.01, {false, ROUND_UP}, 128},
        {1.99, {false, ROUND_DOWN}, 127},   {1.49, {false, ROUND_NEAREST}, 127},
        {1.5, {false, ROUND_NEAREST}, 128}, {0, {false, ROUND_UP}, 0},
        {INFINITY, {false, ROUND_UP}, 254}, {0, {true, ROUND_NEAREST}, 255},
        {1e39, {true, ROUND_NEAREST}, 255}, {NAN, {false, ROUND_UP}, 255},
    };

    (void)state;
    for (size_t i = 0; i < N_ITEMS(cases); i++)
        assert_int_equal(encode(TENON_F8E8M0, cases[i].value, cases[i].mode), cases[i].code);
}

static void writing_a_packed_element_keeps_its_neighbours(void **state)
{
    uint8_t bytes[] = {0xff, 0x00};

    (void)state;
    element_write(TENON_I2, bytes, 1, -2);
    element_write(TENON_I4, bytes, 3, -3.9);
    assert_memory_equal(bytes, ((uint8_t[]){0xfb, 0xd0}), sizeof bytes);
    assert_true(element_read(TENON_I4, bytes, 3) == -3 && element_read(TENON_U4, bytes, 3) == 13);
}

/* Every pattern of 16 bits comes up, and among those of 32 many lie halfway between two of 16. */
static void *patterns_new(TenonDType dtype, size_t n)
{
    size_t size = tenon_dtype_size(dtype);
    uint8_t *x = g_malloc(n * size);

    for (size_t i = 0; i < n; i++) {
        uint32_t bits = (uint32_t)i * 2654435761U;

        bits &= dtype == TENON_BOOL ? 1 : dtype == TENON_F32 && i % 2 ? ~0xfffU : ~0U;
        memcpy(x + i * size, &bits, size);
    }
    return x;
}

static void check_cast(CastKernel kernel, TenonDType from, TenonDType to, size_t n)
{
    void *x = patterns_new(from, n), *got = patterns_new(to, n), *want = patterns_new(to, n);

    kernel(n, x, got);
    convert_elements(from, x, to, want, 0, n, (ConvertMode){0});
    for (size_t i = 0; i < n; i++) {
        double a = element_read(to, got, i), b = element_read(to, want, i);

        if (isnan(b) ? !isnan(a) : a != b || !signbit(a) != !signbit(b))
            fail_msg("%s %a gives %s %a, not %a", tenon_dtype_name(from), element_read(from, x, i),
                     tenon_dtype_name(to), a, b);
    }
    g_free(x);
    g_free(got);
    g_free(want);
}

static void cast_kernels_match_the_scalar_conversion_at_every_tail(void **state)
{
    (void)state;
    for (TenonIsa isa = 0; isa <= best_isa(); isa++)
        for (TenonDType dtype = 0; dtype < N_DTYPES; dtype++)
            for (size_t length = 0; length <= 48; length++) {
                const CastKernels *kernels = cast_kernels(isa);
                size_t n = length ? length : BIT(17);

                if (kernels->to_f32[dtype])
                    check_cast(kernels->to_f32[dtype], dtype, TENON_F32, n);
                if (kernels->from_f32[dtype])
                    check_cast(kernels->from_f32[dtype], TENON_F32, dtype, n);
            }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(narrow_floats_have_their_specified_range),
        cmocka_unit_test(narrow_floats_round_to_nearest_and_ties_to_even),
        cmocka_unit_test(float8_e8m0_follows_its_round_mode_and_saturates),
        cmocka_unit_test(writing_a_packed_element_keeps_its_neighbours),
        cmocka_unit_test(cast_kernels_match_the_scalar_conversion_at_every_tail),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
