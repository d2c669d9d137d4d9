/* The transposition kernel of each instruction set, against a naive twin. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "best_isa.h"
#include "std_ops/movement/transpose_kernels.h"

/* Two vectors of the widest set and a little: every tail, after no full vector and after some. */
#define MAX_SIDE 35

/* Signalling NaNs, which arithmetic would change, each with a payload of its own. */
static float *nans_new(size_t n, uint32_t first_payload)
{
    float *values = malloc(n * sizeof *values);

    assert_non_null(values);
    for (size_t i = 0; i < n; i++) {
        uint32_t bits = 0x7f800000 + first_payload + (uint32_t)i;

        memcpy(&values[i], &bits, sizeof bits);
    }
    return values;
}

/* The buffers end with their last element, and the @gap after each row must stay as it is. */
static void check_transpose(TenonIsa isa, size_t n_rows, size_t n_columns, size_t gap)
{
    size_t src_stride = n_columns + gap, dst_stride = n_rows + gap;
    size_t n_dst = n_columns * dst_stride - gap;
    float *src = nans_new(n_rows * src_stride - gap, 1);
    float *actual = nans_new(n_dst, 1 << 16), *expected = nans_new(n_dst, 1 << 16);

    for (size_t row = 0; row < n_rows; row++)
        for (size_t column = 0; column < n_columns; column++)
            memcpy(&expected[column * dst_stride + row], &src[row * src_stride + column],
                   sizeof(float));
    transpose_kernels(isa)->transpose_32(n_rows, n_columns, src, src_stride, actual, dst_stride);
    assert_memory_equal(actual, expected, n_dst * sizeof(float));
    free(src);
    free(actual);
    free(expected);
}

static void transpose_keeps_every_bit_at_every_tail(void **state)
{
    (void)state;
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++) {
        for (size_t n_rows = 1; n_rows <= MAX_SIDE; n_rows++) {
            for (size_t n_columns = 1; n_columns <= MAX_SIDE; n_columns++) {
                check_transpose(isa, n_rows, n_columns, 0);
                check_transpose(isa, n_rows, n_columns, 3);
            }
        }
    }
}

static void check_zip(TenonIsa isa, size_t n_rows, size_t n_columns)
{
    float *rows[MAX_ZIPPED], *unzipped[MAX_ZIPPED], *zipped = nans_new(n_rows * n_columns, 1 << 16);

    for (size_t row = 0; row < n_rows; row++) {
        rows[row] = nans_new(n_columns, 1 + (uint32_t)row * MAX_SIDE);
        unzipped[row] = nans_new(n_columns, 1 << 17);
    }
    transpose_kernels(isa)->zip_32(n_rows, n_columns, (const float *const *)rows, zipped);
    transpose_kernels(isa)->unzip_32(n_rows, n_columns, zipped, unzipped);
    for (size_t row = 0; row < n_rows; row++) {
        for (size_t column = 0; column < n_columns; column++)
            assert_memory_equal(&zipped[column * n_rows + row], &rows[row][column], sizeof(float));
        assert_memory_equal(unzipped[row], rows[row], n_columns * sizeof(float));
        free(rows[row]);
        free(unzipped[row]);
    }
    free(zipped);
}

static void zip_and_unzip_keep_every_bit_at_every_tail(void **state)
{
    (void)state;
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++)
        for (size_t n_rows = 2; n_rows <= MAX_ZIPPED; n_rows++)
            for (size_t n_columns = 1; n_columns <= MAX_SIDE; n_columns++)
                check_zip(isa, n_rows, n_columns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transpose_keeps_every_bit_at_every_tail),
        cmocka_unit_test(zip_and_unzip_keep_every_bit_at_every_tail),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
