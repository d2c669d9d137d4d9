/* Making optionals and looking into them. Any other value counts as an optional that holds it. */
#include "common/container.h"
#include "common/lower.h"
#include "std_ops/sequence/sequence.h"

static TenonStatus optional_infer_types(TenonCall *call)
{
    const TenonValue *item = tenon_input(call, 0), *declared = tenon_attr(call, "type")->value;

    if (!item && !declared)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "without an input, the attribute type is required");
    return set_container_type(call, 0, TENON_OPTIONAL, item ? item : declared);
}

static TenonStatus optional_run(TenonCall *call)
{
    return set_items(call, 0, tenon_input(call, 0) != NULL, call->inputs);
}

static TenonStatus has_element_run(TenonCall *call)
{
    const TenonValue *x = tenon_input(call, 0);

    *(bool *)call->outputs[0]->data = x && (x->kind != TENON_OPTIONAL || x->n_items > 0);
    return TENON_OK;
}

static TenonStatus get_element_infer_types(TenonCall *call)
{
    TenonValue type = type_of(call->inputs[0]);

    return type.kind == TENON_OPTIONAL ? infer_item_of_input(call) : tenon_set_type(call, 0, &type);
}

static TenonStatus get_element_expand(TenonCall *call, TenonGraph *patch)
{
    if (call->inputs[0]->kind == TENON_OPTIONAL)
        return TENON_DECLINED;
    return lower_to(call, patch, call->node->inputs[0]);
}

static TenonStatus get_element_run(TenonCall *call)
{
    const TenonValue *optional = call->inputs[0];

    if (optional->n_items == 0)
        return tenon_fail(call, TENON_INVALID_DATA, "the %s is empty",
                          tenon_describe(call, optional));
    return tenon_set_output(call, 0, optional->items[0]);
}

static const TenonOp optional_op = {
    TENON_OP_INIT,
    .name = "Optional",
    .since = 15,
    .signature = "input?: tensor|sequence|map -> output: optional",
    .attributes = "type?: type",
    .traits = TENON_PURE,
    .infer_types = optional_infer_types,
    .run = optional_run,
};

static const TenonOp has_element_op = {
    TENON_OP_INIT,
    .name = "OptionalHasElement",
    .since = 15,
    .signature = "input?: any -> output: bool",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = infer_scalar,
    .run = has_element_run,
};

static const TenonOp get_element_op = {
    TENON_OP_INIT,
    .name = "OptionalGetElement",
    .since = 15,
    .signature = "input: any -> output: any",
    .traits = TENON_PURE,
    .infer_types = get_element_infer_types,
    .expand = get_element_expand,
    .run = get_element_run,
};

const TenonOp *const optional_ops[] = {&optional_op, &has_element_op, &get_element_op, NULL};
