/* What the detection operators share: attribute checks and index outputs. */
#include "openvino_ops/detection/detection.h"

#include <math.h>

TenonStatus detection_require_counts(const TenonCall *call, int64_t least, size_t n_names,
                                     const char *const *names)
{
    for (size_t i = 0; i < n_names; i++) {
        int64_t count = tenon_attr(call, names[i])->i;

        if (count < least || count > INT32_MAX)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "%s is %" PRId64 ", but must be from %" PRId64 " to %d", names[i],
                              count, least, INT32_MAX);
    }
    return TENON_OK;
}

TenonStatus detection_require_positive(const TenonCall *call, const char *name)
{
    const TenonAttr *attr = tenon_attr(call, name);
    bool is_one = attr->kind == TENON_ATTR_FLOAT;

    for (size_t i = 0; i < (is_one ? 1 : attr->n_values); i++) {
        float value = is_one ? attr->f : attr->floats[i];

        if (!(value > 0 && isfinite(value)))
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "%s has the value %g, but must be positive and finite", name, value);
    }
    return TENON_OK;
}

size_t detection_limit(const TenonCall *call, const char *name)
{
    int64_t limit = tenon_attr(call, name)->i;

    return limit < 0 ? SIZE_MAX : (size_t)limit;
}

TenonDType detection_index_dtype(const TenonCall *call, const char *name)
{
    return tenon_attr(call, name)->i == 0 ? TENON_I64 : TENON_I32;
}

void detection_write_index(const TenonCall *call, size_t output, size_t index, size_t value)
{
    const TenonTensor *y = tenon_output(call, output);

    if (y && y->dtype == TENON_I64)
        ((int64_t *)y->data)[index] = (int64_t)value;
    else if (y)
        ((int32_t *)y->data)[index] = (int32_t)value;
}

void detection_clear(const TenonCall *call, size_t output)
{
    const TenonTensor *y = tenon_output(call, output);

    if (y && y->n_elements > 0)
        memset(y->data, 0, tenon_tensor_n_bytes(y));
}
