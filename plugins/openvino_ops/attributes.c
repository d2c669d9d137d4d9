/* The attributes that many layers share: element types, broadcasting and windows. */
#include "openvino_ops/attributes.h"

#include "common/lower.h"
#include "common/rules.h"
#include "common/shape.h"
#include "common/window.h"

TenonStatus element_type_set(TenonCall *call, size_t output, const char *attr)
{
    const char *name = tenon_attr(call, attr)->s;
    TenonDType dtype = element_type_find(name);

    if (dtype == TENON_NO_DTYPE)
        return tenon_fail(call, TENON_UNSUPPORTED_TYPE, "%s is '%.100s', which Tenon does not have",
                          attr, name);
    return tenon_set_dtype(call, output, dtype);
}

/* PaddlePaddle's rule: the first axis of input @index lies on the stated axis of the target. */
static TenonStatus align_at_axis(const TenonCall *call, TenonGraph *patch, size_t index,
                                 const TenonTensor *target, TenonOperand **out_aligned)
{
    const TenonTensor *x = call->inputs[index];
    int64_t axis = tenon_attr(call, "auto_broadcast.auto_broadcast_axis")->i;
    int64_t last_axes[TENON_MAX_RANK];

    if (axis == -1)
        return TENON_OK;
    if (x->rank < 0 || target->rank < 0)
        return tenon_fail(call, TENON_UNSUPPORTED_OPERATOR,
                          "auto_broadcast pdpd needs the ranks of its inputs");
    if (axis < 0 || axis > target->rank)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "auto_broadcast_axis %" PRId64 " is out of range for %s", axis,
                          tenon_describe(call, target));

    /* Axes of size 1 may stick out at the end. */
    int n_missing = target->rank - (int)axis - x->rank, n_axes = MAX(n_missing, -n_missing);

    for (int i = 0; i < n_axes; i++)
        last_axes[i] = -1 - i;
    if (n_axes > 0)
        *out_aligned = APPLY(patch, n_missing > 0 ? "Unsqueeze" : "Squeeze", *out_aligned,
                             lower_ints(patch, (size_t)n_axes, last_axes));
    return TENON_OK;
}

TenonStatus auto_broadcast_align(const TenonCall *call, TenonGraph *patch, size_t index,
                                 size_t target, TenonOperand **out_aligned)
{
    enum { NUMPY, PDPD };
    const TenonTensor *other = call->inputs[target];
    int64_t rule = tenon_attr(call, "auto_broadcast")->i;

    *out_aligned = call->node->inputs[index];
    if (rule == PDPD)
        return align_at_axis(call, patch, index, other, out_aligned);
    if (rule == NUMPY || other->rank < 0)
        return TENON_OK;
    return require_shape(call, index, "without auto_broadcast, the operand", (size_t)other->rank,
                         other->dims);
}

/* Appends the @n_axes values of attribute @name, zeros by default, to @pads. */
static TenonStatus pads_append(const TenonCall *call, const char *name, size_t n_axes,
                               IntList *pads)
{
    const TenonAttr *listed = tenon_attr(call, name);
    size_t n_listed = node_has_string(call->node, "auto_pad", "valid") ? 0 : listed->n_values;

    if (n_listed != 0 && n_listed != n_axes)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "%s has %zu values, but needs %zu", name,
                          n_listed, n_axes);
    for (size_t i = 0; i < n_axes; i++)
        pads->at[pads->n++] = n_listed ? listed->ints[i] : 0;
    return TENON_OK;
}

static TenonStatus pads_copy(const TenonCall *call, TenonNode *node)
{
    const TenonAttr *strides = tenon_attr(call, "strides");
    size_t n_axes = MAX(strides->n_values, tenon_attr(call, "kernel")->n_values);
    IntList pads = {0};

    if (n_axes == 0)
        n_axes =
            MAX(tenon_attr(call, "pads_begin")->n_values, tenon_attr(call, "pads_end")->n_values);
    if (n_axes > WINDOW_MAX_AXES)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "a window cannot have %zu axes", n_axes);
    TENON_TRY(pads_append(call, "pads_begin", n_axes, &pads));
    TENON_TRY(pads_append(call, "pads_end", n_axes, &pads));

    /* Unlike ceil_mode, `ceil` keeps a last window that starts in the padding. */
    for (size_t i = 0;
         node_has_string(call->node, "rounding_type", "ceil") && i < strides->n_values; i++) {
        int64_t *end = &pads.at[n_axes + i];

        if (*end >= 0 && *end <= WINDOW_MAX_EXTENT && strides->ints[i] > 0 &&
            strides->ints[i] <= WINDOW_MAX_EXTENT)
            *end += strides->ints[i] - 1;
    }
    if (node_has_string(call->node, "rounding_type", "ceil_torch"))
        tenon_node_set_int(node, "ceil_mode", 1);
    if (pads.n > 0)
        tenon_node_set_ints(node, "pads", (size_t)pads.n, pads.at);
    return TENON_OK;
}

TenonStatus window_attrs_copy(const TenonCall *call, TenonNode *node)
{
    tenon_node_set_attr(node, "kernel_shape", tenon_attr(call, "kernel"));
    tenon_node_set_attr(node, "strides", tenon_attr(call, "strides"));
    tenon_node_set_attr(node, "dilations", tenon_attr(call, "dilations"));
    if (node_has_string(call->node, "auto_pad", "same_lower"))
        tenon_node_set_string(node, "auto_pad", "SAME_LOWER");
    else if (node_has_string(call->node, "auto_pad", "same_upper") ||
             node_has_string(call->node, "auto_pad", "auto"))
        tenon_node_set_string(node, "auto_pad", "SAME_UPPER");
    else
        return pads_copy(call, node);
    return TENON_OK;
}
