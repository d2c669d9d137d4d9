/* Reading layers, ports and edges, and checking that they fit together. */
#include "ir.h"

static const struct {
    const char *type;
    guint least_inputs, most_inputs, least_outputs, most_outputs;
} kinds[N_LAYER_KINDS] = {
    [LAYER_OTHER] = {"layer", 0, G_MAXUINT, 0, G_MAXUINT},
    [LAYER_PARAMETER] = {"Parameter", 0, 0, 1, 1},
    [LAYER_RESULT] = {"Result", 1, 1, 0, 1},
    [LAYER_CONSTANT] = {"Const", 0, 0, 1, 1},
    [LAYER_READ_VALUE] = {"ReadValue", 0, 1, 1, 1},
    [LAYER_ASSIGN] = {"Assign", 1, 1, 0, 1},
    [LAYER_IF] = {"If", 1, G_MAXUINT, 0, G_MAXUINT},
};

static LayerKind kind_of(const char *type)
{
    LayerKind kind = N_LAYER_KINDS - 1;

    while (kind != LAYER_OTHER && g_ascii_strcasecmp(type, kinds[kind].type) != 0)
        kind--;
    return g_ascii_strcasecmp(type, "Constant") == 0 ? LAYER_CONSTANT : kind;
}

static void layer_free(gpointer data)
{
    Layer *layer = data;

    if (!layer)
        return;
    g_ptr_array_unref(layer->inputs);
    g_ptr_array_unref(layer->outputs);
    g_free(layer);
}

/* Names a port for the table that edges look in, and for messages. @side is "input" or "output". */
static char *port_key(const char *side, int64_t port_id, int64_t layer_id)
{
    return g_strdup_printf("%s port %" PRId64 " of layer %" PRId64, side, port_id, layer_id);
}

static TenonStatus ports_read(const Ir *ir, Layer *layer, const char *side, GPtrArray *list,
                              GHashTable *ports)
{
    FOR_EACH_CHILD (xml, xml_child(layer->xml, side), "port") {
        Port *port = g_memdup2(&(Port){xml, layer, list->len}, sizeof *port);
        int64_t id;

        g_ptr_array_add(list, port);
        TENON_TRY(xml_int(ir->source, xml, "id", &id));
        if (!g_hash_table_insert(ports, port_key(side, id, layer->id), port))
            return xml_fail(ir->source, xml, TENON_MALFORMED_MODEL,
                            "two %s ports have the id %" PRId64, side, id);
    }
    return TENON_OK;
}

static TenonStatus layer_read(const Ir *ir, Layer *layer, Net *net, GHashTable *ports)
{
    TENON_TRY(xml_int(ir->source, layer->xml, "id", &layer->id));
    if (!*layer->type)
        return xml_fail(ir->source, layer->xml, TENON_MALFORMED_MODEL, "<layer> has no type");
    if (!g_hash_table_insert(net->ids, &layer->id, layer))
        return xml_fail(ir->source, layer->xml, TENON_MALFORMED_MODEL,
                        "an earlier layer has the id %" PRId64 " too", layer->id);
    TENON_TRY(ports_read(ir, layer, "input", layer->inputs, ports));
    TENON_TRY(ports_read(ir, layer, "output", layer->outputs, ports));

    guint n_inputs = layer->inputs->len, n_outputs = layer->outputs->len;

    if (n_inputs < kinds[layer->kind].least_inputs || n_inputs > kinds[layer->kind].most_inputs ||
        n_outputs < kinds[layer->kind].least_outputs || n_outputs > kinds[layer->kind].most_outputs)
        return xml_fail(ir->source, layer->xml, TENON_MALFORMED_MODEL,
                        "it cannot have %u input ports and %u output ports", n_inputs, n_outputs);
    return TENON_OK;
}

static TenonStatus layers_read(const Ir *ir, const xmlNode *layers, Net *net, GHashTable *ports)
{
    guint counts[N_LAYER_KINDS] = {0};

    FOR_EACH_CHILD (xml, layers, "layer") {
        Layer *layer = g_new(Layer, 1);
        const char *type = xml_text(xml, "type", "");
        LayerKind kind = kind_of(type);

        *layer = (Layer){
            .xml = xml,
            .data = xml_child(xml, "data"),
            .name = xml_text(xml, "name", ""),
            .type = type,
            .kind = kind,
            .position = counts[kind]++,
            .inputs = g_ptr_array_new_with_free_func(g_free),
            .outputs = g_ptr_array_new_with_free_func(g_free),
        };
        g_ptr_array_add(net->layers, layer);
        TENON_TRY(layer_read(ir, layer, net, ports));
    }
    g_ptr_array_add(net->layers, NULL);
    return TENON_OK;
}

static TenonStatus edge_end(const Ir *ir, const Net *net, GHashTable *ports, const xmlNode *edge,
                            bool is_start, Port **out_port)
{
    const char *side = is_start ? "output" : "input", *verb = is_start ? "comes from" : "leads to";
    int64_t layer_id, port_id;

    TENON_TRY(xml_int(ir->source, edge, is_start ? "from-layer" : "to-layer", &layer_id));
    TENON_TRY(xml_int(ir->source, edge, is_start ? "from-port" : "to-port", &port_id));

    const Layer *layer = g_hash_table_lookup(net->ids, &layer_id);
    g_autofree char *key = port_key(side, port_id, layer_id);

    if (!layer)
        return xml_fail(ir->source, edge, TENON_MALFORMED_MODEL,
                        "an edge %s layer %" PRId64 ", but no layer has that id", verb, layer_id);
    *out_port = g_hash_table_lookup(ports, key);
    if (!*out_port)
        return xml_fail(ir->source, edge, TENON_MALFORMED_MODEL,
                        "an edge %s %s, but '%s' has no such port", verb, key, layer->name);
    return TENON_OK;
}

static TenonStatus edge_read(const Ir *ir, const Net *net, GHashTable *ports, const xmlNode *edge)
{
    Port *from, *to;

    TENON_TRY(edge_end(ir, net, ports, edge, true, &from));
    TENON_TRY(edge_end(ir, net, ports, edge, false, &to));
    if (from->layer->kind == LAYER_RESULT)
        return xml_fail(ir->source, edge, TENON_MALFORMED_MODEL,
                        "an edge comes from '%s', which is a Result", from->layer->name);
    if (to->source)
        return xml_fail(ir->source, edge, TENON_MALFORMED_MODEL,
                        "a second edge leads to input %u of '%s'", to->index, to->layer->name);
    to->source = from;
    from->is_read = true;
    from->is_binary_kernel |=
        to->index == 1 && g_ascii_strcasecmp(to->layer->type, "BinaryConvolution") == 0;
    return TENON_OK;
}

TenonStatus net_read(const Ir *ir, const xmlNode *xml, Net *out_net)
{
    g_autoptr(GHashTable) ports = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const xmlNode *layers = xml_child(xml, "layers");

    *out_net = (Net){g_ptr_array_new_with_free_func(layer_free),
                     g_hash_table_new(g_int64_hash, g_int64_equal)};
    if (!layers)
        return xml_fail(ir->source, xml, TENON_MALFORMED_MODEL, "<%s> has no <layers>",
                        (const char *)xml->name);
    TENON_TRY(layers_read(ir, layers, out_net, ports));
    FOR_EACH_CHILD (edge, xml_child(xml, "edges"), "edge")
        TENON_TRY(edge_read(ir, out_net, ports, edge));
    FOR_EACH_LAYER (layer, out_net)
        for (guint i = 0; i < layer->inputs->len; i++)
            if (!layer_source(layer, i))
                return xml_fail(ir->source, layer->xml, TENON_MALFORMED_MODEL,
                                "no edge leads to input %u", i);
    return TENON_OK;
}

void net_clear(Net *net)
{
    g_clear_pointer(&net->ids, g_hash_table_unref);
    g_clear_pointer(&net->layers, g_ptr_array_unref);
}

TenonStatus net_find(const Ir *ir, const Net *net, const xmlNode *xml, const char *name,
                     LayerKind kind, const Layer **out_layer)
{
    int64_t id;

    TENON_TRY(xml_int(ir->source, xml, name, &id));
    *out_layer = g_hash_table_lookup(net->ids, &id);
    if (!*out_layer || (*out_layer)->kind != kind)
        return xml_fail(ir->source, xml, TENON_MALFORMED_MODEL,
                        "%s is %" PRId64 ", but no %s of the body has that id", name, id,
                        kinds[kind].type);
    return TENON_OK;
}
