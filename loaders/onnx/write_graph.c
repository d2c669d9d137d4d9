/* Writing GraphProto, FunctionProto, and their nodes and attributes.
 *
 * Tenon's constants belong to no graph. They become initializers of the model's graph, which its
 * subgraphs see, or the first nodes of a function. */
#include "write.h"

enum { FUNCTION_OPSET = 9 };

/* The model's graph or a function, with all the subgraphs in it. */
typedef struct {
    Writer *writer;
    Opsets *opsets;
    GHashTable *references; /* the names of the caller's attributes; NULL outside a function */
    GHashTable *names;      /* of operands */
    GPtrArray *constants;
    GPtrArray *made_names;
} Unit;

static void unit_clear(Unit *unit)
{
    g_hash_table_unref(unit->names);
    g_ptr_array_unref(unit->constants);
    g_ptr_array_unref(unit->made_names);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Unit, unit_clear)

typedef void (*Visit)(void *context, const TenonGraph *graph);

static void visit_graphs(const TenonGraph *graph, Visit visit, void *context)
{
    visit(context, graph);
    for (size_t i = 0; i < graph->n_nodes; i++)
        for (size_t k = 0; k < graph->nodes[i]->n_attrs; k++)
            if (graph->nodes[i]->attrs[k]->graph)
                visit_graphs(graph->nodes[i]->attrs[k]->graph, visit, context);
}

static void note_list(Unit *unit, size_t n_operands, TenonOperand *const *operands)
{
    for (size_t i = 0; i < n_operands; i++)
        if (operands[i] && g_hash_table_add(unit->names, (gpointer)operands[i]->name) &&
            operands[i]->is_constant)
            g_ptr_array_add(unit->constants, operands[i]);
}

static void note_operands(void *unit, const TenonGraph *graph)
{
    note_list(unit, graph->n_inputs, graph->inputs);
    for (size_t i = 0; i < graph->n_nodes; i++) {
        note_list(unit, graph->nodes[i]->n_inputs, graph->nodes[i]->inputs);
        note_list(unit, graph->nodes[i]->n_outputs, graph->nodes[i]->outputs);
    }
    note_list(unit, graph->n_outputs, graph->outputs);
}

static Unit unit_of(Writer *writer, const TenonGraph *graph, Opsets *opsets)
{
    Unit unit = {writer, opsets, .names = g_hash_table_new(g_str_hash, g_str_equal),
                 .constants = g_ptr_array_new(),
                 .made_names = g_ptr_array_new_with_free_func(g_free)};

    visit_graphs(graph, note_operands, &unit);
    return unit;
}

/* A name like @stem that no operand has. */
static char *make_name(Unit *unit, const char *stem)
{
    char *name;

    do {
        name = g_strdup_printf("%s_out%u", stem, unit->made_names->len);
        g_ptr_array_add(unit->made_names, name);
    } while (g_hash_table_contains(unit->names, name));
    return name;
}

static void note_calls(void *functions, const TenonGraph *graph)
{
    for (size_t i = 0; i < graph->n_nodes; i++) {
        const TenonNode *node = graph->nodes[i];
        GHashTable *given = g_hash_table_lookup(functions, node->opcode);

        for (size_t k = 0; given && k < node->n_attrs; k++)
            g_hash_table_add(given, (gpointer)node->attrs[k]->name);
    }
}

void writer_survey_functions(Writer *writer)
{
    const TenonGraph *model = writer->model;

    for (size_t i = 0; i < model->n_functions; i++)
        g_hash_table_insert(writer->functions, (gpointer)model->functions[i]->opcode,
                            g_hash_table_new(g_str_hash, g_str_equal));
    visit_graphs(model, note_calls, writer->functions);
    for (size_t i = 0; i < model->n_functions; i++)
        visit_graphs(model->functions[i], note_calls, writer->functions);
}

/* Splits "domain::name", or a function's "domain::name:overload". Free *@out_domain and
 * *@out_name. */
static void split_opcode(Writer *writer, const char *opcode, char **out_domain, char **out_name,
                         char **out_overload)
{
    const char *gap = strstr(opcode, "::");

    *out_domain = domain_in(opcode);
    *out_name = g_strdup(gap ? gap + 2 : opcode);
    *out_overload =
        g_hash_table_contains(writer->functions, opcode) ? strchr(*out_name, ':') : NULL;
    if (*out_overload) {
        *(*out_overload)++ = '\0';
        writer_require_ir(writer, 10);
    }
}

static char **names_of(size_t n_operands, TenonOperand *const *operands)
{
    char **names = g_new(char *, n_operands);

    for (size_t i = 0; i < n_operands; i++)
        names[i] = (char *)(operands[i] ? operands[i]->name : "");
    return names;
}

static TenonStatus encode_graph(Unit *unit, Rope *rope, const TenonGraph *graph, const char *name);

static TenonStatus encode_reference(Unit *unit, const TenonAttr *attr, Onnx__AttributeProto *proto)
{
    proto->ref_attr_name = (char *)attr->s;
    proto->type = attribute_type_of(attr->i);
    if (!unit->references || proto->type == TYPE_UNDEFINED)
        return tenon_fail(unit->writer->sink, TENON_INVALID_ATTRIBUTE,
                          "attribute '%s' refers to a caller's '%s', but %s", attr->name, attr->s,
                          unit->references ? "does not give its kind" : "is in no function");
    g_hash_table_add(unit->references, (gpointer)attr->s);
    return TENON_OK;
}

static TenonStatus write_attribute(Unit *unit, Rope *parent, unsigned number, const TenonAttr *attr)
{
    Onnx__AttributeProto proto = ONNX__ATTRIBUTE_PROTO__INIT;
    g_autoptr(Rope) rope = rope_new();
    g_autoptr(Rope) subgraph = attr->kind == TENON_ATTR_GRAPH ? rope_new() : NULL;

    proto.name = (char *)attr->name;
    proto.has_type = true;
    proto.type = attribute_type_of(attr->kind);
    switch (attr->kind) {
    case TENON_ATTR_INT:
        proto.has_i = true;
        proto.i = attr->i;
        break;
    case TENON_ATTR_FLOAT:
        proto.has_f = true;
        proto.f = attr->f;
        break;
    case TENON_ATTR_STRING:
        proto.has_s = true;
        proto.s = (ProtobufCBinaryData){attr->n_values, (uint8_t *)attr->s};
        break;
    case TENON_ATTR_INTS:
        proto.n_ints = attr->n_values;
        proto.ints = (int64_t *)attr->ints;
        break;
    case TENON_ATTR_FLOATS:
        proto.n_floats = attr->n_values;
        proto.floats = (float *)attr->floats;
        break;
    case TENON_ATTR_STRINGS:
        for (size_t i = 0; i < attr->n_values; i++)
            rope_add_bytes(
                rope, FIELD_STRINGS,
                (Span){(const uint8_t *)attr->strings[i].bytes, attr->strings[i].n_bytes});
        break;
    case TENON_ATTR_TENSOR:
        TENON_TRY(write_constant(unit->writer, rope, FIELD_TENSOR, attr->value, attr->name));
        break;
    case TENON_ATTR_TYPE:
        writer_require_ir(unit->writer, 8);
        write_type(unit->writer, rope, FIELD_TYPE, attr->value);
        break;
    case TENON_ATTR_GRAPH:
        TENON_TRY(encode_graph(unit, subgraph, attr->graph, attr->name));
        rope_add_message(rope, FIELD_GRAPH, subgraph);
        break;
    default:
        TENON_TRY(encode_reference(unit, attr, &proto));
    }
    rope_add_fields(rope, &proto.base);
    rope_add_message(parent, number, rope);
    return TENON_OK;
}

static TenonStatus write_node(Unit *unit, Rope *parent, unsigned number, const TenonNode *node,
                              GHashTable *node_names)
{
    Onnx__NodeProto proto = ONNX__NODE_PROTO__INIT;
    g_autofree char **inputs = names_of(node->n_inputs, node->inputs);
    g_autofree char **outputs = names_of(node->n_outputs, node->outputs);
    g_autofree char *domain = NULL, *op_type = NULL;
    g_autoptr(Rope) rope = rope_new();

    TENON_TRY(opsets_add_node(unit->opsets, unit->writer, node));
    split_opcode(unit->writer, node->opcode, &domain, &op_type, &proto.overload);
    proto.domain = *domain ? domain : NULL;
    proto.op_type = op_type;
    /* ONNX's nodes need no names, but may not share one. */
    if (*node->name && g_hash_table_add(node_names, (gpointer)node->name))
        proto.name = (char *)node->name;
    proto.n_input = node->n_inputs;
    proto.input = inputs;
    proto.n_output = node->n_outputs;
    proto.output = outputs;
    rope_add_fields(rope, &proto.base);
    for (size_t i = 0; i < node->n_attrs; i++)
        TENON_TRY(write_attribute(unit, rope, NODE_ATTRIBUTE, node->attrs[i]));
    rope_add_message(parent, number, rope);
    return TENON_OK;
}

/* A node that the graph does not have, and that means the same in every opset. */
static Rope *encode_helper(Unit *unit, const char *op_type, const char *input, const char *output)
{
    Onnx__NodeProto proto = ONNX__NODE_PROTO__INIT;
    Rope *rope = rope_new();

    opsets_add_domain(unit->opsets, "");
    proto.op_type = (char *)op_type;
    proto.n_input = input != NULL;
    proto.input = (char **)&input;
    proto.n_output = 1;
    proto.output = (char **)&output;
    rope_add_fields(rope, &proto.base);
    return rope;
}

/* Writes the nodes as field @number, and gives the names of the outputs. Those of a subgraph or a
 * function must each come from a node of its own, so the others pass through an Identity. */
static TenonStatus write_nodes(Unit *unit, Rope *parent, unsigned number, const TenonGraph *graph,
                               char **output_names)
{
    g_autoptr(GHashTable) node_names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; i < graph->n_nodes; i++)
        TENON_TRY(write_node(unit, parent, number, graph->nodes[i], node_names));
    for (size_t i = 0; graph != unit->writer->model && i < graph->n_outputs; i++) {
        TenonOperand *output = graph->outputs[i];

        if (output->producer && output->producer->graph == graph &&
            g_hash_table_add(listed, output))
            continue;
        output_names[i] = make_name(unit, output->name);

        g_autoptr(Rope) identity = encode_helper(unit, "Identity", output->name, output_names[i]);

        rope_add_message(parent, number, identity);
    }
    return TENON_OK;
}

static TenonStatus encode_graph(Unit *unit, Rope *rope, const TenonGraph *graph, const char *name)
{
    Onnx__GraphProto proto = ONNX__GRAPH_PROTO__INIT;
    g_autofree char **outputs = names_of(graph->n_outputs, graph->outputs);

    const char *own_name = tenon_graph_metadata(graph, "name");

    proto.name = (char *)(own_name && *own_name ? own_name : name);
    proto.doc_string = (char *)tenon_graph_metadata(graph, "graph_description");
    rope_add_fields(rope, &proto.base);
    TENON_TRY(write_nodes(unit, rope, GRAPH_NODE, graph, outputs));
    for (size_t i = 0; i < graph->n_inputs; i++)
        write_value_info(unit->writer, rope, GRAPH_INPUT, graph->inputs[i]->name,
                         graph->inputs[i]->type);
    for (size_t i = 0; i < graph->n_outputs; i++)
        write_value_info(unit->writer, rope, GRAPH_OUTPUT, outputs[i], graph->outputs[i]->type);
    return TENON_OK;
}

TenonStatus write_graph(Writer *writer, Rope *model, Opsets *opsets)
{
    g_auto(Unit) unit = unit_of(writer, writer->model, opsets);
    g_autoptr(Rope) rope = rope_new();

    TENON_TRY(encode_graph(&unit, rope, writer->model, "main"));
    for (guint i = 0; i < unit.constants->len; i++) {
        TenonOperand *constant = unit.constants->pdata[i];
        const TenonValue *value;

        TENON_TRY(tenon_operand_value(constant, &value));
        TENON_TRY(write_constant(writer, rope, GRAPH_INITIALIZER, value, constant->name));
    }
    rope_add_message(model, MODEL_GRAPH, rope);
    return TENON_OK;
}

static TenonStatus write_constant_nodes(Unit *unit, Rope *function)
{
    for (guint i = 0; i < unit->constants->len; i++) {
        TenonOperand *constant = unit->constants->pdata[i];
        TenonAttr value = {TENON_ATTR_INIT, .name = "value", .kind = TENON_ATTR_TENSOR};
        g_autoptr(Rope) node = encode_helper(unit, "Constant", NULL, constant->name);

        TENON_TRY(tenon_operand_value(constant, &value.value));
        TENON_TRY(write_attribute(unit, node, NODE_ATTRIBUTE, &value));
        rope_add_message(function, FUNCTION_NODE, node);
    }
    return TENON_OK;
}

static gint compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Declares each attribute that the body reads or a caller gives, with its default if it has one. */
static TenonStatus write_parameters(Unit *unit, Rope *rope, const TenonGraph *function)
{
    Onnx__FunctionProto proto = ONNX__FUNCTION_PROTO__INIT;
    guint n_names;

    for (size_t i = 0; i < function->n_defaults; i++) {
        writer_require_ir(unit->writer, 9);
        g_hash_table_remove(unit->references, function->defaults[i]->name);
        TENON_TRY(write_attribute(unit, rope, FUNCTION_ATTRIBUTE, function->defaults[i]));
    }

    g_autofree char **names = (char **)g_hash_table_get_keys_as_array(unit->references, &n_names);

    qsort(names, n_names, sizeof *names, compare_names);
    proto.n_attribute = n_names;
    proto.attribute = names;
    rope_add_fields(rope, &proto.base);
    return TENON_OK;
}

TenonStatus write_function(Writer *writer, Rope *model, const TenonGraph *function, Opsets *opsets)
{
    Onnx__FunctionProto proto = ONNX__FUNCTION_PROTO__INIT;
    g_autoptr(Opsets) own_opsets = opsets_new();
    g_auto(Unit) unit = unit_of(writer, function, own_opsets);
    g_autofree char **inputs = names_of(function->n_inputs, function->inputs);
    g_autofree char **outputs = names_of(function->n_outputs, function->outputs);
    g_autofree char *domain = NULL, *name = NULL;
    g_autoptr(Rope) rope = rope_new();

    writer_require_ir(writer, 8);
    unit.references = g_hash_table_lookup(writer->functions, function->opcode);
    TENON_TRY(write_constant_nodes(&unit, rope));
    TENON_TRY(write_nodes(&unit, rope, FUNCTION_NODE, function, outputs));
    TENON_TRY(write_parameters(&unit, rope, function));

    split_opcode(writer, function->opcode, &domain, &name, &proto.overload);
    proto.domain = domain;
    proto.name = name;
    proto.n_input = function->n_inputs;
    proto.input = inputs;
    proto.n_output = function->n_outputs;
    proto.output = outputs;
    rope_add_fields(rope, &proto.base);
    opsets_add_others(opsets, own_opsets);
    opsets_write(own_opsets, opsets, writer, rope, FUNCTION_OPSET);
    rope_add_message(model, MODEL_FUNCTION, rope);
    return TENON_OK;
}
