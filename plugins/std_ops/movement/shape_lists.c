/* Tracing the entries of a list back to constants and dims. */
#include "std_ops/movement/shape_lists.h"

#include "common/lower.h"
#include "common/rules.h"

/* Exporters' chains are far shorter. */
enum { MAX_HOPS = 32 };

/* Element @at of a list, or dim @at of a tensor. */
typedef struct {
    TenonOperand *operand;
    int64_t at;
} Entry;

static int64_t length_of(const TenonOperand *list)
{
    const TenonTensor *type = list->type;

    return type->dtype == TENON_I64 && tenon_shape_is_known(type) && type->rank <= 1
               ? (int64_t)type->n_elements
               : TENON_UNKNOWN;
}

static bool constant_read(TenonOperand *list, int64_t at, int64_t *out_value)
{
    const TenonTensor *value;

    if (!list || !list->is_constant || (size_t)at >= list->type->n_elements ||
        tenon_operand_value(list, &value) != TENON_OK)
        return false;
    *out_value = tensor_int_at(value, (size_t)at);
    return true;
}

static Entry entry_before_concat(const TenonNode *node, int64_t at)
{
    for (size_t i = 0; i < node->n_inputs && length_of(node->inputs[i]) >= 0; i++) {
        if (at < length_of(node->inputs[i]))
            return (Entry){node->inputs[i], at};
        at -= length_of(node->inputs[i]);
    }
    return (Entry){0};
}

/* Where the element comes from, if @node merely moves it; else no operand. */
static Entry entry_before(const TenonNode *node, int64_t at)
{
    TenonOperand *list = tenon_node_input(node, 0), *steps = tenon_node_input(node, 4);
    int64_t length = list ? length_of(list) : TENON_UNKNOWN, index, step = 1;

    if (length < 0)
        return (Entry){0};
    if (tenon_node_is(node, "Concat"))
        return entry_before_concat(node, at);
    if (tenon_node_is(node, "Gather") && constant_read(node->inputs[1], at, &index))
        return (Entry){list, index < 0 ? index + length : index};
    if (tenon_node_is(node, "Slice") && constant_read(tenon_node_input(node, 1), 0, &index) &&
        (!steps || constant_read(steps, 0, &step)) && step == 1 && index < length)
        return (Entry){list, at + (index < 0 ? MAX(index + length, 0) : index)};
    if (node_is_among(node, "Cast|Unsqueeze|Squeeze|Reshape"))
        return (Entry){list, at};
    return (Entry){0};
}

/* Traces an element of a list. If it is an open dim, @out_dim has an operand; if it is a number,
 * that is in @out_value; else the result is false. */
static bool entry_trace(Entry entry, int64_t *out_value, Entry *out_dim)
{
    *out_dim = (Entry){0};
    for (int hop = 0; hop < MAX_HOPS && entry.operand; hop++) {
        const TenonNode *node = entry.operand->producer;

        if (entry.at < 0 || entry.at >= length_of(entry.operand))
            return false;
        if (!node)
            return constant_read(entry.operand, entry.at, out_value);
        if (tenon_node_is(node, "Shape") && node->inputs[0]->type->rank >= 0) {
            const TenonTensor *x = node->inputs[0]->type;
            int64_t start = tenon_node_attr(node, "start")->i;
            int64_t axis = entry.at + (start < 0 ? MAX(start + x->rank, 0) : start);

            *out_value = x->dims[axis];
            *out_dim = (Entry){*out_value < 0 ? node->inputs[0] : NULL, axis};
            return true;
        }
        entry = entry_before(node, entry.at);
    }
    return false;
}

/* The dim that @dim is a copy of, by way of Transposes and Reshapes. */
static Entry dim_origin(Entry dim)
{
    for (int hop = 0; hop < MAX_HOPS; hop++) {
        const TenonNode *node = dim.operand->producer;
        int64_t listed = -1;

        if (tenon_node_is(node, "Transpose") && node->inputs[0]->type->rank >= 0 &&
            (size_t)dim.at < tenon_node_attr(node, "perm")->n_values)
            dim.at = tenon_node_attr(node, "perm")->ints[dim.at];
        else if (!tenon_node_is(node, "Reshape") || tenon_node_attr(node, "allowzero")->i != 0 ||
                 !constant_read(tenon_node_input(node, 1), dim.at, &listed) || listed != 0)
            break;
        dim.operand = node->inputs[0];
    }
    return dim;
}

static bool dims_are_one(Entry a, Entry b)
{
    a = dim_origin(a);
    b = dim_origin(b);
    return a.operand == b.operand && a.at == b.at;
}

TenonStatus expand_known_dims(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *y = call->node->outputs[0];
    int64_t values[TENON_MAX_RANK], length = length_of(y);
    Entry dim;

    if (length <= 0 || length > TENON_MAX_RANK || tenon_input_is_constant(call, 0))
        return TENON_DECLINED;
    for (int64_t at = 0; at < length; at++)
        if (!entry_trace((Entry){y, at}, &values[at], &dim) || dim.operand)
            return TENON_DECLINED;

    TenonTensor known = {TENON_VALUE_INIT, .dtype = TENON_I64, .rank = y->type->rank,
                         .dims = y->type->dims, .data = values};

    return lower_to(call, patch, tenon_graph_add_constant(patch, NULL, &known));
}

TenonStatus expand_fixed_reshape(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0], *shape = tenon_node_input(call->node, 1);
    int64_t values[TENON_MAX_RANK], length = shape ? length_of(shape) : 0;
    Entry dim;

    if (length <= 0 || length > TENON_MAX_RANK || shape->is_constant)
        return TENON_DECLINED;
    for (int64_t at = 0; at < length; at++) {
        if (!entry_trace((Entry){shape, at}, &values[at], &dim) || values[at] == 0)
            return TENON_DECLINED;
        if (dim.operand && (at >= x->type->rank || !dims_are_one(dim, (Entry){x, at})))
            return TENON_DECLINED;
        values[at] = dim.operand ? 0 : values[at];
    }
    return lower_to(call, patch,
                    APPLY(patch, "Reshape", x, lower_ints(patch, (size_t)length, values)));
}
