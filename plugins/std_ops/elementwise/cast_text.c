/* Cast to and from strings, written and read as in the C locale whatever the host's is. */
#include "std_ops/elementwise/cast_text.h"

#include <ctype.h>
#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/util.h"

/* Room for the longest number, "-1.2345678901234567e-308", and its NUL. */
typedef char NumberText[32];

/* The fewest digits that read back as @value; the narrow floats are written as float32. */
static int float_write(TenonDType dtype, double value, NumberText text)
{
    bool is_double = dtype == TENON_F64;

    if (!isfinite(value))
        return snprintf(text, sizeof(NumberText), "%s",
                        isnan(value) ? "NaN" : (value > 0 ? "INF" : "-INF"));
    for (int n_digits = is_double ? DBL_DIG : FLT_DIG;; n_digits++) {
        int n_bytes = snprintf(text, sizeof(NumberText), "%.*g", n_digits, value);

        if (n_digits >= DBL_DECIMAL_DIG ||
            value == (is_double ? strtod(text, NULL) : strtof(text, NULL)))
            return n_bytes;
    }
}

static int number_write(const TenonTensor *x, size_t index, NumberText text)
{
    int64_t integer;

    if (!dtype_is_integral(x->dtype))
        return float_write(x->dtype, element_read(x->dtype, x->data, index), text);
    convert_to_integers(x->dtype, x->data, index, 1, &integer);
    if (x->dtype == TENON_U64)
        return snprintf(text, sizeof(NumberText), "%" PRIu64, (uint64_t)integer);
    return snprintf(text, sizeof(NumberText), "%" PRId64, integer);
}

static TenonStatus numbers_write(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    TenonString *y = call->outputs[0]->data;
    NumberText *texts = tenon_alloc(call, x->n_elements, sizeof *texts);

    if (!texts)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < x->n_elements; i++)
        y[i] = (TenonString){texts[i], (size_t)number_write(x, i, texts[i])};
    return TENON_OK;
}

/* Whether parsing, which stopped at @end, read something and left only white space. */
static bool was_read(TenonString text, const char *end)
{
    const char *rest = end;

    while (isspace((unsigned char)*rest))
        rest++;
    return end != text.bytes && rest == text.bytes + text.n_bytes;
}

static bool number_read(TenonString text, const TenonTensor *y, size_t index, ConvertMode mode)
{
    char *end;

    if (text.n_bytes == 0)
        return false;
    /* A double would lose the last digits of a long integer. */
    if (dtype_is_integral(y->dtype)) {
        int64_t integer = y->dtype == TENON_U64 ? (int64_t)strtoull(text.bytes, &end, 10)
                                                : strtoll(text.bytes, &end, 10);

        convert_from_integers(y->dtype, y->data, index, 1, &integer);
        if (was_read(text, end))
            return true;
    }

    double value = y->dtype == TENON_F32 ? strtof(text.bytes, &end) : strtod(text.bytes, &end);

    convert_from_doubles(y->dtype, y->data, index, 1, &value, mode);
    return was_read(text, end);
}

static TenonStatus numbers_read(TenonCall *call, ConvertMode mode)
{
    const TenonString *x = call->inputs[0]->data;

    for (size_t i = 0; i < call->inputs[0]->n_elements; i++)
        if (!number_read(x[i], call->outputs[0], i, mode))
            return tenon_fail(call, TENON_INVALID_DATA, "element %zu, \"%.*s\", is not a number", i,
                              (int)MIN(x[i].n_bytes, 60), x[i].n_bytes ? x[i].bytes : "");
    return TENON_OK;
}

TenonStatus cast_text(TenonCall *call, ConvertMode mode)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);

    if (!plain)
        return tenon_fail(call, TENON_OUT_OF_MEMORY, "no memory for the C locale");

    locale_t hosts = uselocale(plain);
    TenonStatus status =
        call->inputs[0]->dtype == TENON_STRING ? numbers_read(call, mode) : numbers_write(call);

    uselocale(hosts);
    freelocale(plain);
    return status;
}
