/* The subgraphs of If, Loop and TensorIterator, and the port maps that bind them.
 *
 * An If becomes the standard one, whose branches read outer operands directly. The maps of a loop
 * become the attributes that openvino_ops/sequence/loop.c describes. */
#include "common/util.h"
#include "ir.h"

/* An entry of a port map, with its layer as a position among the Parameters or the Results. */
typedef struct {
    int64_t external, internal, axis, start, end, stride, part_size;
} Binding;

typedef struct {
    Binding binding;
    const Layer *layer;
    const xmlNode *xml;
} Entry;

static TenonStatus body_read(const Ir *ir, const Layer *layer, const char *name, Net *out_body)
{
    const xmlNode *xml = xml_child(layer->xml, name);

    if (!xml)
        return xml_fail(ir->source, layer->xml, TENON_MALFORMED_MODEL, "it has no <%s>", name);
    TENON_TRY(net_read(ir, xml, out_body));
    FOR_EACH_LAYER (inner, out_body)
        if (inner->kind == LAYER_READ_VALUE || inner->kind == LAYER_ASSIGN)
            return xml_fail(ir->source, inner->xml, TENON_UNSUPPORTED_OPERATOR,
                            "a variable inside a body is not supported");
    return TENON_OK;
}

static TenonStatus slicing_read(const Ir *ir, const xmlNode *xml, Binding *binding)
{
    const struct {
        const char *name;
        int64_t *field, fallback;
    } fields[] = {
        {"axis", &binding->axis, 0},
        {"start", &binding->start, 0},
        {"end", &binding->end, -1},
        {"stride", &binding->stride, 1},
        {"part_size", &binding->part_size, 1},
    };

    for (size_t i = 0; i < N_ITEMS(fields); i++) {
        *fields[i].field = fields[i].fallback;
        if (xml_text(xml, fields[i].name, NULL))
            TENON_TRY(xml_int(ir->source, xml, fields[i].name, fields[i].field));
    }
    if (binding->part_size < 1)
        return xml_fail(ir->source, xml, TENON_MALFORMED_MODEL, "part_size cannot be %" PRId64,
                        binding->part_size);
    return TENON_OK;
}

static gint compare_externals(gconstpointer a, gconstpointer b)
{
    int64_t first = ((const Entry *)a)->binding.external;
    int64_t second = ((const Entry *)b)->binding.external;

    return (first > second) - (first < second);
}

/* Appends the entries of @map for the Parameters or the Results. Outputs have no ids of their own,
 * but are numbered in the order of their external ones. */
static TenonStatus entries_read(const Ir *ir, const Net *body, const xmlNode *map, LayerKind kind,
                                GArray *entries)
{
    const char *side = kind == LAYER_PARAMETER ? "input" : "output";

    FOR_EACH_CHILD (xml, map, side) {
        Entry entry = {.xml = xml};

        TENON_TRY(xml_int(ir->source, xml, "external_port_id", &entry.binding.external));
        TENON_TRY(net_find(ir, body, xml, "internal_layer_id", kind, &entry.layer));
        entry.binding.internal = entry.layer->position;
        if (xml_text(xml, "axis", NULL))
            TENON_TRY(slicing_read(ir, xml, &entry.binding));
        g_array_append_val(entries, entry);
    }
    g_array_sort(entries, compare_externals);
    for (guint i = 0, n_outputs = 0; kind == LAYER_RESULT && i < entries->len; i++) {
        int64_t *external = &g_array_index(entries, Entry, i).binding.external;

        *external = *external < 0 ? -1 : (int64_t)n_outputs++;
    }
    return TENON_OK;
}

static TenonStatus parameters_bind(const Ir *ir, const Layer *layer, const Net *body,
                                   const xmlNode *map)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(Entry));

    TENON_TRY(entries_read(ir, body, map, LAYER_PARAMETER, entries));
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        int64_t input = entry->binding.external;

        if (input < 0 || input >= layer->inputs->len)
            return xml_fail(ir->source, entry->xml, TENON_MALFORMED_MODEL,
                            "external_port_id is %" PRId64 ", but there are %u inputs", input,
                            layer->inputs->len);
        layer_output(entry->layer, 0)->operand = layer_source(layer, (guint)input)->operand;
    }
    FOR_EACH_LAYER (inner, body)
        if (inner->kind == LAYER_PARAMETER && !layer_output(inner, 0)->operand)
            return xml_fail(ir->source, inner->xml, TENON_MALFORMED_MODEL,
                            "the port map of '%s' leaves it out", layer->name);
    return TENON_OK;
}

static TenonStatus branch_read(Ir *ir, const Layer *layer, const char *body_name,
                               const char *map_name, TenonGraph *branch)
{
    g_autoptr(GArray) results = g_array_new(FALSE, FALSE, sizeof(Entry));
    const xmlNode *map = xml_child(layer->xml, map_name);
    g_auto(Net) body = {0};

    TENON_TRY(body_read(ir, layer, body_name, &body));
    TENON_TRY(parameters_bind(ir, layer, &body, map));
    TENON_TRY(graph_add_layers(ir, &body, branch));
    TENON_TRY(entries_read(ir, &body, map, LAYER_RESULT, results));
    for (guint i = 0; i < results->len; i++) {
        const Entry *result = &g_array_index(results, Entry, i);

        if (result->binding.external >= 0)
            tenon_graph_add_output(branch, layer_source(result->layer, 0)->operand, NULL);
    }
    return TENON_OK;
}

TenonStatus branches_read(Ir *ir, const Layer *layer, TenonNode *node)
{
    TENON_TRY(branch_read(ir, layer, "then_body", "then_port_map",
                          tenon_node_add_subgraph(node, "then_branch")));
    return branch_read(ir, layer, "else_body", "else_port_map",
                       tenon_node_add_subgraph(node, "else_branch"));
}

/* Sets attribute @name to one side of the port map, and @purpose to the layer that has it. */
static TenonStatus map_set(const Ir *ir, const Layer *layer, const Net *body, LayerKind kind,
                           const char *name, const char *purpose, TenonNode *node)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(int64_t));

    TENON_TRY(entries_read(ir, body, xml_child(layer->xml, "port_map"), kind, entries));
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);

        g_array_append_vals(numbers, &entry->binding, sizeof(Binding) / sizeof(int64_t));
        if (strcmp(xml_text(entry->xml, "purpose", ""), purpose) == 0)
            tenon_node_set_int(node, purpose, entry->binding.internal);
    }
    tenon_node_set_ints(node, name, numbers->len, (const int64_t *)numbers->data);
    return TENON_OK;
}

static TenonStatus back_edges_set(const Ir *ir, const Layer *layer, const Net *body,
                                  TenonNode *node)
{
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(int64_t));

    FOR_EACH_CHILD (edge, xml_child(layer->xml, "back_edges"), "edge") {
        const Layer *from, *to;

        TENON_TRY(net_find(ir, body, edge, "from-layer", LAYER_RESULT, &from));
        TENON_TRY(net_find(ir, body, edge, "to-layer", LAYER_PARAMETER, &to));
        g_array_append_vals(numbers, (int64_t[]){from->position, to->position}, 2);
    }
    tenon_node_set_ints(node, "back_edges", numbers->len, (const int64_t *)numbers->data);
    return TENON_OK;
}

TenonStatus loop_body_read(Ir *ir, const Layer *layer, TenonNode *node)
{
    TenonGraph *graph = tenon_node_add_subgraph(node, "body");
    g_auto(Net) body = {0};

    TENON_TRY(body_read(ir, layer, "body", &body));
    TENON_TRY(graph_add_layers(ir, &body, graph));
    FOR_EACH_LAYER (inner, &body)
        if (inner->kind == LAYER_RESULT)
            tenon_graph_add_output(graph, layer_source(inner, 0)->operand, NULL);
    TENON_TRY(map_set(ir, layer, &body, LAYER_PARAMETER, "input_map", "current_iteration", node));
    TENON_TRY(map_set(ir, layer, &body, LAYER_RESULT, "output_map", "execution_condition", node));
    return back_edges_set(ir, layer, &body, node);
}
