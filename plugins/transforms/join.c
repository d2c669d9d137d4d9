/* The `join` transform: feeds some inputs of a graph from its outputs, as edges between models. */
#include "common/nodes.h"
#include "transforms/transforms.h"

typedef struct {
    TenonGraph *graph;
    GPtrArray *fed;      /* the inputs at which edges end, in the options' order */
    GHashTable *feeders; /* each of those to where its edge starts */
    GPtrArray *inputs, *outputs;
} Join;

static void join_clear(Join *join)
{
    g_ptr_array_unref(join->fed);
    g_hash_table_unref(join->feeders);
    g_ptr_array_unref(join->inputs);
    g_ptr_array_unref(join->outputs);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Join, join_clear)

static TenonOperand *feeder_of(const Join *join, const TenonOperand *input)
{
    return g_hash_table_lookup(join->feeders, input);
}

static TenonStatus find_result(const TenonGraph *graph, const char *name, TenonOperand **out_result)
{
    *out_result = tenon_graph_find_operand(graph, name);
    if (!*out_result)
        return tenon_fail(graph, TENON_NOT_FOUND, "the model has no output '%s'", name);
    return TENON_OK;
}

/* Finds an input that neither the session, an edge nor the host feeds so far. */
static TenonStatus find_unfed(const Join *join, const char *name, const char *claimant,
                              TenonOperand **out_input)
{
    size_t index;

    TENON_TRY(end_find(join->graph, true, name, &index));

    TenonOperand *input = *out_input = join->graph->inputs[index];
    const char *rival = feeder_of(join, input)                        ? feeder_of(join, input)->name
                        : tenon_operand_next_state(input)             ? "its state"
                        : g_ptr_array_find(join->inputs, input, NULL) ? "the host"
                                                                      : NULL;

    if (rival)
        return tenon_fail(input, TENON_INVALID_GRAPH, "input '%s' is fed twice: by %s and by %s",
                          name, rival, claimant);
    return TENON_OK;
}

static TenonStatus read_edges(Join *join, const char *const *options)
{
    TenonOperand *from = NULL, *to;

    for (; *options; options++) {
        const char *name = strchr(*options, '=') + 1;

        if (g_str_has_prefix(*options, "from=")) {
            if (!options[1] || !g_str_has_prefix(options[1], "to="))
                return tenon_fail(join->graph, TENON_INVALID_ARGUMENT,
                                  "the edge from '%s' leads to nothing: `to` must follow", name);
            TENON_TRY(find_result(join->graph, name, &from));
        } else if (g_str_has_prefix(*options, "to=")) {
            if (!from)
                return tenon_fail(join->graph, TENON_INVALID_ARGUMENT,
                                  "the edge to '%s' has no `from` before it", name);
            TENON_TRY(find_unfed(join, name, from->name, &to));
            g_ptr_array_add(join->fed, to);
            g_hash_table_insert(join->feeders, to, from);
        }
    }
    return TENON_OK;
}

static TenonStatus choose_inputs(Join *join, const char *const *options)
{
    const TenonGraph *graph = join->graph;
    const char *name;
    size_t n_named = 0;

    for (TenonOperand *input; (name = tenon_option(options, "input", n_named)); n_named++) {
        if (*name) {
            TENON_TRY(find_unfed(join, name, "the host", &input));
            g_ptr_array_add(join->inputs, input);
        }
    }
    for (size_t i = 0; i < graph->n_inputs; i++) {
        TenonOperand *input = graph->inputs[i];

        if (feeder_of(join, input) || tenon_operand_next_state(input) ||
            g_ptr_array_find(join->inputs, input, NULL))
            continue;
        if (n_named > 0)
            return tenon_fail(graph, TENON_INVALID_GRAPH,
                              "input '%s' is not fed: neither by an edge nor by the host",
                              input->name);
        g_ptr_array_add(join->inputs, input);
    }
    for (size_t i = 0; i < graph->n_inputs; i++)
        if (tenon_operand_next_state(graph->inputs[i]))
            g_ptr_array_add(join->inputs, graph->inputs[i]);
    return TENON_OK;
}

static TenonStatus choose_outputs(Join *join, const char *const *options)
{
    g_autoptr(GPtrArray) feeders = g_ptr_array_new();
    TenonOperand *output;
    const char *name;

    for (size_t i = 0; (name = tenon_option(options, "output", i)); i++) {
        TENON_TRY(find_result(join->graph, name, &output));
        g_ptr_array_add(join->outputs, output);
    }
    if (join->outputs->len > 0)
        return TENON_OK;
    FOR_EACH_IN (const TenonOperand, input, join->fed)
        g_ptr_array_add(feeders, feeder_of(join, input));
    for (size_t i = 0; i < join->graph->n_outputs; i++)
        if (!g_ptr_array_find(feeders, join->graph->outputs[i], NULL))
            g_ptr_array_add(join->outputs, join->graph->outputs[i]);
    return TENON_OK;
}

/* Each operand on @path is made from the next, and the last from @start. */
static TenonStatus report_cycle(const Join *join, const GPtrArray *path, const TenonOperand *start)
{
    g_autoptr(GString) edges = g_string_new(NULL);
    const TenonOperand *operand = NULL;

    for (guint at = path->len; operand != start;) {
        operand = path->pdata[--at];
        if (feeder_of(join, operand))
            g_string_append_printf(edges, "%s'%s' -> '%s'", edges->len ? ", " : "",
                                   feeder_of(join, operand)->name, operand->name);
    }
    return tenon_fail(start, TENON_GRAPH_CYCLE, "these edges form a cycle: %s", edges->str);
}

/* Depth first from each edge, on a stack of its own. */
static TenonStatus check_cycles(const Join *join)
{
    g_autoptr(GPtrArray) pending = g_ptr_array_copy(join->fed, NULL, NULL);
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);

    while (pending->len > 0) {
        TenonOperand *operand = pending->pdata[pending->len - 1];

        if (!g_hash_table_add(seen, operand)) {
            if (g_hash_table_add(done, operand))
                g_ptr_array_remove_index(path, path->len - 1);
            g_ptr_array_remove_index(pending, pending->len - 1);
            continue;
        }

        g_autoptr(GPtrArray) sources =
            operand->producer ? node_reads(operand->producer) : g_ptr_array_new();

        operands_append(sources, 1, (TenonOperand *[]){feeder_of(join, operand)});
        g_ptr_array_add(path, operand);
        FOR_EACH_IN (TenonOperand, source, sources) {
            if (!g_hash_table_contains(seen, source))
                g_ptr_array_add(pending, source);
            else if (!g_hash_table_contains(done, source))
                return report_cycle(join, path, source);
        }
    }
    return TENON_OK;
}

/* What the edges show the named @dim to be, in the terms of the model that they start at. */
static int64_t trace_dim(const Join *join, int64_t dim)
{
    FOR_EACH_IN (const TenonOperand, input, join->fed) {
        const TenonValue *given = feeder_of(join, input)->type;

        for (int axis = 0; axis < MIN(input->type->rank, given->rank); axis++)
            if (dim < TENON_UNKNOWN && input->type->dims[axis] == dim &&
                given->dims[axis] != TENON_UNKNOWN)
                return given->dims[axis];
    }
    return dim;
}

/* State takes the size of a named dim from a bound input, and a fed input is bound no more. */
static void pass_dims(const Join *join, TenonOperand *input)
{
    TenonValue type = *input->type;
    int64_t dims[TENON_MAX_RANK];

    for (int axis = 0; axis < type.rank; axis++) {
        dims[axis] = type.dims[axis];
        for (guint n_hops = 0; n_hops < join->fed->len; n_hops++) {
            int64_t dim = trace_dim(join, dims[axis]);

            if (dim == dims[axis] || (dim >= 0 && !tenon_operand_next_state(input)))
                break;
            dims[axis] = dim;
        }
    }
    type.dims = dims;
    tenon_operand_set_type(input, &type);
}

static TenonStatus join_apply(TenonGraph *graph, const char *const *options)
{
    g_auto(Join) join = {graph, g_ptr_array_new(), g_hash_table_new(NULL, NULL), g_ptr_array_new(),
                         g_ptr_array_new()};

    TENON_TRY(read_edges(&join, options));
    TENON_TRY(check_cycles(&join));
    TENON_TRY(choose_inputs(&join, options));
    TENON_TRY(choose_outputs(&join, options));
    FOR_EACH_IN (const TenonOperand, input, join.fed)
        TENON_TRY(edge_check(graph, feeder_of(&join, input), input));

    tenon_graph_set_inputs(graph, join.inputs->len, (TenonOperand **)join.inputs->pdata);
    tenon_graph_set_outputs(graph, join.outputs->len, (TenonOperand **)join.outputs->pdata);
    FOR_EACH_IN (TenonOperand, input, join.inputs)
        pass_dims(&join, input);
    FOR_EACH_IN (TenonOperand, input, join.fed)
        edge_build(graph, feeder_of(&join, input), input);
    return TENON_OK;
}

const TenonTransform join_transform = {
    TENON_TRANSFORM_INIT,
    .name = "join",
    .summary = "Feeds inputs from outputs, converting between float and quantised ends",
    .options = "from|to|input|output",
    .needs_types = true,
    .apply = join_apply,
};
