/* How far one value is from another, for `tenon compare`. */
#include "difference.h"

#include <math.h>

#include "elements.h"

static bool are_alike_numbers(const TenonValue *a, const TenonValue *b)
{
    return a->kind == TENON_TENSOR && b->kind == TENON_TENSOR && a->dtype != TENON_STRING &&
           b->dtype != TENON_STRING && a->rank == b->rank &&
           memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0 &&
           tensor_n_numbers(a) == tensor_n_numbers(b);
}

/* JSON has no infinity. */
static json_t *json_finite(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

static json_t *measure_numbers(const TenonTensor *actual, const TenonTensor *expected,
                               Tolerance tolerance)
{
    double max_error = 0, error_squares = 0, squares = 0;
    size_t n_off = 0, first_off = 0;
    bool is_identical = actual->dtype == expected->dtype &&
                        memcmp(actual->data, expected->data, tenon_tensor_n_bytes(actual)) == 0;
    size_t n_numbers = is_identical ? 0 : tensor_n_numbers(actual);

    if (!is_identical)
        tolerance = tolerance_for(tolerance, expected);
    for (size_t i = 0; i < n_numbers; i++) {
        long double got = tensor_number_at(actual, i), want = tensor_number_at(expected, i);
        double error = got == want || (isnan(got) && isnan(want)) ? 0 : (double)fabsl(got - want);

        max_error = isnan(error) ? INFINITY : MAX(max_error, error);
        error_squares += error * error;
        squares += isfinite(want) ? (double)(want * want) : 0;
        if (!numbers_agree(got, want, tolerance) && n_off++ == 0)
            first_off = i;
    }

    json_t *report = json_pack("{sb so so sI}", "agrees", n_off == 0, "max_error",
                               json_finite(max_error), "relative_error",
                               json_finite(error_squares == 0 ? 0 : sqrt(error_squares / squares)),
                               "n_off", (json_int_t)n_off);

    if (n_off > 0)
        json_object_set_new(report, "why",
                            json_sprintf("%zu of %zu are off; element %zu is %.9Lg, not %.9Lg",
                                         n_off, tensor_n_numbers(actual), first_off,
                                         tensor_number_at(actual, first_off),
                                         tensor_number_at(expected, first_off)));
    return report;
}

json_t *difference_measure(const Cli *cli, const TenonValue *actual, const TenonValue *expected,
                           Tolerance tolerance)
{
    if (are_alike_numbers(actual, expected))
        return measure_numbers(actual, expected, tolerance);
    if (values_compare(cli, actual, expected, tolerance) == TENON_OK)
        return json_pack("{sb}", "agrees", true);
    return json_pack("{sb so}", "agrees", false, "why", json_text(tenon_error_message()));
}
