/* Changing a graph that exists: its ends, names, types and metadata, by hand or by a transform. */
#include <math.h>

#include "graph.h"
#include "options.h"
#include "runtime.h"

#define METADATA_KEYS                                                                              \
    "name|description|graph_description|version|domain|producer|producer_version|overridable|"     \
    "options|signature|signatures"

static TenonOperand *find_among(size_t n_operands, TenonOperand *const *operands, const char *name)
{
    for (size_t i = 0; i < n_operands; i++)
        if (operands[i] && strcmp(operands[i]->name, name) == 0)
            return operands[i];
    return NULL;
}

TenonOperand *graph_find_operand(const TenonGraph *graph, const char *name)
{
    if (!name || !*name)
        return NULL;

    TenonOperand *found = find_among(graph->n_outputs, graph->outputs, name);

    found = found ? found : find_among(graph->n_inputs, graph->inputs, name);
    if (found)
        return found;
    /* A replacement takes over the name, so one that is read goes before one that is not. */
    FOR_EACH_IN (Operand, operand, GRAPH(graph)->store->operands)
        if ((operand->graph == GRAPH(graph) || operand->pub.is_constant) &&
            (!found || found->n_users == 0) && strcmp(operand->pub.name, name) == 0)
            found = &operand->pub;
    return found;
}

/* Rules may reach the graph that is being compiled, which only their patches may change. */
static bool may_edit(Store *store)
{
    bool is_compiled = store->root->is_settled;

    if (is_compiled)
        store_note(store, fail(TENON_INVALID_ARGUMENT, "a compiled graph cannot be edited"));
    return !is_compiled;
}

static void cut_from_producer(Operand *operand)
{
    Node *producer = NODE(g_steal_pointer(&operand->pub.producer));

    for (size_t i = 0; i < producer->pub.n_outputs; i++)
        if (producer->outputs[i] == operand)
            node_set_output(producer, i, operand_new(operand->store, NULL));
}

static TenonStatus make_input(Graph *graph, Operand *operand)
{
    if (!operand || operand->store != graph->store || (operand->graph && operand->graph != graph))
        return fail(TENON_INVALID_ARGUMENT, "a new input is NULL or another graph's");
    if (operand->graph && !operand->pub.producer)
        return fail(TENON_INVALID_GRAPH, "operand '%s' is an input twice", operand->pub.name);
    if (operand->pub.producer)
        cut_from_producer(operand);
    value_clear(&operand->constant);
    value_init(&operand->constant);
    operand->pub.is_constant = operand->pub.shape_depends_on_data = false;
    operand->graph = graph;
    g_ptr_array_add(graph->inputs, operand);
    return TENON_OK;
}

void graph_set_inputs(TenonGraph *pub, size_t n_inputs, TenonOperand *const *inputs)
{
    Graph *graph = GRAPH(pub);

    if (!may_edit(graph->store))
        return;

    /* @inputs may lie in it. */
    g_autoptr(GPtrArray) former = graph->inputs;

    graph->inputs = g_ptr_array_new();
    FOR_EACH_IN (Operand, input, former)
        input->graph = NULL;
    for (size_t i = 0; i < n_inputs; i++)
        store_note(graph->store, make_input(graph, OPERAND(inputs[i])));
    graph_sync(graph);
}

void graph_set_outputs(TenonGraph *pub, size_t n_outputs, TenonOperand *const *outputs)
{
    Graph *graph = GRAPH(pub);

    if (!may_edit(graph->store))
        return;

    Node *former = g_steal_pointer(&graph->exit);

    for (size_t i = 0; i < n_outputs; i++)
        graph_add_output(pub, outputs[i], NULL);
    /* Last, since @outputs may be its inputs. */
    if (former)
        node_remove(former);
    graph_sync(graph);
}

void node_take_out(TenonNode *node)
{
    Graph *graph = GRAPH(node->graph);

    if (!may_edit(graph->store) || !g_ptr_array_remove(graph->nodes, node))
        return;
    node_remove(NODE(node));
    graph_sync(graph);
}

void node_set_name(TenonNode *node, const char *name)
{
    node->name = store_keep_name(NODE(node)->store, name);
}

void operand_set_name(TenonOperand *operand, const char *name)
{
    operand->name = store_keep_name(OPERAND(operand)->store, name);
}

static TenonStatus retype(Operand *operand, const TenonValue *type)
{
    if (operand->pub.is_constant || !type)
        return fail(TENON_INVALID_ARGUMENT, "it is a constant, or its new type is NULL");

    /* @type may point into the operand's own. */
    g_auto(Value) copy;

    value_init(&copy);
    TENON_TRY(value_set_type_and_shape(&copy, type));
    return value_set_type_and_shape(&operand->type, &copy.pub);
}

void operand_set_type(TenonOperand *operand, const TenonValue *type)
{
    Store *store = OPERAND(operand)->store;

    if (may_edit(store))
        store_note(store, error_in(retype(OPERAND(operand), type), "operand '%s'", operand->name));
}

void operand_set_quantization(TenonOperand *operand, float scale, int64_t zero_point)
{
    if (!isfinite(scale) || scale < 0) {
        store_note(OPERAND(operand)->store,
                   fail(TENON_INVALID_ARGUMENT, "operand '%s' cannot have the scale %g",
                        operand->name, scale));
        return;
    }
    operand->scale = scale;
    operand->zero_point = scale > 0 ? zero_point : 0;
}

static void put_entry(Store *store, Entries *entries, const char *key, const char *value)
{
    GArray *list = entries->list;
    gpointer position;

    if (!g_hash_table_lookup_extended(entries->positions, key, NULL, &position)) {
        key = store_keep_name(store, key);
        position = GUINT_TO_POINTER(list->len);
        g_array_append_vals(list, &(TenonEntry){key}, 1);
        g_hash_table_insert(entries->positions, (gpointer)key, position);
    }
    g_array_index(list, TenonEntry, GPOINTER_TO_UINT(position)).value =
        store_keep_name(store, value);
    if (value)
        return;

    g_hash_table_remove(entries->positions, key);
    g_array_remove_index(list, GPOINTER_TO_UINT(position));
    for (guint i = GPOINTER_TO_UINT(position); i < list->len; i++)
        g_hash_table_insert(entries->positions, (gpointer)g_array_index(list, TenonEntry, i).key,
                            GUINT_TO_POINTER(i));
}

void graph_set_entry(TenonGraph *graph, bool is_property, const char *key, const char *value)
{
    Store *store = GRAPH(graph)->store;
    TenonGraph *root = &store->root->pub;

    if (!key || (!is_property && choice_find(METADATA_KEYS, key, strlen(key)) < 0)) {
        store_note(store, fail(TENON_INVALID_ARGUMENT,
                               "'%s' is no key of metadata, which are " METADATA_KEYS
                               "; any other is a property's",
                               key ? key : "(NULL)"));
        return;
    }
    put_entry(store, is_property ? &store->properties : &store->metadata, key, value);
    root->n_metadata = store->metadata.list->len;
    root->metadata = (const TenonEntry *)store->metadata.list->data;
    root->n_properties = store->properties.list->len;
    root->properties = (const TenonEntry *)store->properties.list->data;
}

static TenonStatus report_no_transform(Registry *registry, const char *name)
{
    g_autoptr(GPtrArray) transforms = registry_transforms(registry, NULL);
    g_autoptr(GString) names = g_string_new(NULL);

    FOR_EACH_IN (const TenonTransform, transform, transforms)
        list_append(names, transform->name);
    return fail(TENON_NOT_FOUND, "no plugin has a transform called '%s'; they have: %s", name,
                names->len ? names->str : "none");
}

static TenonStatus apply(const TenonTransform *transform, TenonGraph *graph,
                         const char *const *options)
{
    TENON_TRY(options_check(options, transform->options ? transform->options : "(none)"));
    if (transform->needs_types)
        TENON_TRY(tenon_graph_infer(graph, NULL));
    error_clear();

    TenonStatus status =
        error_explain(transform->apply(graph, options ? options : (const char *[]){NULL}));

    if (status == TENON_DECLINED)
        return fail(TENON_PLUGIN_ERROR, "it declined the graph");
    return status == TENON_OK ? store_check(GRAPH(graph)->store) : status;
}

TenonStatus graph_transform(TenonGraph *graph, const char *name, const char *const *options)
{
    Store *store = GRAPH(graph)->store;

    if (!name || GRAPH(graph) != store->root || store->root->is_settled)
        return fail(TENON_INVALID_ARGUMENT,
                    "a transform needs a name, and a top-level graph that is not compiled");
    TENON_TRY(store_check(store));

    g_autoptr(GPtrArray) transforms = registry_transforms(store->runtime->registry, name);

    if (transforms->len == 0)
        return report_no_transform(store->runtime->registry, name);
    return error_in(apply(transforms->pdata[0], graph, options), "transform '%s'", name);
}
