/* Lists of any element type, read from attributes and checked in one way. */
#include "ml_ops/list.h"

List list_of_attr(const TenonCall *call, const char *name)
{
    const TenonAttr *attr = tenon_attr(call, name);

    switch (attr->kind) {
    case TENON_ATTR_TENSOR:
        return list_of_tensor(name, attr->value);
    case TENON_ATTR_FLOATS:
        return (List){name, TENON_F32, attr->n_values, attr->floats};
    case TENON_ATTR_STRINGS:
        return (List){name, TENON_STRING, attr->n_values, attr->strings};
    default:
        return (List){name, TENON_I64, attr->n_values, attr->ints};
    }
}

TenonStatus list_choose(const TenonCall *call, size_t n_names, const char *const *names,
                        List *out_list)
{
    *out_list = list_of_attr(call, names[0]);
    for (size_t i = 1; i < n_names; i++) {
        List other = list_of_attr(call, names[i]);

        if (other.n > 0 && out_list->n > 0)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "give %s or %s, but not both",
                              out_list->name, other.name);
        if (other.n > 0)
            *out_list = other;
    }
    return TENON_OK;
}

TenonStatus list_require_length(const TenonCall *call, List list, size_t n)
{
    if (list.n != n)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "%s has %zu values, but must have %zu",
                          list.name, list.n, n);
    return TENON_OK;
}

TenonStatus list_allow_length(const TenonCall *call, List list, size_t n)
{
    return list.n == 0 ? TENON_OK : list_require_length(call, list, n);
}

TenonStatus list_require_some(const TenonCall *call, List list)
{
    if (list.n == 0)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "%s, or its form for another type, must have at least one value",
                          list.name);
    return TENON_OK;
}

TenonStatus list_require_numbers(const TenonCall *call, List list)
{
    if (!tenon_dtype_in(list.dtype, TENON_NUMBERS))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "%s must hold numbers, but holds %s",
                          list.name, tenon_dtype_name(list.dtype));
    return TENON_OK;
}

TenonStatus list_row_length(const TenonCall *call, List list, int64_t n_rows, size_t *out_length)
{
    if (n_rows < 1 || list.n == 0 || list.n % (size_t)n_rows != 0)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "the %zu values of %s do not make %" PRId64 " equal rows", list.n,
                          list.name, n_rows);
    *out_length = list.n / (size_t)n_rows;
    return TENON_OK;
}

TenonStatus list_index_at(const TenonCall *call, List list, size_t index, size_t limit,
                          size_t *out_value)
{
    int64_t value = list_int_at(list, index);

    if (value < 0 || (size_t)value >= limit)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "%s[%zu] is %" PRId64 ", outside the range [0, %zu)", list.name, index,
                          value, limit);
    *out_value = (size_t)value;
    return TENON_OK;
}
