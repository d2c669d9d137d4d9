/* Holding one value against another. */
#include "conform/compare.h"

#include <math.h>

#include "elements.h"

const char *value_describe(const Cli *cli, const TenonValue *value)
{
    g_autoptr(TenonGraph) no_symbols = tenon_graph_new(cli->runtime);

    return tenon_graph_describe(no_symbols, value);
}

static TenonStatus compare_strings(const Cli *cli, const TenonTensor *actual,
                                   const TenonTensor *expected)
{
    for (size_t i = 0; i < actual->n_elements; i++) {
        TenonString got = ((const TenonString *)actual->data)[i];
        TenonString want = ((const TenonString *)expected->data)[i];

        if (got.n_bytes != want.n_bytes || memcmp(got.bytes, want.bytes, got.n_bytes) != 0)
            return tenon_fail(cli->runtime, TENON_INVALID_DATA, "element %zu is \"%s\", not \"%s\"",
                              i, got.bytes, want.bytes);
    }
    return TENON_OK;
}

static double largest_magnitude(const TenonTensor *tensor)
{
    double largest = 1;

    for (size_t i = 0; i < tensor_n_numbers(tensor); i++) {
        double magnitude = fabs((double)tensor_number_at(tensor, i));

        largest = isfinite(magnitude) ? MAX(largest, magnitude) : largest;
    }
    return largest;
}

Tolerance tolerance_for(Tolerance tolerance, const TenonTensor *expected)
{
    if (!dtype_is_float(expected->dtype))
        return (Tolerance){0};
    /* One step of a bfloat16 is already more than the usual tolerance. */
    if (expected->dtype == TENON_BF16 && tolerance.relative > 0)
        tolerance.relative = MAX(tolerance.relative, 0x1p-6);
    if (tolerance.is_scaled)
        tolerance.absolute *= largest_magnitude(expected);
    return tolerance;
}

bool numbers_agree(long double got, long double want, Tolerance tolerance)
{
    return got == want || (isnan(got) && isnan(want)) ||
           (isfinite(want) &&
            fabsl(got - want) <= tolerance.absolute + tolerance.relative * fabsl(want));
}

static TenonStatus compare_numbers(const Cli *cli, const TenonTensor *actual,
                                   const TenonTensor *expected, Tolerance tolerance)
{
    bool is_float = dtype_is_float(actual->dtype);

    tolerance = tolerance_for(tolerance, expected);
    for (size_t i = 0; i < tensor_n_numbers(actual); i++) {
        long double got = tensor_number_at(actual, i), want = tensor_number_at(expected, i);

        if (numbers_agree(got, want, tolerance))
            continue;
        return tenon_fail(cli->runtime, TENON_INVALID_DATA, "element %zu is %.*Lg, not %.*Lg", i,
                          is_float ? 9 : 20, got, is_float ? 9 : 20, want);
    }
    return TENON_OK;
}

TenonStatus values_compare(const Cli *cli, const TenonValue *actual, const TenonValue *expected,
                           Tolerance tolerance)
{
    if (actual->kind != expected->kind || actual->dtype != expected->dtype ||
        actual->rank != expected->rank ||
        memcmp(actual->dims, expected->dims, (size_t)MAX(actual->rank, 0) * sizeof(int64_t)) != 0)
        return tenon_fail(cli->runtime, TENON_INVALID_DATA, "it is %s, not %s",
                          value_describe(cli, actual), value_describe(cli, expected));
    if (actual->n_items != expected->n_items)
        return tenon_fail(cli->runtime, TENON_INVALID_DATA, "it has %zu items, not %zu",
                          actual->n_items, expected->n_items);
    for (size_t i = 0; i < actual->n_items; i++)
        TENON_TRY(values_compare(cli, actual->items[i], expected->items[i], tolerance));

    if (actual->n_elements == 0 ||
        memcmp(actual->data, expected->data, tenon_tensor_n_bytes(actual)) == 0)
        return TENON_OK;
    return actual->dtype == TENON_STRING ? compare_strings(cli, actual, expected)
                                         : compare_numbers(cli, actual, expected, tolerance);
}
