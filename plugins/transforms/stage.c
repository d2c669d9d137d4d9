/* The `stage` transform: keeps a group of nodes, and finds the inputs and outputs that they need.
 */
#include "common/nodes.h"
#include "transforms/transforms.h"

/* Where an operand of the top-level graph comes from. */
typedef enum {
    EVERYWHERE, /* constants and what is computed from them alone, which no stage passes on; also
                   the operands of subgraphs */
    BEFORE,     /* from the host, or from outside the stage without its help */
    INSIDE,
    AFTER, /* from outside, and by way of the stage */
} Origin;

typedef struct {
    TenonGraph *graph;
    GPtrArray *nodes;    /* all that are needed, in order */
    GHashTable *chosen;  /* those of the stage */
    GPtrArray *operands; /* the inputs, then the nodes' results */
    GHashTable *origins;
    GHashTable *inputs, *outputs;
} Stage;

static void stage_clear(Stage *stage)
{
    g_ptr_array_unref(stage->nodes);
    g_hash_table_unref(stage->chosen);
    g_ptr_array_unref(stage->operands);
    g_hash_table_unref(stage->origins);
    g_hash_table_unref(stage->inputs);
    g_hash_table_unref(stage->outputs);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stage, stage_clear)

static Origin origin_of(const Stage *stage, const TenonOperand *operand)
{
    return (Origin)GPOINTER_TO_INT(g_hash_table_lookup(stage->origins, operand));
}

static bool is_chosen(const Stage *stage, const TenonNode *node)
{
    return g_hash_table_contains(stage->chosen, node);
}

static TenonStatus match_model(const Stage *stage, const char *name, GPtrArray *matches)
{
    g_autofree char *prefix = g_strconcat(name, "/", NULL);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) names = g_string_new(NULL);

    FOR_EACH_IN (TenonNode, node, stage->nodes) {
        int length = (int)strcspn(node->name, "/");

        if (g_str_has_prefix(node->name, prefix))
            g_ptr_array_add(matches, node);
        else if (length > 0 && node->name[length] &&
                 g_hash_table_add(known, g_strndup(node->name, (gsize)length)))
            g_string_append_printf(names, "%s%.*s", names->len ? ", " : "", length, node->name);
    }
    if (matches->len == 0)
        return tenon_fail(stage->graph, TENON_NOT_FOUND,
                          "the outputs need no model called '%s'; they need: %s", name,
                          names->len ? names->str : "none that has a name");
    return TENON_OK;
}

static TenonStatus choose_nodes(Stage *stage, const char *const *options)
{
    if (!*options)
        return tenon_fail(stage->graph, TENON_INVALID_ARGUMENT, "give a model, or nodes");
    if (g_str_has_prefix(*options, "except=")) {
        FOR_EACH_IN (TenonNode, node, stage->nodes)
            g_hash_table_add(stage->chosen, node);
    }
    for (; *options; options++) {
        const char *value = strchr(*options, '=') + 1;
        g_autoptr(GPtrArray) matches = g_ptr_array_new();

        if (g_str_has_prefix(*options, "model="))
            TENON_TRY(match_model(stage, value, matches));
        else if (*value)
            TENON_TRY(nodes_match(stage->graph, stage->nodes, value, matches));
        if (matches->len == 0)
            return tenon_fail(stage->graph, TENON_NOT_FOUND, "'%s' matches no node", *options);
        FOR_EACH_IN (TenonNode, node, matches) {
            if (g_str_has_prefix(*options, "except="))
                g_hash_table_remove(stage->chosen, node);
            else
                g_hash_table_add(stage->chosen, node);
        }
    }
    return TENON_OK;
}

static void set_origin(Stage *stage, size_t n_operands, TenonOperand *const *operands,
                       Origin origin)
{
    operands_append(stage->operands, n_operands, operands);
    for (size_t i = 0; i < n_operands; i++)
        if (operands[i])
            g_hash_table_insert(stage->origins, operands[i], GINT_TO_POINTER(origin));
}

/* Whether @node, and any subgraphs of it, give the same in whichever stage they run. */
static bool is_pure(const TenonNode *node)
{
    for (size_t i = 0; i < node->n_attrs; i++)
        if (node->attrs[i]->graph)
            return false;
    return node->op && (node->op->traits & TENON_PURE);
}

/* Also finds the ends that nodes pass across the border. */
static TenonStatus trace_node(Stage *stage, const TenonNode *node)
{
    g_autoptr(GPtrArray) reads = node_reads(node);
    bool is_inside = is_chosen(stage, node);
    Origin latest = is_pure(node) ? EVERYWHERE : BEFORE;

    FOR_EACH_IN (TenonOperand, read, reads) {
        Origin origin = origin_of(stage, read);

        if (is_inside && origin == AFTER)
            return tenon_fail(node, TENON_GRAPH_CYCLE,
                              "node '%s' is in the stage and needs node '%s', which is not, but "
                              "needs the stage",
                              node_label(node), node_label(read->producer));
        if (origin == (is_inside ? BEFORE : INSIDE))
            g_hash_table_add(is_inside ? stage->inputs : stage->outputs, read);
        latest = MAX(latest, origin);
    }
    if (latest != EVERYWHERE)
        latest = is_inside ? INSIDE : latest == BEFORE ? BEFORE : AFTER;
    set_origin(stage, node->n_outputs, node->outputs, latest);
    return TENON_OK;
}

/* State stays with each stage that reads it, which therefore needs its next value. */
static TenonStatus keep_state(Stage *stage, const TenonOperand *input)
{
    for (TenonOperand *next; (next = tenon_operand_next_state(input)); input = next) {
        if (origin_of(stage, next) == AFTER)
            return tenon_fail(input, TENON_GRAPH_CYCLE,
                              "the stage reads state '%s', so it needs node '%s', which writes it",
                              input->name, node_label(next->producer));
        if (origin_of(stage, next) != BEFORE || !g_hash_table_add(stage->inputs, next))
            break;
    }
    return TENON_OK;
}

static void keep_if_chosen(Stage *stage, TenonOperand *result)
{
    if (result && is_chosen(stage, result->producer))
        g_hash_table_add(stage->outputs, result);
}

static TenonStatus find_ends(Stage *stage)
{
    const TenonGraph *graph = stage->graph;

    set_origin(stage, graph->n_inputs, graph->inputs, BEFORE);
    FOR_EACH_IN (const TenonNode, node, stage->nodes)
        TENON_TRY(trace_node(stage, node));
    for (size_t i = 0; i < graph->n_outputs; i++)
        keep_if_chosen(stage, graph->outputs[i]);
    for (size_t i = 0; i < graph->n_inputs; i++) {
        keep_if_chosen(stage, tenon_operand_next_state(graph->inputs[i]));
        if (g_hash_table_contains(stage->inputs, graph->inputs[i]))
            TENON_TRY(keep_state(stage, graph->inputs[i]));
    }
    if (g_hash_table_size(stage->outputs) == 0)
        return tenon_fail(graph, TENON_INVALID_ARGUMENT,
                          "the stage has no outputs: it has no nodes, or computes only constants");
    FOR_EACH_IN (const TenonOperand, operand, stage->operands)
        if (g_hash_table_contains(stage->inputs, operand) && !type_is_known(operand->type))
            return tenon_fail(graph, TENON_INVALID_ARGUMENT,
                              "the type of '%s' cannot be inferred, since an operator before it "
                              "is missing",
                              operand->name);
    return TENON_OK;
}

/* Stages find each other's ends by name, so one that lacks its own gets it from its place in the
 * whole graph. The graph's own ends keep theirs. */
static void name_ends(const Stage *stage)
{
    const TenonGraph *graph = stage->graph;
    g_autoptr(GPtrArray) claimants = g_ptr_array_new();
    g_autoptr(GHashTable) owners = g_hash_table_new(g_str_hash, g_str_equal);

    operands_append(claimants, graph->n_inputs, graph->inputs);
    operands_append(claimants, graph->n_outputs, graph->outputs);
    g_ptr_array_extend(claimants, stage->operands, NULL, NULL);
    FOR_EACH_IN (TenonOperand, operand, claimants)
        if (*operand->name && !g_hash_table_contains(owners, operand->name))
            g_hash_table_insert(owners, (gpointer)operand->name, operand);

    for (guint at = 0; at < stage->operands->len; at++) {
        TenonOperand *operand = stage->operands->pdata[at];

        if (g_hash_table_lookup(owners, operand->name) == operand ||
            !(g_hash_table_contains(stage->inputs, operand) ||
              g_hash_table_contains(stage->outputs, operand)))
            continue;

        g_autoptr(GString) name = g_string_new(operand->name);

        do
            g_string_append_printf(name, "#%u", at);
        while (g_hash_table_contains(owners, name->str));
        tenon_operand_set_name(operand, name->str);
    }
}

/* Appends those of @operands that are in @set, and takes them out of it. */
static void drain(GHashTable *set, size_t n_operands, TenonOperand *const *operands,
                  GPtrArray *list)
{
    for (size_t i = 0; i < n_operands; i++)
        if (g_hash_table_remove(set, operands[i]))
            g_ptr_array_add(list, operands[i]);
}

static TenonStatus stage_apply(TenonGraph *graph, const char *const *options)
{
    g_auto(Stage) stage = {
        .graph = graph,
        .nodes = nodes_in_order(graph),
        .chosen = g_hash_table_new(NULL, NULL),
        .operands = g_ptr_array_new(),
        .origins = g_hash_table_new(NULL, NULL),
        .inputs = g_hash_table_new(NULL, NULL),
        .outputs = g_hash_table_new(NULL, NULL),
    };
    g_autoptr(GPtrArray) inputs = g_ptr_array_new(), outputs = g_ptr_array_new();

    TENON_TRY(choose_nodes(&stage, options));
    TENON_TRY(find_ends(&stage));

    name_ends(&stage);
    drain(stage.inputs, stage.operands->len, (TenonOperand **)stage.operands->pdata, inputs);
    drain(stage.outputs, graph->n_outputs, graph->outputs, outputs);
    drain(stage.outputs, stage.operands->len, (TenonOperand **)stage.operands->pdata, outputs);
    tenon_graph_set_inputs(graph, inputs->len, (TenonOperand **)inputs->pdata);
    tenon_graph_set_outputs(graph, outputs->len, (TenonOperand **)outputs->pdata);
    return TENON_OK;
}

const TenonTransform stage_transform = {
    TENON_TRANSFORM_INIT,
    .name = "stage",
    .summary = "Keeps one model of a package, or a group of nodes, and finds its ends",
    .options = "model|nodes|except",
    .needs_types = true,
    .apply = stage_apply,
};
