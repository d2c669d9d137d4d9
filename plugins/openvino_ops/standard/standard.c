/* What the files of this folder share. */
#include "openvino_ops/standard/standard.h"

#include <math.h>

#include "common/convert.h"
#include "common/window.h"

TenonNode *twin_add(const TenonCall *call, TenonGraph *patch, const Twin *twin)
{
    size_t n_inputs = twin->order ? strlen(twin->order) : call->n_inputs;
    TenonNode *node = tenon_graph_add_node(patch, twin->opcode, TENON_NEWEST_OPSET, NULL, 0, NULL,
                                           call->n_outputs, NULL);

    for (size_t i = 0; i < n_inputs; i++) {
        size_t from = twin->order ? (size_t)(twin->order[i] - '0') : i;
        bool is_index = from < 32 && (twin->indices & BIT(from));

        if (tenon_input(call, from))
            tenon_node_set_input(
                node, i, is_index ? input_as_indices(call, patch, from) : call->node->inputs[from]);
    }
    for (size_t i = 0; i < N_ITEMS(twin->attrs) && twin->attrs[i].from; i++)
        tenon_node_set_attr(node, twin->attrs[i].to ? twin->attrs[i].to : twin->attrs[i].from,
                            tenon_attr(call, twin->attrs[i].from));
    for (size_t i = 0; i < N_ITEMS(twin->fixed) && twin->fixed[i].name; i++)
        tenon_node_set_int(node, twin->fixed[i].name, twin->fixed[i].value);
    return node;
}

TenonStatus twin_expand(TenonCall *call, TenonGraph *patch)
{
    return lower_to(call, patch, twin_add(call, patch, call->op->data)->outputs[0]);
}

bool input_is_number(const TenonCall *call, size_t index, double *out_value)
{
    const TenonTensor *x = tenon_input(call, index);

    if (!tenon_input_is_constant(call, index) || x->n_elements != 1)
        return false;
    *out_value = element_read(x->dtype, x->data, 0);
    return true;
}

TenonStatus constant_axis_read(const TenonCall *call, size_t index, int64_t *out_axis)
{
    int rank = call->inputs[0]->rank, axis;

    TENON_TRY(require_constant(call, index, "the axis"));
    TENON_TRY(require_scalar(call, index, "the axis"));
    *out_axis = tensor_int_at(call->inputs[index], 0);
    return axis_resolve(call, *out_axis, rank < 0 ? TENON_MAX_RANK : rank, &axis);
}

TenonStatus list_length_read(const TenonCall *call, size_t index, const char *what, int *out_length)
{
    const TenonTensor *list = call->inputs[index];

    if (!tenon_shape_is_known(list) || list->n_elements > TENON_MAX_RANK)
        return tenon_fail(call, TENON_UNSUPPORTED_OPERATOR,
                          "%s (input %zu) is %s, but needs a length of at most %d that is known on "
                          "load",
                          what, index, tenon_describe(call, list), TENON_MAX_RANK);
    *out_length = (int)list->n_elements;
    return TENON_OK;
}

int64_t window_entry(const TenonNode *node, const char *name, size_t axis, int64_t fallback)
{
    int64_t entry = attr_int_or(tenon_node_attr(node, name), axis, fallback);

    return MIN(MAX(entry, -1), WINDOW_MAX_EXTENT + 1LL);
}

TenonOperand *largest_first(TenonGraph *patch, TenonOperand *x, TenonOperand *k)
{
    return tenon_graph_add_node(patch, "TopK", TENON_NEWEST_OPSET, NULL, LIST(TenonOperand *, x, k),
                                2, NULL)
        ->outputs[1];
}

TenonOperand *transposed(const TenonCall *call, TenonGraph *patch, TenonOperand *x, Perm perm)
{
    const TenonNode *source = x->producer;
    Perm first;

    if (x->n_users == 1 && perm_of_node(source, &first) && first.rank == perm.rank &&
        source->graph == call->node->graph) {
        x = source->inputs[0];
        perm = perm_compose(first, perm);
    }
    return lower_transpose(patch, x, (size_t)perm.rank, perm.at);
}

TenonOperand *matrices_transposed(const TenonCall *call, TenonGraph *patch, TenonOperand *x,
                                  int rank)
{
    Perm perm = {rank};

    if (rank < 0) {
        x = APPLY(patch, "Einsum", x);
        tenon_node_set_string(x->producer, "equation", "...ij->...ji");
        return x;
    }
    for (int axis = 0; axis < rank; axis++)
        perm.at[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return rank < 2 ? x : transposed(call, patch, x, perm);
}
