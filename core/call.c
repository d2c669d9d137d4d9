/* Calling an operator's stages. */
#include "call.h"

#include "runtime.h"

unsigned node_input_flags(const Node *node, size_t index)
{
    const TenonPort *port = port_at(node->candidate->schema->inputs, index);

    return (port ? port->flags : 0) |
           (index == 0 && node_has_trait(node, TENON_IN_PLACE) ? TENON_PORT_IN_PLACE : 0);
}

unsigned node_output_flags(const Node *node, size_t index)
{
    const TenonPort *port = port_at(node->candidate->schema->outputs, index);

    return port ? port->flags : 0;
}

TenonStatus call_init(Call *call, Node *node, Packs *packs)
{
    const TenonRuntime *runtime = node->store->runtime;
    size_t n_inputs = node->pub.n_inputs, n_outputs = node->pub.n_outputs;

    *call = (Call){.node = node, .packs = packs, .team = &runtime->team};
    call->inputs = g_new0(const TenonValue *, n_inputs);
    call->outputs = g_new0(Value *, n_outputs);
    call->pub = (TenonCall){
        .host = &host_table,
        .struct_size = sizeof(TenonCall),
        .op = node->pub.op,
        .node = &node->pub,
        .n_inputs = n_inputs,
        .inputs = call->inputs,
        .n_outputs = n_outputs,
        .outputs = (const TenonValue *const *)call->outputs,
        .isa = runtime->isa,
        .n_workers = runtime->n_threads,
        .state = node->state,
    };
    for (size_t i = 0; i < n_outputs; i++)
        call->outputs[i] = node->outputs[i] ? &node->outputs[i]->type : NULL;
    for (size_t i = 0; i < n_inputs; i++) {
        TenonOperand *input = node->pub.inputs[i];

        call->inputs[i] = input ? input->type : NULL;
        if (input && input->is_constant &&
            !(node_input_flags(node, i) & (TENON_PORT_PACKED | TENON_PORT_SHAPE)))
            TENON_TRY(operand_value(input, &call->inputs[i]));
    }
    return TENON_OK;
}

void call_clear(Call *call)
{
    g_free(call->inputs);
    g_free(call->outputs);
    region_clear(&call->plan_memory);
}

bool call_can_infer(const Call *call, uint32_t traits)
{
    for (size_t i = 0; i < call->pub.n_inputs && !(traits & TENON_PARTIAL_INPUTS); i++) {
        const TenonValue *input = call->inputs[i];

        if (!input || value_has_content(input))
            continue;
        if (input->rank < 0 || (node_input_flags(call->node, i) & TENON_PORT_VALUE))
            return false;
        if (!tenon_shape_is_known(input) && !(traits & TENON_PARTIAL_DIMS))
            return false;
    }
    return true;
}

bool call_can_evaluate(const Call *call)
{
    for (size_t i = 0; i < call->pub.n_inputs; i++) {
        const TenonValue *input = call->inputs[i];

        if (input && !value_has_content(input) && !call->node->inputs[i]->pub.is_constant &&
            !(tenon_shape_is_known(input) && (node_input_flags(call->node, i) & TENON_PORT_SHAPE)))
            return false;
    }
    return node_has_trait(call->node, TENON_PURE) && !node_has_subgraphs(call->node);
}

size_t call_n_output_bytes(const Call *call)
{
    size_t n_bytes = 0;

    for (size_t i = 0; i < call->pub.n_outputs; i++)
        if (call->outputs[i])
            n_bytes = MIN(n_bytes + tenon_tensor_n_bytes(&call->outputs[i]->pub), MAX_BYTES);
    return n_bytes;
}

double call_work(const Call *call)
{
    if (node_has_trait(call->node, TENON_VIEW))
        return 0;

    double work = call->pub.n_flops + (double)call_n_output_bytes(call);

    for (size_t i = 0; i < call->pub.n_inputs; i++) {
        const TenonValue *input = call->inputs[i];

        if (input && !(node_input_flags(call->node, i) & TENON_PORT_SHAPE))
            work += (double)value_n_bytes(input);
    }
    return work;
}

static void begin_stage(Call *call, Stage stage)
{
    call->stage = stage;
    error_clear();
}

static TenonStatus end_stage(Call *call, TenonStatus status)
{
    region_clear(&call->stage_memory);
    if (status == TENON_OK)
        return TENON_OK;
    if (status == TENON_DECLINED && !(call->stage & (STAGE_TYPES | STAGE_EXPAND | STAGE_CREATE)))
        return fail(TENON_PLUGIN_ERROR, "only `infer_types`, `expand` and `create` may decline");
    return error_explain(status);
}

static TenonStatus run_stage(Call *call, Stage stage, TenonCallback callback)
{
    if (!callback)
        return TENON_OK;
    begin_stage(call, stage);
    return end_stage(call, callback(&call->pub));
}

TenonStatus call_infer_types(Call *call)
{
    TENON_TRY(run_stage(call, STAGE_TYPES, call->node->candidate->op.infer_types));
    for (size_t i = 0; i < call->pub.n_outputs; i++)
        if (call->outputs[i] && !type_is_known(&call->outputs[i]->pub))
            return fail(TENON_PLUGIN_ERROR,
                        "neither the signature nor `infer_types` gives the type of output %zu", i);
    return TENON_OK;
}

TenonStatus call_infer(Call *call)
{
    return run_stage(call, STAGE_INFER, call->node->candidate->op.infer);
}

TenonStatus call_expand(Call *call, Graph *patch)
{
    begin_stage(call, STAGE_EXPAND);
    return end_stage(call, call->node->candidate->op.expand(&call->pub, &patch->pub));
}

TenonStatus call_create(Call *call)
{
    TenonStatus status = run_stage(call, STAGE_CREATE, call->node->candidate->op.create);

    call->node->state = call->pub.state;
    return status;
}

void node_destroy_state(Node *node)
{
    if (node->state && node->candidate->op.destroy)
        node->candidate->op.destroy(node->state);
    node->state = NULL;
    region_clear(&node->state_memory);
}

static bool has_nothing_to_write(const Call *call)
{
    for (size_t i = 0; i < call->pub.n_outputs; i++) {
        const TenonValue *output = call->pub.outputs[i];

        if (output && (output->n_elements > 0 || !tenon_shape_is_known(output)))
            return false;
    }
    return true;
}

TenonStatus call_prepare(Call *call)
{
    region_clear(&call->plan_memory);
    call->pub.plan = NULL;
    call->n_scratch_bytes = 0;
    if (has_nothing_to_write(call))
        return TENON_OK;
    return run_stage(call, STAGE_PREPARE, call->node->candidate->op.prepare);
}

static TenonStatus run_view(Call *call)
{
    const TenonValue *input = call->inputs[0];
    Value *output = call->outputs[0];

    if (input->kind != output->pub.kind ||
        (input->kind == TENON_TENSOR &&
         (!tenon_shape_is_known(&output->pub) ||
          tenon_tensor_n_bytes(input) != tenon_tensor_n_bytes(&output->pub))))
        return fail(TENON_PLUGIN_ERROR, "%s cannot be a view of %s",
                    type_describe(&output->pub, NULL), type_describe(input, NULL));
    value_view(output, input);
    return TENON_OK;
}

static TenonStatus finish_outputs(Call *call)
{
    for (size_t i = 0; i < call->pub.n_outputs; i++) {
        Value *output = call->outputs[i];

        if (output && !value_has_content(&output->pub))
            return fail(TENON_PLUGIN_ERROR,
                        "`infer` left the shape of output %zu open, and `run` did not set it", i);
        if (output && output->pub.dtype == TENON_STRING && output->pub.kind == TENON_TENSOR)
            TENON_TRY(value_copy_content(output));
    }
    return TENON_OK;
}

TenonStatus call_run(Call *call)
{
    if (node_has_trait(call->node, TENON_VIEW))
        return run_view(call);

    for (size_t i = 0; i < call->pub.n_outputs; i++) {
        Value *output = call->outputs[i];

        if (output && !output->pub.data && tenon_shape_is_known(&output->pub))
            TENON_TRY(value_allocate(output));
    }
    if (has_nothing_to_write(call))
        return TENON_OK;

    g_autoptr(TenonOwner) own_scratch = NULL;

    if (call->n_scratch_bytes > 0 && !call->pub.scratch) {
        own_scratch = owner_new(call->n_scratch_bytes);
        if (!own_scratch)
            return TENON_OUT_OF_MEMORY;
        call->pub.scratch = own_scratch->bytes;
    }
    begin_stage(call, STAGE_RUN);

    TenonStatus status = call->node->candidate->op.run(&call->pub);

    /* Strings that the outputs point at may lie in the stage's memory or in scratch. */
    status = end_stage(call, status == TENON_OK ? finish_outputs(call) : status);
    if (own_scratch)
        call->pub.scratch = NULL;
    return status;
}
