/* Checking the values that cross into and out of a subgraph. */
#include "std_ops/control/subgraph.h"

#include "common/container.h"

TenonStatus require_subgraph(const TenonCall *call, const char *name, size_t first_passed,
                             size_t n_inputs, size_t n_outputs)
{
    const TenonGraph *graph = tenon_attr(call, name)->graph;

    for (size_t i = first_passed; i < call->n_inputs; i++)
        if (!call->inputs[i])
            return tenon_fail(call, TENON_INVALID_GRAPH, "input %zu may not be left out", i);
    if (graph->n_inputs != n_inputs || graph->n_outputs != n_outputs)
        return tenon_fail(call, TENON_INVALID_GRAPH,
                          "%s must have %zu inputs and %zu outputs, but has %zu and %zu", name,
                          n_inputs, n_outputs, graph->n_inputs, graph->n_outputs);
    return TENON_OK;
}

static const TenonValue *unwrapped_type(const TenonValue *type)
{
    return type->kind == TENON_OPTIONAL ? type->item_type : type;
}

TenonStatus require_one_type(const TenonCall *call, size_t output, const TenonValue *a,
                             const TenonValue *b)
{
    if (!types_equal(unwrapped_type(a), unwrapped_type(b)))
        return tenon_fail(call, TENON_TYPE_MISMATCH, "output %zu cannot be both %s and %s", output,
                          tenon_describe(call, a), tenon_describe(call, b));
    return TENON_OK;
}

TenonStatus set_shared_shape(TenonCall *call, size_t output, const TenonValue *a,
                             const TenonValue *b)
{
    int64_t dims[TENON_MAX_RANK];

    if (a->kind != TENON_TENSOR || b->kind != TENON_TENSOR || a->rank < 0 || a->rank != b->rank)
        return TENON_OK;
    for (int axis = 0; axis < a->rank; axis++)
        dims[axis] = a->dims[axis] == b->dims[axis] ? a->dims[axis] : TENON_UNKNOWN;
    return tenon_set_shape(call, output, a->rank, dims);
}

TenonStatus value_adapt(const TenonCall *call, const TenonValue *value, const TenonValue *type,
                        Wrapper *room, const TenonValue **out_value)
{
    if (value->kind == type->kind) {
        *out_value = value;
    } else if (type->kind == TENON_OPTIONAL) {
        room->item = value;
        room->optional = container_type(TENON_OPTIONAL, type->item_type);
        room->optional.n_items = 1;
        room->optional.items = &room->item;
        *out_value = &room->optional;
    } else if (value->n_items == 1) {
        *out_value = value->items[0];
    } else {
        return tenon_fail(call, TENON_INVALID_DATA, "an empty optional cannot stand for %s",
                          tenon_describe(call, type));
    }
    return TENON_OK;
}

TenonStatus set_adapted_output(TenonCall *call, size_t output, const TenonValue *value)
{
    Wrapper room;

    if (!tenon_output(call, output))
        return TENON_OK;
    TENON_TRY(value_adapt(call, value, call->outputs[output], &room, &value));
    return tenon_set_output(call, output, value);
}
