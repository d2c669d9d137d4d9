/* From layers to nodes and operands. A layer of type X becomes an `openvino::X`, or a user's X, and
 * that operator says what its attributes mean. */
#include "common/util.h"
#include "ir.h"

#define DOMAIN "openvino"

static void keep_least(GString *least, const char *name)
{
    if (*name && (least->len == 0 || strcmp(name, least->str) < 0))
        g_string_assign(least, name);
}

/* Of the names in @list, which commas part unless they are escaped, OpenVINO reports the least. */
static GString *least_name(const char *list)
{
    GString *least = g_string_new(NULL);
    g_autoptr(GString) name = g_string_new(NULL);

    for (const char *at = list; *at; at++) {
        if (*at == ',') {
            keep_least(least, name->str);
            g_string_truncate(name, 0);
        } else {
            at += at[0] == '\\' && at[1] == ',';
            g_string_append_c(name, *at);
        }
    }
    keep_least(least, name->str);
    return least;
}

/* The name of the tensor at @port, to be freed. Its layer's name stands in for none, and in version
 * 10 is among the names of a model's ends. */
static char *port_name(const Ir *ir, const Port *port, bool is_end)
{
    const Layer *layer = port->layer;
    GString *least = least_name(xml_text(port->xml, "names", ""));

    if (least->len == 0 || (is_end && ir->version == 10)) {
        g_autofree char *own = layer->outputs->len > 1
                                   ? g_strdup_printf("%s.%u", layer->name, port->index)
                                   : g_strdup(layer->name);

        keep_least(least, own);
    }
    return g_string_free(least, FALSE);
}

TenonOperand *graph_pass_on(TenonGraph *graph, TenonOperand *x, TenonDType dtype, TenonOperand *y)
{
    TenonNode *node = tenon_graph_add_node(graph, dtype ? "Cast" : "Identity", TENON_NEWEST_OPSET,
                                           NULL, 1, &x, 1, &y);

    if (dtype)
        tenon_node_set_int(node, "to", dtype);
    return y;
}

static TenonStatus parameter_add(const Ir *ir, Port *port, TenonGraph *graph, const char *name)
{
    Type type;

    TENON_TRY(type_read(ir, port->layer, "element_type", "shape", &type));
    port->operand = tenon_graph_add_input(graph, name, type.value.dtype ? &type.value : NULL);
    return TENON_OK;
}

static TenonStatus weights_add(Ir *ir, Port *port, TenonGraph *graph, const char *name)
{
    TENON_TRY(constant_add(ir, port->layer, graph, name, &port->operand));

    TenonDType stored = port->operand->type->dtype;

    if (computed_dtype(ir, stored) != stored)
        port->operand = graph_pass_on(graph, port->operand, computed_dtype(ir, stored),
                                      tenon_graph_add_operand(graph, NULL));
    return TENON_OK;
}

/* A further output that nobody reads or names is left out, so that it need not be computed. */
static TenonStatus operand_add(Ir *ir, Port *port, TenonGraph *graph)
{
    LayerKind kind = port->layer->kind;
    g_autofree char *name = port_name(ir, port, kind == LAYER_PARAMETER);

    if (port->operand)
        return TENON_OK;
    if (kind == LAYER_PARAMETER)
        return parameter_add(ir, port, graph, name);
    if (kind == LAYER_CONSTANT)
        return weights_add(ir, port, graph, name);
    if (port->index == 0 || port->is_read || xml_text(port->xml, "names", NULL))
        port->operand = tenon_graph_add_operand(graph, name);
    return TENON_OK;
}

/* Adds a node for @layer, with the first @n_inputs of its inputs. */
static TenonNode *node_add(const Layer *layer, TenonGraph *graph, const char *opcode, int opset,
                           guint n_inputs)
{
    guint n_outputs = layer->outputs->len;
    g_autofree TenonOperand **operands = g_new(TenonOperand *, n_inputs + n_outputs + 1);

    for (guint i = 0; i < n_inputs; i++)
        operands[i] = layer_source(layer, i)->operand;
    for (guint i = 0; i < n_outputs; i++)
        operands[n_inputs + i] = layer_output(layer, i)->operand;
    return tenon_graph_add_node(graph, opcode, opset, layer->name, n_inputs, operands, n_outputs,
                                operands + n_inputs);
}

/* The N of "opsetN", or 0 for any other version. */
static int opset_number(const char *version)
{
    int64_t number = 0;

    if (g_str_has_prefix(version, "opset"))
        g_ascii_string_to_signed(version + strlen("opset"), 10, 1, INT32_MAX, &number, NULL);
    return (int)number;
}

/* The opset in which OpenVINO looks for its own layer @opcode. */
static int own_opset(const char *opcode, const char *version)
{
    static const char *const late[] = {DOMAIN "::MVN", DOMAIN "::ROIPooling", DOMAIN "::ReorgYolo",
                                       NULL};
    int opset = opset_number(version);

    if (opset == 0)
        return strcmp(version, "experimental") == 0 || strcmp(version, "extension") == 0
                   ? 6
                   : TENON_NEWEST_OPSET;
    return opset == 1 && g_strv_contains(late, opcode) ? 2 : opset;
}

/* As in OpenVINO, an attribute that the operator does not have is ignored. */
static TenonStatus attributes_parse(const Ir *ir, const Layer *layer, TenonNode *node)
{
    for (const xmlAttr *at = layer->data ? layer->data->properties : NULL; at; at = at->next) {
        const char *name = (const char *)at->name, *text = xml_value(at);

        if (computed_dtype(ir, TENON_F16) != TENON_F16 && g_str_has_suffix(name, "_type") &&
            g_ascii_strcasecmp(text, "f16") == 0)
            text = "f32";

        TenonStatus status = tenon_node_parse_attr(node, name, text);

        /* Old converters write a number that has no value as nothing. */
        if (status != TENON_OK && status != TENON_NOT_FOUND && *text)
            return status;
    }
    return TENON_OK;
}

/* Keeps what the file says of a layer that no plugin serves, for `tenon info` and for a cut. */
static TenonStatus missing_node_add(const Ir *ir, const Layer *layer, TenonGraph *graph, int opset)
{
    g_autofree char *opcode = g_strconcat(DOMAIN "::", layer->type, NULL);
    TenonNode *node = node_add(layer, graph, opcode, opset, layer->inputs->len);

    for (const xmlAttr *at = layer->data ? layer->data->properties : NULL; at; at = at->next)
        tenon_node_set_string(node, (const char *)at->name, xml_value(at));
    for (guint i = 0; i < layer->outputs->len; i++) {
        const Port *port = layer_output(layer, i);
        Type type;

        TENON_TRY(type_of_port(ir, port, &type));
        if (port->operand && type.value.dtype)
            tenon_operand_set_type(port->operand, &type.value);
    }
    return TENON_OK;
}

static TenonStatus layer_node_add(Ir *ir, const Layer *layer, TenonGraph *graph)
{
    const char *version = xml_text(layer->xml, "version", "");
    int opset = opset_number(version);
    /* A layer of somebody's own set may be named like one of OpenVINO's. */
    const char *opcode =
        opset || !*version ? NULL : tenon_graph_find_opcode(graph, version, layer->type);

    opcode = opcode ? opcode : tenon_graph_find_opcode(graph, DOMAIN, layer->type);
    if (!opcode)
        return missing_node_add(ir, layer, graph, MAX(opset, 1));
    ir->newest_opset = MAX(ir->newest_opset, opset);
    opset = g_str_has_prefix(opcode, DOMAIN "::") ? own_opset(opcode, version) : MAX(opset, 1);

    TenonNode *node = node_add(layer, graph, opcode, opset, layer->inputs->len);

    TENON_TRY(attributes_parse(ir, layer, node));
    return xml_child(layer->xml, "body") ? loop_body_read(ir, layer, node) : TENON_OK;
}

TenonStatus graph_add_layers(Ir *ir, const Net *net, TenonGraph *graph)
{
    FOR_EACH_LAYER (layer, net)
        for (guint i = 0; i < layer->outputs->len; i++)
            TENON_TRY(operand_add(ir, layer_output(layer, i), graph));
    FOR_EACH_LAYER (layer, net) {
        if (layer->kind == LAYER_IF)
            TENON_TRY(
                branches_read(ir, layer, node_add(layer, graph, "If", TENON_NEWEST_OPSET, 1)));
        else if (layer->kind == LAYER_OTHER)
            TENON_TRY(layer_node_add(ir, layer, graph));
    }
    return TENON_OK;
}

/* What OpenVINO converts an output of version 10 to, or TENON_NO_DTYPE. */
static TenonDType legacy_dtype(TenonDType dtype)
{
    if (tenon_dtype_in(dtype, TENON_DTYPES(TENON_I32, TENON_I64, TENON_U32, TENON_U64)))
        return TENON_I32;
    return dtype == TENON_NO_DTYPE || dtype == TENON_F32 ? TENON_NO_DTYPE : TENON_F32;
}

static TenonStatus result_add(const Ir *ir, const Layer *layer, TenonGraph *graph)
{
    const Port *port = layer_source(layer, 0);
    g_autoptr(GString) own_name = least_name(xml_text(layer->xml, "output_names", ""));
    g_autofree char *name = own_name->len ? g_strdup(own_name->str) : port_name(ir, port, true);
    TenonOperand *output = port->operand;
    Type type;

    TENON_TRY(tenon_count_memory(graph, strlen(name)));
    TENON_TRY(type_of_port(ir, port, &type));

    TenonDType dtype = ir->version == 10 ? legacy_dtype(type.value.dtype) : TENON_NO_DTYPE;

    if (dtype || strcmp(name, output->name) != 0)
        output = graph_pass_on(graph, output, dtype, tenon_graph_add_operand(graph, name));
    tenon_graph_add_output(graph, output, NULL);
    return TENON_OK;
}

TenonStatus graph_add_results(const Ir *ir, const Net *net, TenonGraph *graph)
{
    FOR_EACH_LAYER (layer, net)
        if (layer->kind == LAYER_RESULT)
            TENON_TRY(result_add(ir, layer, graph));
    return TENON_OK;
}
