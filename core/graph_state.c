/* A graph's state: inputs that each run takes from the outputs of the run before. */
#include "graph.h"

/* States are found by search. A language model has two for each layer. */
#define MAX_STATES 16384

TenonOperand *operand_next_state(const TenonOperand *input)
{
    const GArray *states = OPERAND(input)->store->states;

    for (guint i = 0; states && i < states->len; i++)
        if (g_array_index(states, GraphState, i).input == OPERAND(input))
            return &g_array_index(states, GraphState, i).output->pub;
    return NULL;
}

static TenonStatus check_state(const Graph *graph, const Operand *input, const Operand *output)
{
    if (graph->store->states && graph->store->states->len == MAX_STATES)
        return fail(TENON_LIMIT_EXCEEDED, "the graph has more than %d states", MAX_STATES);
    if (graph != graph->store->root || !input || !g_ptr_array_find(graph->inputs, input, NULL))
        return fail(TENON_INVALID_GRAPH, "state must be an input of the top-level graph");
    if (!output || output->store != graph->store)
        return fail(TENON_INVALID_GRAPH, "state '%s' needs an output in its own graph",
                    input->pub.name);
    if (operand_next_state(&input->pub))
        return fail(TENON_INVALID_GRAPH, "input '%s' is state twice", input->pub.name);
    return TENON_OK;
}

static void clear_state(gpointer state)
{
    g_clear_pointer(&((GraphState *)state)->initial, value_free);
}

void graph_add_state(TenonGraph *graph, TenonOperand *input, TenonOperand *output,
                     const TenonValue *initial)
{
    Store *store = GRAPH(graph)->store;
    GraphState state = {OPERAND(input), OPERAND(output)};
    TenonStatus status = check_state(GRAPH(graph), state.input, state.output);

    store_note(store, status);
    if (status != TENON_OK)
        return;
    if (initial)
        store_note(store, error_in(value_new(initial, &state.initial), "state '%s'", input->name));
    if (!store->states) {
        store->states = g_array_new(FALSE, FALSE, sizeof state);
        g_array_set_clear_func(store->states, clear_state);
    }
    g_array_append_val(store->states, state);
}

void store_redirect_states(Store *store, const Operand *old, Operand *replacement)
{
    for (guint i = 0; store->states && i < store->states->len; i++) {
        GraphState *state = &g_array_index(store->states, GraphState, i);

        if (state->output == old)
            state->output = replacement;
    }
}

void graph_copy_states(Graph *clone, const Graph *graph, GHashTable *twins)
{
    const GArray *states = graph == graph->store->root ? graph->store->states : NULL;

    for (guint i = 0; states && i < states->len; i++) {
        const GraphState *state = &g_array_index(states, GraphState, i);
        const Operand *output = state->output;
        TenonOperand *input = g_hash_table_lookup(twins, state->input);
        TenonOperand *twin = g_hash_table_lookup(twins, output);

        if (!twin && output->pub.is_constant)
            twin = graph_add_constant(&clone->pub, output->pub.name, &output->constant.pub);
        if (g_ptr_array_find(clone->inputs, input, NULL))
            graph_add_state(&clone->pub, input, twin, state->initial);
    }
}

void graph_expose_states(Graph *graph)
{
    GArray *states = graph->store->states;

    for (guint i = 0; states && i < states->len;) {
        GraphState *state = &g_array_index(states, GraphState, i);
        guint at = 0;

        if (!g_ptr_array_find(graph->inputs, state->input, NULL)) {
            g_array_remove_index(states, i);
            continue;
        }
        while (at < graph->pub.n_outputs && graph->pub.outputs[at] != &state->output->pub)
            at++;
        if (at == graph->pub.n_outputs)
            graph_add_output(&graph->pub, &state->output->pub, NULL);
        state->output_index = at;
        i++;
    }
}
