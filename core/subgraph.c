/* Graph attributes as an operator uses them: inferred, run, or applied as a span. */
#include "compiler.h"
#include "session.h"

static TenonStatus check_holder(const Call *call, const TenonGraph *graph)
{
    if (graph && GRAPH(graph)->holder == call->node)
        return TENON_OK;
    return fail(TENON_PLUGIN_ERROR, "a subgraph is not one of the node's attributes");
}

/* Finds the subgraph's frame, and gives it @inputs and the outer values that it captures. */
static TenonStatus enter(const Call *call, const Graph *graph, const TenonValue *const *inputs,
                         Frame **out_frame)
{
    Frame *frame = *out_frame = frame_for(call->frame->session, graph->program);

    for (guint i = 0; i < graph->inputs->len; i++) {
        TENON_TRY(check_input(graph->inputs->pdata[i], inputs[i]));
        frame->given[i] = inputs[i];
    }
    for (guint i = 0; i < graph->captures->len; i++)
        frame->given[graph->inputs->len + i] =
            &call->plan->slots[graph->program->capture_sources[i]].value.pub;
    return TENON_OK;
}

static TenonStatus settle(Compiler *compiler, Graph *graph, const TenonValue *const *inputs)
{
    TENON_TRY(settle_subgraph(compiler, graph, inputs));
    for (size_t i = 0; i < graph->pub.n_outputs; i++) {
        if (type_is_known(graph->pub.outputs[i]->type))
            continue;
        compiler->n_unserved++;
        return fail(TENON_UNSUPPORTED_OPERATOR, "a subgraph's output has no type");
    }
    return TENON_OK;
}

TenonStatus call_subgraph_infer(TenonCall *pub, const TenonGraph *graph,
                                const TenonValue *const *inputs, const TenonValue **out_types)
{
    Call *call = CALL(pub);
    const Plan *plan = NULL;
    Frame *frame;

    TENON_TRY(check_holder(call, graph));
    if (call->stage == STAGE_TYPES)
        TENON_TRY(settle(call->compiler, GRAPH(graph), inputs));
    if (call->frame) {
        TENON_TRY(enter(call, GRAPH(graph), inputs, &frame));
        TENON_TRY(frame_plan(frame));
        plan = frame->plans[0];
    }
    for (size_t i = 0; out_types && i < graph->n_outputs; i++) {
        const TenonValue *planned = plan ? plan_output(plan, i) : NULL;

        out_types[i] = planned ? planned : graph->outputs[i]->type;
    }
    return TENON_OK;
}

TenonStatus call_subgraph_run(TenonCall *pub, const TenonGraph *graph,
                              const TenonValue *const *inputs, const TenonValue **out_values)
{
    Frame *frame;

    TENON_TRY(call_require_stage(CALL(pub), STAGE_RUN, "tenon_subgraph_run"));
    TENON_TRY(check_holder(CALL(pub), graph));
    TENON_TRY(enter(CALL(pub), GRAPH(graph), inputs, &frame));
    TENON_TRY(frame_plan(frame));
    TENON_TRY(frame_run(frame));
    for (size_t i = 0; i < graph->n_outputs; i++)
        out_values[i] = &frame->outputs[i].pub;
    return TENON_OK;
}

static void span_chain(const void *state, size_t n, const float *x, float *y)
{
    const Graph *graph = state;

    if (graph->nodes->len == 0)
        memmove(y, x, n * sizeof *y);
    FOR_EACH_IN (const Node, node, graph->nodes) {
        node->candidate->op.span(node->state, n, x, y);
        x = y;
    }
}

static bool is_span_of(const Node *node, const TenonOperand *x)
{
    for (size_t i = 1; i < node->pub.n_inputs; i++) {
        const TenonOperand *other = node->pub.inputs[i];

        if (other && (!other->is_constant || other->type->n_elements != 1))
            return false;
    }
    return node->candidate && node->candidate->op.span && tenon_node_input(&node->pub, 0) == x &&
           x->type->dtype == TENON_F32;
}

bool graph_is_span_chain(const TenonGraph *graph)
{
    const TenonOperand *x = graph->n_inputs == 1 ? graph->inputs[0] : NULL;

    FOR_EACH_IN (const Node, node, GRAPH(graph)->nodes) {
        if (!x || node->is_removed || !is_span_of(node, x))
            return false;
        x = node->pub.outputs[0];
    }
    return x && graph->n_outputs == 1 && graph->outputs[0] == x;
}

TenonStatus call_subgraph_span(TenonCall *pub, const TenonGraph *graph, TenonSpan *out_span,
                               const void **out_state)
{
    TENON_TRY(call_require_stage(CALL(pub), STAGE_CREATE, "tenon_subgraph_span"));
    TENON_TRY(check_holder(CALL(pub), graph));
    if (!graph_is_span_chain(graph))
        return fail(TENON_INVALID_GRAPH, "its subgraph is no chain of operators with a span");

    const Node *only = graph->n_nodes == 1 ? NODE(graph->nodes[0]) : NULL;

    *out_span = only ? only->candidate->op.span : span_chain;
    *out_state = only ? only->state : graph;
    return TENON_OK;
}
