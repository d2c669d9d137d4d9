/* Numbering a compiled graph's operands, and working out how long each lives. */
#include "program.h"

/* The table holds slot numbers plus one, so that what it lacks is NO_SLOT. */
static size_t slot_of(GHashTable *numbers, const Operand *operand)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, operand)) - 1;
}

static size_t add_slot(GArray *slots, GHashTable *numbers, Operand *operand, size_t step)
{
    if (!operand)
        return NO_SLOT;
    g_array_append_vals(slots,
                        &(Slot){operand, slots->len, step == NO_STEP ? 0 : step, NO_SLOT, step}, 1);
    g_hash_table_insert(numbers, operand, GSIZE_TO_POINTER(slots->len));
    return slots->len - 1;
}

static void number_step(Step *step, size_t index, Node *node, GArray *slots, GHashTable *numbers)
{
    *step = (Step){node, node_n_reads(node), .first_to_die = NO_SLOT};
    step->reads = g_new(size_t, step->n_reads);
    step->writes = g_new(size_t, node->pub.n_outputs);
    for (size_t i = 0; i < step->n_reads; i++)
        step->reads[i] = slot_of(numbers, node_read_at(node, i));
    for (size_t i = 0; i < node->pub.n_outputs; i++)
        step->writes[i] = add_slot(slots, numbers, node->outputs[i], index);
}

static void use_slot(Program *program, size_t slot, size_t step)
{
    if (slot == NO_SLOT)
        return;

    Slot *used = &program->slots[slot], *base = &program->slots[used->base];

    used->last_use = MAX(used->last_use, step);
    base->last_use = MAX(base->last_use, step);
}

static bool takes_pitch(const Node *node, size_t index)
{
    return index < node->pub.n_inputs && !node_has_trait(node, TENON_VIEW) &&
           (node_input_flags(node, index) & TENON_PORT_PITCHED);
}

static void find_lifetimes(Program *program)
{
    for (size_t at = 0; at < program->n_steps; at++) {
        const Step *step = &program->steps[at];

        for (size_t i = 0; i < step->n_reads; i++) {
            if (step->reads[i] == NO_SLOT || !step_reads_content(step, i))
                continue;
            use_slot(program, step->reads[i], at);
            program->slots[step->reads[i]].needs_dense |= !takes_pitch(step->node, i);
        }
        if (node_has_trait(step->node, TENON_VIEW) && step->reads[0] != NO_SLOT)
            program->slots[step->writes[0]].base = program->slots[step->reads[0]].base;
    }
    for (size_t i = 0; i < program->graph->pub.n_outputs; i++)
        use_slot(program, program->output_slots[i], program->n_steps);

    for (size_t slot = program->n_slots; slot-- > 0;) {
        size_t last_use = program->slots[slot].last_use;

        if (last_use < program->n_steps) {
            program->slots[slot].next_to_die = program->steps[last_use].first_to_die;
            program->steps[last_use].first_to_die = slot;
        }
    }
}

static void number_graph(Program *program, GHashTable *numbers, GHashTable *outer_slots)
{
    const Graph *graph = program->graph;
    GArray *slots = g_array_new(FALSE, FALSE, sizeof(Slot));

    FOR_EACH_IN (Operand, input, graph->inputs)
        add_slot(slots, numbers, input, NO_STEP);
    program->capture_sources = g_new(size_t, graph->captures->len);
    for (guint i = 0; i < graph->captures->len; i++) {
        add_slot(slots, numbers, graph->captures->pdata[i], NO_STEP);
        program->capture_sources[i] = slot_of(outer_slots, graph->captures->pdata[i]);
    }
    program->n_given = slots->len;

    program->n_steps = graph->nodes->len;
    program->steps = g_new(Step, program->n_steps);
    for (size_t at = 0; at < program->n_steps; at++)
        number_step(&program->steps[at], at, graph->nodes->pdata[at], slots, numbers);

    program->output_slots = g_new(size_t, graph->pub.n_outputs);
    for (size_t i = 0; i < graph->pub.n_outputs; i++)
        program->output_slots[i] = slot_of(numbers, graph->exit->inputs[i]);
    program->n_slots = slots->len;
    program->slots = (Slot *)g_array_free(slots, FALSE);
}

TenonStatus program_build(Graph *graph, GHashTable *outer_slots, size_t *n_programs)
{
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    Program *program = graph->program = g_new0(Program, 1);
    const TenonValue *aligned;

    program->graph = graph;
    program->number = (*n_programs)++;
    number_graph(program, numbers, outer_slots);
    find_lifetimes(program);

    /* Sessions share the constants, so those that they hand out are aligned beforehand. */
    for (size_t i = 0; i < graph->pub.n_outputs; i++)
        if (graph->pub.outputs[i]->is_constant)
            TENON_TRY(operand_value(graph->pub.outputs[i], &aligned));

    FOR_EACH_IN (Node, node, graph->nodes) {
        guint cursor = 0;

        for (Graph *subgraph; (subgraph = node_next_subgraph(node, &cursor));)
            TENON_TRY(program_build(subgraph, numbers, n_programs));
    }
    return TENON_OK;
}

void program_free(Program *program)
{
    for (size_t at = 0; at < program->n_steps; at++) {
        g_free(program->steps[at].reads);
        g_free(program->steps[at].writes);
    }
    g_free(program->steps);
    g_free(program->slots);
    g_free(program->capture_sources);
    g_free(program->output_slots);
    g_free(program);
}
