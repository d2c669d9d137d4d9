/* Reading GraphProto, FunctionProto and their nodes into Tenon's builder. */
#include "graph.h"

#include "tensor.h"
#include "type.h"

static const char *domain_of(const char *field)
{
    return strcmp(text_of(field), "ai.onnx") == 0 ? "" : text_of(field);
}

static char *opcode_of(const char *domain, const char *name, const char *overload)
{
    return g_strconcat(domain_of(domain), *domain_of(domain) ? "::" : "", text_of(name),
                       *text_of(overload) ? ":" : "", text_of(overload), NULL);
}

TenonStatus opsets_read(const TenonGraph *graph, size_t n_imports,
                        Onnx__OperatorSetIdProto *const *imports, GHashTable *opsets)
{
    for (size_t i = 0; i < n_imports; i++) {
        const char *domain = domain_of(imports[i]->domain);
        int64_t version = imports[i]->version;

        if (version < 1 || version >= TENON_NEWEST_OPSET)
            return tenon_fail(graph, TENON_MALFORMED_MODEL,
                              "domain '%s' is imported at opset %" PRId64, domain, version);
        if (!*domain && version > NEWEST_KNOWN_OPSET)
            tenon_graph_warn(graph,
                             "the model uses ONNX opset %" PRId64
                             "; its operators run as they are defined in opset %d",
                             version, NEWEST_KNOWN_OPSET);
        g_hash_table_insert(opsets, (gpointer)domain, GINT_TO_POINTER(version));
    }
    return TENON_OK;
}

static int opset_of(const Scope *scope, const char *domain)
{
    for (; scope; scope = scope->outer)
        if (scope->opsets && g_hash_table_contains(scope->opsets, domain))
            return GPOINTER_TO_INT(g_hash_table_lookup(scope->opsets, domain));
    return TENON_NEWEST_OPSET;
}

static TenonOperand *declare(const Scope *scope, TenonOperand *operand)
{
    g_hash_table_insert(scope->operands, (gpointer)operand->name, operand);
    return operand;
}

/* A name that nothing defines gets an operand all the same, for the verifier to report. */
static TenonOperand *look_up(const Scope *scope, const char *name)
{
    for (const Scope *at = scope; at->operands; at = at->outer)
        if (g_hash_table_contains(at->operands, name))
            return g_hash_table_lookup(at->operands, name);
    return declare(scope, tenon_graph_add_operand(scope->graph, name));
}

static TenonOperand **look_up_all(const Scope *scope, size_t n_names, char *const *names)
{
    TenonOperand **operands = g_new(TenonOperand *, n_names);

    for (size_t i = 0; i < n_names; i++)
        operands[i] = *names[i] ? look_up(scope, names[i]) : NULL;
    return operands;
}

static TenonStatus add_attribute(const Scope *scope, TenonNode *node, Span message)
{
    g_autoptr(Attribute) attribute = NULL;

    TENON_TRY(attribute_read(scope, message, &attribute));

    const TenonAttr *attr = attribute_get(attribute);

    /* Opset 1's hint for in-place use, and tools' own notes, mean nothing to an operator. */
    if (strcmp(attr->name, "consumed_inputs") == 0 || g_str_has_prefix(attr->name, "__"))
        return TENON_OK;
    if (attr->kind == TENON_ATTR_GRAPH)
        return graph_read(scope, attribute_graph(attribute),
                          tenon_node_add_subgraph(node, attr->name));
    tenon_node_set_attr(node, attr->name, attr);
    return TENON_OK;
}

static TenonStatus add_node(const Scope *scope, const Onnx__NodeProto *proto, Span message)
{
    TENON_TRY(
        tenon_count_memory(scope->graph, (proto->n_input + proto->n_output) * sizeof(void *)));

    g_autofree char *opcode = opcode_of(proto->domain, proto->op_type, proto->overload);
    g_autofree TenonOperand **inputs = look_up_all(scope, proto->n_input, proto->input);
    g_autofree TenonOperand **outputs = look_up_all(scope, proto->n_output, proto->output);

    if (!*text_of(proto->op_type))
        return tenon_fail(scope->graph, TENON_MALFORMED_MODEL, "node '%s' has no op_type",
                          text_of(proto->name));

    TenonNode *node =
        tenon_graph_add_node(scope->graph, opcode, opset_of(scope, domain_of(proto->domain)),
                             proto->name, proto->n_input, inputs, proto->n_output, outputs);

    for (Span attribute; wire_next(&message, NODE_ATTRIBUTE, &attribute);)
        TENON_TRY(add_attribute(scope, node, attribute));
    return TENON_OK;
}

/* All outputs are declared first, since nodes may be stored in any order. */
static TenonStatus add_nodes(const Scope *scope, Span message, unsigned field)
{
    g_autoptr(GPtrArray) protos = g_ptr_array_new_with_free_func(message_free);
    Span rest = message, node;

    while (wire_next(&rest, field, &node)) {
        Onnx__NodeProto *proto = NULL;

        TENON_TRY(wire_unpack(scope->graph, &onnx__node_proto__descriptor, node,
                              LIFT(NODE_ATTRIBUTE), &proto));
        g_ptr_array_add(protos, proto);
        for (size_t i = 0; i < proto->n_output; i++)
            if (*proto->output[i] && !g_hash_table_contains(scope->operands, proto->output[i]))
                declare(scope, tenon_graph_add_operand(scope->graph, proto->output[i]));
    }
    for (guint i = 0; i < protos->len && wire_next(&message, field, &node); i++)
        TENON_TRY(add_node(scope, protos->pdata[i], node));
    return TENON_OK;
}

static TenonStatus add_initializers(const Scope *scope, Span message, unsigned field)
{
    for (Span initializer; wire_next(&message, field, &initializer);) {
        g_auto(Tensor) tensor = {0};

        TENON_TRY(field == GRAPH_INITIALIZER
                      ? tensor_read(scope->source, scope->source, initializer, &tensor)
                      : tensor_read_sparse(scope->source, initializer, &tensor));
        declare(scope, tenon_graph_add_constant(scope->graph, tensor.name, &tensor.value));
    }
    return TENON_OK;
}

static TenonStatus add_input(const Scope *scope, const Onnx__ValueInfoProto *input)
{
    const TenonOperand *known = g_hash_table_lookup(scope->operands, text_of(input->name));
    Type type;

    /* Old models list their weights as inputs too. */
    if (known && known->is_constant)
        return TENON_OK;
    TENON_TRY(type_read(scope->graph, span_of(input->type), &type));
    declare(scope, tenon_graph_add_input(scope->graph, input->name, type.levels));
    return TENON_OK;
}

static void note_overridables(const Scope *scope, const Onnx__GraphProto *proto)
{
    g_autoptr(GString) lines = g_string_new(NULL);

    for (size_t i = 0; i < proto->n_input; i++) {
        const TenonOperand *input =
            g_hash_table_lookup(scope->operands, text_of(proto->input[i]->name));

        if (input && input->is_constant && !strchr(input->name, '\n'))
            g_string_append_printf(lines, "%s\n", input->name);
    }
    metadata_read(scope->graph, "overridable", lines->str);
}

static TenonStatus add_output(const Scope *scope, const Onnx__ValueInfoProto *output)
{
    Type type;

    TENON_TRY(type_read(scope->graph, span_of(output->type), &type));
    tenon_graph_add_output(scope->graph, look_up(scope, text_of(output->name)), type.levels);
    return TENON_OK;
}

/* value_info is not read: it is often stale, and inference finds all that it could say. */
TenonStatus graph_read(const Scope *outer, Span message, TenonGraph *graph)
{
    if (outer->depth > MAX_GRAPH_DEPTH)
        return tenon_fail(graph, TENON_LIMIT_EXCEEDED, "subgraphs nest deeper than %d",
                          MAX_GRAPH_DEPTH);

    g_autoptr(GHashTable) operands = g_hash_table_new(g_str_hash, g_str_equal);
    Scope scope = {outer, outer->source, NULL, graph, operands, outer->depth + 1};
    AUTO_MESSAGE Onnx__GraphProto *proto = NULL;

    TENON_TRY(wire_unpack(
        graph, &onnx__graph_proto__descriptor, message,
        LIFT(GRAPH_NODE) | LIFT(GRAPH_INITIALIZER) | LIFT(GRAPH_SPARSE_INITIALIZER), &proto));
    if (outer->depth == 0) {
        metadata_read(graph, "name", proto->name);
        metadata_read(graph, "graph_description", proto->doc_string);
    }
    TENON_TRY(add_initializers(&scope, message, GRAPH_INITIALIZER));
    TENON_TRY(add_initializers(&scope, message, GRAPH_SPARSE_INITIALIZER));
    for (size_t i = 0; i < proto->n_input; i++)
        TENON_TRY(add_input(&scope, proto->input[i]));
    if (outer->depth == 0)
        note_overridables(&scope, proto);
    TENON_TRY(add_nodes(&scope, message, GRAPH_NODE));
    for (size_t i = 0; i < proto->n_output; i++)
        TENON_TRY(add_output(&scope, proto->output[i]));
    return TENON_OK;
}

/* Moves @scope from the model's graph into the new function's body. */
static TenonStatus begin_function(Scope *scope, const char *opcode, Span message)
{
    g_autoptr(GPtrArray) attributes =
        g_ptr_array_new_with_free_func((GDestroyNotify)attribute_free);
    g_autoptr(GPtrArray) defaults = g_ptr_array_new();

    for (Span field; wire_next(&message, FUNCTION_ATTRIBUTE, &field);) {
        Attribute *attribute;

        TENON_TRY(attribute_read(scope, field, &attribute));
        g_ptr_array_add(attributes, attribute);
        g_ptr_array_add(defaults, (gpointer)attribute_get(attribute));
    }
    scope->graph = tenon_graph_add_function(scope->graph, opcode, defaults->len,
                                            (const TenonAttr *const *)defaults->pdata);
    return TENON_OK;
}

TenonStatus function_read(const Scope *model, Span message, TenonGraph *graph)
{
    AUTO_MESSAGE Onnx__FunctionProto *proto = NULL;

    TENON_TRY(wire_unpack(graph, &onnx__function_proto__descriptor, message,
                          LIFT(FUNCTION_NODE) | LIFT(FUNCTION_ATTRIBUTE), &proto));

    g_autofree char *opcode = opcode_of(proto->domain, proto->name, proto->overload);
    g_autoptr(GHashTable) opsets = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) operands = g_hash_table_new(g_str_hash, g_str_equal);
    Scope scope = {model, model->source, opsets, graph, operands, 1};

    TENON_TRY(opsets_read(graph, proto->n_opset_import, proto->opset_import, opsets));
    TENON_TRY(begin_function(&scope, opcode, message));
    for (size_t i = 0; i < proto->n_input; i++)
        declare(&scope, tenon_graph_add_input(scope.graph, proto->input[i], NULL));
    TENON_TRY(add_nodes(&scope, message, FUNCTION_NODE));
    for (size_t i = 0; i < proto->n_output; i++)
        tenon_graph_add_output(scope.graph, look_up(&scope, proto->output[i]), NULL);
    return TENON_OK;
}
