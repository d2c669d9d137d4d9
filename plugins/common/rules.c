/* What rewrite rules share: reading the graph round a node, and replacing it. */
#include "common/rules.h"

#include <math.h>

#include "common/convert.h"
#include "common/lower.h"
#include "common/words.h"

bool node_is_among(const TenonNode *node, const char *opcodes)
{
    return node && word_position(opcodes, node->opcode) >= 0 && tenon_node_is(node, node->opcode);
}

bool node_has_string(const TenonNode *node, const char *name, const char *value)
{
    const TenonAttr *attr = tenon_node_attr(node, name);

    return attr->s && strcmp(attr->s, value) == 0;
}

bool node_has_only(const TenonNode *node, const char *name, int64_t value)
{
    const TenonAttr *attr = tenon_node_attr(node, name);

    for (size_t i = 0; i < attr->n_values; i++)
        if (attr->ints[i] != value)
            return false;
    return true;
}

bool node_output_is_read(const TenonNode *node, size_t index)
{
    return index < node->n_outputs && node->outputs[index] && node->outputs[index]->n_users > 0;
}

const TenonNode *node_source(const TenonNode *node, size_t index)
{
    const TenonOperand *input = tenon_node_input(node, index);

    return input && input->producer && input->producer->graph == node->graph ? input->producer
                                                                             : NULL;
}

bool comes_from_channels_last(const TenonNode *node, size_t index, Perm *out_perm)
{
    return perm_of_input(node, index, out_perm) &&
           perm_equal(*out_perm, perm_to_channels_first(out_perm->rank));
}

TenonStatus node_axes_read(const TenonNode *node, size_t index, IntList *out_axes)
{
    TenonOperand *input = tenon_node_input(node, index);
    const TenonAttr *listed = tenon_node_attr(node, "axes");
    const TenonTensor *tensor = NULL;

    if (input && !input->is_constant)
        return TENON_DECLINED;
    if (input)
        TENON_TRY(tenon_operand_value(input, &tensor));

    size_t n = tensor ? tensor->n_elements : listed->n_values;

    if (n > TENON_MAX_RANK)
        return TENON_DECLINED;
    *out_axes = (IntList){.n = (int)n, .is_given = tensor || listed->kind};
    for (size_t i = 0; i < n; i++)
        out_axes->at[i] = tensor ? tensor_int_at(tensor, i) : listed->ints[i];
    return TENON_OK;
}

bool operand_is_f32(const TenonOperand *x)
{
    return x && x->type->kind == TENON_TENSOR && x->type->dtype == TENON_F32;
}

bool operand_is_single(const TenonOperand *x)
{
    return x && tenon_shape_is_known(x->type) && x->type->n_elements == 1;
}

double operand_number(TenonOperand *x)
{
    const TenonTensor *value;

    if (!operand_is_single(x) || !x->is_constant ||
        !tenon_dtype_in(x->type->dtype, CONVERTIBLE_DTYPES) ||
        tenon_operand_value(x, &value) != TENON_OK)
        return NAN;
    return element_read(value->dtype, value->data, 0);
}

TenonNode *node_absorb(const TenonNode *source, const TenonNode *node, TenonGraph *patch)
{
    TenonNode *copy = tenon_graph_copy_node(patch, source);

    tenon_graph_replace(patch, node->outputs[0], copy->outputs[0]);
    return copy;
}

TenonNode *node_replace_channels_last(const TenonNode *node, TenonGraph *patch, const char *opcode,
                                      const TenonNode *like, TenonOperand *x, int rank)
{
    TenonOperand *y = APPLY(patch, opcode, perm_apply(patch, x, perm_to_channels_last(rank)));

    node_copy_attrs(y->producer, like);
    tenon_graph_replace(patch, node->outputs[0],
                        perm_apply(patch, y, perm_to_channels_first(rank)));
    return y->producer;
}
