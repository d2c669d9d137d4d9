/* Drafting the operators that a model lacks, from what its nodes show of them. */
#include "draft.h"

static const char *const kind_names[] = {"tensor", "sequence", "optional", "map"};
static const char *const attr_kind_names[] = {NULL,     "int",     "float",  "string", "ints",
                                              "floats", "strings", "tensor", "type",   "graph"};

/* One input or output, over all the nodes of an operator. */
typedef struct {
    uint64_t dtypes;
    unsigned containers;
    const TenonValue *example; /* a type that is known, or NULL */
    bool is_optional;
    bool is_unknown;      /* at some node */
    bool is_unlike_first; /* at some node, its type is not known to be input 0's */
} Slot;

static const TenonValue *type_at(const TenonNode *node, bool is_output, size_t index)
{
    size_t n_operands = is_output ? node->n_outputs : node->n_inputs;
    TenonOperand *const *operands = is_output ? node->outputs : node->inputs;

    return index < n_operands && operands[index] ? operands[index]->type : NULL;
}

static Slot slot_of(const GPtrArray *nodes, bool is_output, size_t index)
{
    Slot slot = {0};

    for (guint i = 0; i < nodes->len; i++) {
        const TenonValue *type = type_at(nodes->pdata[i], is_output, index);
        const TenonValue *first = type_at(nodes->pdata[i], false, 0);

        if (!type) {
            slot.is_optional = true;
        } else if (type->kind == TENON_TENSOR && type->dtype == TENON_NO_DTYPE) {
            slot.is_unknown = slot.is_unlike_first = true;
        } else {
            slot.example = type;
            slot.dtypes |= type->kind == TENON_TENSOR ? TENON_DTYPES(type->dtype) : 0;
            slot.containers |= type->kind == TENON_TENSOR ? 0 : 1U << type->kind;
            slot.is_unlike_first |= !first || type->kind != TENON_TENSOR ||
                                    first->kind != TENON_TENSOR || first->dtype != type->dtype;
        }
    }
    return slot;
}

static size_t count_slots(const GPtrArray *nodes, bool is_output)
{
    size_t n_slots = is_output;

    for (guint i = 0; i < nodes->len; i++) {
        const TenonNode *node = nodes->pdata[i];

        n_slots = MAX(n_slots, is_output ? node->n_outputs : node->n_inputs);
    }
    return n_slots;
}

static void append_types(GString *text, Slot slot)
{
    if (slot.is_unknown || !slot.example)
        g_string_append(text, "tensor|");
    for (TenonDType dtype = TENON_F32; !slot.is_unknown && tenon_dtype_info(dtype).n_bits; dtype++)
        if (tenon_dtype_in(dtype, slot.dtypes))
            g_string_append_printf(text, "%s|", tenon_dtype_name(dtype));
    for (unsigned kind = TENON_SEQUENCE; kind <= TENON_MAP; kind++)
        if (slot.containers >> kind & 1)
            g_string_append_printf(text, "%s|", kind_names[kind]);
    g_string_truncate(text, text->len - 1);
}

/* Whether @slot is one of the places where T stands: input 0's several types, and their like. */
static bool is_variable(const GPtrArray *nodes, Slot slot)
{
    return slot.example && !slot.is_unlike_first && __builtin_popcountll(slot.dtypes) > 1 &&
           !slot_of(nodes, false, 0).is_unlike_first;
}

static void append_ports(GString *text, const GPtrArray *nodes, bool is_output)
{
    for (size_t i = 0, n_slots = count_slots(nodes, is_output); i < n_slots; i++) {
        Slot slot = slot_of(nodes, is_output, i);

        g_string_append_printf(text, "%s%c%zu%s: ", i > 0 ? ", " : "", is_output ? 'y' : 'x', i,
                               slot.is_optional ? "?" : "");
        if (!is_variable(nodes, slot))
            append_types(text, slot);
        else if (is_output || i > 0)
            g_string_append(text, "T");
        else
            append_types(g_string_append(text, "T="), slot);
    }
}

static void append_attr(GString *text, const GPtrArray *nodes, const TenonAttr *attr)
{
    const TenonNode *first = nodes->pdata[0];
    int64_t kind = attr->kind == TENON_ATTR_REFERENCE ? attr->i : attr->kind;
    bool is_optional = false;

    if (!g_regex_match_simple("^[-./0-9A-Z_a-z]+\\z", attr->name, G_REGEX_RAW, 0) ||
        kind < TENON_ATTR_INT || kind > TENON_ATTR_GRAPH) {
        tenon_graph_warn(first->graph, "no descriptor can declare attribute '%s' of %s", attr->name,
                         first->opcode);
        return;
    }
    for (guint i = 0; i < nodes->len; i++) {
        TenonAttrKind other = tenon_node_attr(nodes->pdata[i], attr->name)->kind;
        bool is_stated = other != TENON_ATTR_NONE && other != TENON_ATTR_REFERENCE;

        is_optional |= !is_stated;
        if (is_stated && other != kind) {
            tenon_graph_warn(first->graph, "attribute '%s' of %s holds both %s and %s", attr->name,
                             first->opcode, attr_kind_names[kind], attr_kind_names[other]);
            break;
        }
    }
    g_string_append_printf(text, "%s%s%s: %s", text->len ? ", " : "", attr->name,
                           is_optional ? "?" : "", attr_kind_names[kind]);
}

static void append_attrs(GString *text, const GPtrArray *nodes)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < nodes->len; i++) {
        const TenonNode *node = nodes->pdata[i];

        for (size_t k = 0; k < node->n_attrs; k++)
            if (g_hash_table_add(seen, (gpointer)node->attrs[k]->name))
                append_attr(text, nodes, node->attrs[k]);
    }
}

static void append_type_literal(GString *source, const TenonValue *type)
{
    g_autofree char *kind = g_ascii_strup(kind_names[type->kind], -1);

    g_string_append_printf(source, "&(TenonValue){TENON_VALUE_INIT, .kind = TENON_%s", kind);
    if (type->dtype != TENON_NO_DTYPE)
        g_string_append_printf(source, ", .dtype = %d /* %s */", type->dtype,
                               tenon_dtype_name(type->dtype));
    if (type->item_type)
        append_type_literal(g_string_append(source, ",\n        .item_type = "), type->item_type);
    g_string_append_c(source, '}');
}

/* The statements of an `infer_types` for the outputs that the signature leaves open. */
static void append_typing(GString *body, const GPtrArray *nodes)
{
    bool has_first = count_slots(nodes, false) > 0 && !slot_of(nodes, false, 0).is_optional;

    for (size_t i = 0, n_slots = count_slots(nodes, true); i < n_slots; i++) {
        Slot slot = slot_of(nodes, true, i);
        bool is_sure = !slot.is_unknown &&
                       __builtin_popcountll(slot.dtypes) + __builtin_popcount(slot.containers) == 1;

        if (is_variable(nodes, slot) || (is_sure && !slot.containers))
            continue;
        if (!is_sure)
            g_string_append(body, "    /* A guess: the model does not settle this type. */\n");
        g_string_append_printf(body, "    TENON_TRY(tenon_set_type(call, %zu, ", i);
        if (!slot.example && has_first && !slot_of(nodes, false, 0).containers)
            g_string_append(body, "tenon_input(call, 0)");
        else
            append_type_literal(body,
                                slot.example ? slot.example : &(TenonValue){.dtype = TENON_F32});
        g_string_append(body, "));\n");
    }
}

static void append_opsets(GString *source, const GPtrArray *nodes)
{
    int since = TENON_NEWEST_OPSET, until = 0;

    for (guint i = 0; i < nodes->len; i++) {
        since = MIN(since, ((const TenonNode *)nodes->pdata[i])->opset);
        until = MAX(until, ((const TenonNode *)nodes->pdata[i])->opset);
    }
    if (since != TENON_NEWEST_OPSET)
        g_string_append_printf(source, "    .since = %d,\n", since);
    if (until != TENON_NEWEST_OPSET)
        g_string_append_printf(source, "    .until = %d,\n", until);
}

static void draft_op(Draft *draft, const GPtrArray *nodes)
{
    const char *opcode = ((const TenonNode *)nodes->pdata[0])->opcode;
    g_autofree char *stem = draft_add_op(draft, opcode);
    g_autoptr(GString) signature = g_string_new(NULL), attributes = g_string_new(NULL),
                       typing = g_string_new(NULL);
    GString *source = draft->source;

    append_ports(signature, nodes, false);
    append_ports(g_string_append(signature, " -> "), nodes, true);
    append_attrs(attributes, nodes);
    append_typing(typing, nodes);
    if (typing->len > 0)
        g_string_append_printf(
            source,
            "static TenonStatus %s_types(TenonCall *call)\n{\n%s    return TENON_OK;\n}\n\n", stem,
            typing->str);
    g_string_append_printf(
        source,
        "/* Check the inputs' shapes here, and give each output's with tenon_set_shape(). */\n"
        "static TenonStatus %s_infer(TenonCall *call)\n"
        "{\n"
        "    (void)call;\n"
        "    return TENON_OK;\n"
        "}\n\n"
        "/* Read tenon_input(call, i) and tenon_attr(call, name); write tenon_output(call, i). */\n"
        "static TenonStatus %s_run(TenonCall *call)\n"
        "{\n"
        "    return tenon_fail(call, TENON_PLUGIN_ERROR, \"%%s() is not written yet\", __func__);\n"
        "}\n\n"
        "/* As the model uses it. `tensor` stands where the model does not give the type. */\n",
        stem, stem);
    draft_begin_descriptor(draft, opcode);
    append_opsets(source, nodes);
    g_string_append_printf(source, "    .signature = \"%s\",\n", g_strchug(signature->str));
    if (attributes->len > 0)
        g_string_append_printf(source, "    .attributes = \"%s\",\n", attributes->str);
    if (typing->len > 0)
        g_string_append_printf(source, "    .infer_types = %s_types,\n", stem);
    g_string_append_printf(source, "    .infer = %s_infer,\n    .run = %s_run,\n};\n\n", stem,
                           stem);
}

typedef struct {
    TenonRuntime *runtime;
    const TenonGraph *model;
    GHashTable *by_opcode;
    GPtrArray *groups; /* for each missing OpCode, an array of its nodes */
} Search;

static bool is_served(const Search *search, const TenonNode *node)
{
    const TenonOp *op;

    for (size_t i = 0; (op = tenon_runtime_candidate(search->runtime, node->opcode, i, NULL)); i++)
        if (node->opset >= op->since && (op->until == 0 || node->opset <= op->until))
            return true;
    for (size_t i = 0; i < search->model->n_functions; i++)
        if (strcmp(search->model->functions[i]->opcode, node->opcode) == 0)
            return true;
    return false;
}

static void find_missing(const Search *search, const TenonGraph *graph)
{
    for (size_t i = 0; i < graph->n_nodes; i++) {
        TenonNode *node = graph->nodes[i];
        GPtrArray *group = g_hash_table_lookup(search->by_opcode, node->opcode);

        if (!is_served(search, node)) {
            if (!group) {
                g_ptr_array_add(search->groups, group = g_ptr_array_new());
                g_hash_table_insert(search->by_opcode, (gpointer)node->opcode, group);
            }
            g_ptr_array_add(group, node);
        }
        for (size_t k = 0; k < node->n_attrs; k++)
            if (node->attrs[k]->graph)
                find_missing(search, node->attrs[k]->graph);
    }
    for (size_t i = 0; i < graph->n_functions; i++)
        find_missing(search, graph->functions[i]);
}

TenonStatus draft_missing(Draft *draft, const Cli *cli, const char *path)
{
    g_autoptr(TenonGraph) model = NULL;
    g_autoptr(GHashTable) by_opcode = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);

    TENON_TRY(cli_load_graph(cli, path, &model));
    TENON_TRY(tenon_graph_infer(model, option_list(cli->model_options)));
    find_missing(&(Search){cli->runtime, model, by_opcode, groups}, model);
    if (groups->len == 0)
        return tenon_fail(model, TENON_NOT_FOUND, "%s lacks no operator", path);
    for (guint i = 0; i < groups->len; i++)
        draft_op(draft, groups->pdata[i]);
    return TENON_OK;
}
