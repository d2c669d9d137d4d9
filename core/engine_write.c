/* Writing an engine file. Each put_ function has a take_ twin in engine_read.c. */
#include "engine.h"
#include "model.h"
#include "options.h"
#include "packs.h"
#include "runtime.h"

/* Writes one section. */
typedef struct {
    GArray *spans;       /* of all sections */
    GHashTable *numbers; /* of operands, from 1 */
    char *bytes;
    size_t n_bytes, room;
    bool lacks_memory;
} Writer;

static void writer_clear(Writer *writer)
{
    g_free(writer->bytes);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Writer, writer_clear)

static void append(Writer *writer, const void *bytes, size_t n_bytes)
{
    if (n_bytes > writer->room - writer->n_bytes) {
        size_t room = 2 * writer->room + n_bytes;
        char *grown = writer->lacks_memory ? NULL : g_try_realloc(writer->bytes, room);

        if ((writer->lacks_memory = !grown))
            return;
        writer->bytes = grown;
        writer->room = room;
    }
    if (n_bytes > 0)
        memcpy(writer->bytes + writer->n_bytes, bytes, n_bytes);
    writer->n_bytes += n_bytes;
}

static void put_number(Writer *writer, uint64_t number)
{
    append(writer, &number, sizeof number);
}

static void put_digest(Writer *writer, Digest digest)
{
    put_number(writer, digest.low);
    put_number(writer, digest.high);
}

static void put_bytes(Writer *writer, const void *bytes, size_t n_bytes)
{
    put_number(writer, n_bytes);
    append(writer, bytes, n_bytes);
    append(writer, (const char[sizeof(uint64_t)]){0},
           sizeof(uint64_t) - n_bytes % sizeof(uint64_t));
}

static void put_text(Writer *writer, const char *text)
{
    put_bytes(writer, text, strlen(text));
}

static void put_texts(Writer *writer, size_t n_texts, char *const *texts)
{
    put_number(writer, n_texts);
    for (size_t i = 0; i < n_texts; i++)
        put_text(writer, texts[i]);
}

static void put_strings(Writer *writer, size_t n_strings, const TenonString *strings)
{
    put_number(writer, n_strings);
    for (size_t i = 0; i < n_strings; i++)
        put_bytes(writer, strings[i].bytes, strings[i].n_bytes);
}

static void put_type(Writer *writer, const TenonValue *type)
{
    put_number(writer, type->kind);
    put_number(writer, type->dtype);
    put_number(writer, (uint64_t)type->rank);
    for (int axis = 0; axis < type->rank; axis++)
        put_number(writer, (uint64_t)type->dims[axis]);
    put_number(writer, type->item_type != NULL);
    if (type->item_type)
        put_type(writer, type->item_type);
}

static void put_value(Writer *writer, const TenonValue *value)
{
    put_type(writer, value);
    if (value->kind != TENON_TENSOR) {
        put_number(writer, value->n_items);
        for (size_t i = 0; i < value->n_items; i++)
            put_value(writer, value->items[i]);
    } else if (value->dtype == TENON_STRING) {
        put_strings(writer, value->n_elements, value->data);
    } else {
        put_bytes(writer, value->data, tenon_tensor_n_bytes(value));
    }
}

/* A checksum over bytes that have not been verified would vouch for their damage. */
static TenonStatus add_section(Writer *writer, TenonOwner *owner, const void *bytes, size_t n_bytes)
{
    g_array_append_vals(writer->spans, &(Span){bytes, n_bytes}, 1);
    return section_verify(owner);
}

static TenonStatus put_operand(Writer *writer, const Operand *operand)
{
    const TenonValue *value = &operand->constant.pub;

    put_text(writer, operand->pub.name);
    if (!operand->pub.is_constant) {
        put_number(writer, CONTENT_NONE);
        put_type(writer, operand->pub.type);
        return TENON_OK;
    }
    put_number(writer, value_is_large(value) ? CONTENT_IN_SECTION : CONTENT_HERE);
    put_digest(writer, operand->identity);
    if (!value_is_large(value)) {
        put_value(writer, value);
        return TENON_OK;
    }
    put_type(writer, value);
    return error_in(add_section(writer, value->owner, value->data, tenon_tensor_n_bytes(value)),
                    "constant '%s'", operand->pub.name);
}

static void put_reference(Writer *writer, const void *operand)
{
    put_number(writer, GPOINTER_TO_SIZE(g_hash_table_lookup(writer->numbers, operand)));
}

static void put_references(Writer *writer, size_t n_operands, TenonOperand *const *operands)
{
    put_number(writer, n_operands);
    for (size_t i = 0; i < n_operands; i++)
        put_reference(writer, operands[i]);
}

static void put_body(Writer *writer, const TenonGraph *graph);

static void put_attr(Writer *writer, const TenonAttr *attr)
{
    put_text(writer, attr->name);
    put_number(writer, attr->kind);
    if (attr->kind == TENON_ATTR_INT || attr->kind == TENON_ATTR_REFERENCE)
        put_number(writer, (uint64_t)attr->i);
    switch (attr->kind) {
    case TENON_ATTR_FLOAT:
        return put_bytes(writer, &attr->f, sizeof attr->f);
    case TENON_ATTR_STRING:
    case TENON_ATTR_REFERENCE:
        return put_bytes(writer, attr->s, attr->n_values);
    case TENON_ATTR_INTS:
        return put_bytes(writer, attr->ints, attr->n_values * sizeof *attr->ints);
    case TENON_ATTR_FLOATS:
        return put_bytes(writer, attr->floats, attr->n_values * sizeof *attr->floats);
    case TENON_ATTR_STRINGS:
        return put_strings(writer, attr->n_values, attr->strings);
    case TENON_ATTR_TENSOR:
        return put_value(writer, attr->value);
    case TENON_ATTR_TYPE:
        return put_type(writer, attr->value);
    case TENON_ATTR_GRAPH:
        return put_body(writer, attr->graph);
    default:
        return;
    }
}

static void put_attrs(Writer *writer, size_t n_attrs, const TenonAttr *const *attrs)
{
    put_number(writer, n_attrs);
    for (size_t i = 0; i < n_attrs; i++)
        put_attr(writer, attrs[i]);
}

static void put_body(Writer *writer, const TenonGraph *graph)
{
    put_references(writer, graph->n_inputs, graph->inputs);
    put_number(writer, graph->n_nodes);
    FOR_EACH_IN (const TenonNode, node, GRAPH(graph)->nodes) {
        put_text(writer, node->opcode);
        put_number(writer, (uint64_t)node->opset);
        put_text(writer, node->name);
        put_references(writer, node->n_inputs, node->inputs);
        put_references(writer, node->n_outputs, node->outputs);
        put_attrs(writer, node->n_attrs, node->attrs);
    }
    put_references(writer, graph->n_outputs, graph->outputs);
}

static void put_entries(Writer *writer, size_t n_entries, const TenonEntry *entries)
{
    put_number(writer, n_entries);
    for (size_t i = 0; i < n_entries; i++) {
        put_text(writer, entries[i].key);
        put_text(writer, entries[i].value);
    }
}

static void put_states(Writer *writer, const GArray *states)
{
    put_number(writer, states ? states->len : 0);
    for (guint i = 0; states && i < states->len; i++) {
        const GraphState *state = &g_array_index(states, GraphState, i);

        put_reference(writer, state->input);
        put_reference(writer, state->output);
        put_number(writer, state->initial != NULL);
        if (state->initial)
            put_value(writer, state->initial);
    }
}

static void put_quantizations(Writer *writer, const GPtrArray *operands)
{
    FOR_EACH_IN (const TenonOperand, operand, operands) {
        if (operand->scale > 0) {
            put_reference(writer, operand);
            put_bytes(writer, &operand->scale, sizeof operand->scale);
            put_number(writer, (uint64_t)operand->zero_point);
        }
    }
}

static TenonStatus put_graph(Writer *writer, const Graph *graph)
{
    const Store *store = graph->store;

    put_texts(writer, store->options ? g_strv_length(store->options) : 0, store->options);
    put_texts(writer, store->symbols->len, (char **)store->symbols->pdata);
    put_entries(writer, graph->pub.n_metadata, graph->pub.metadata);
    put_entries(writer, graph->pub.n_properties, graph->pub.properties);
    put_number(writer, store->operands->len);
    FOR_EACH_IN (Operand, operand, store->operands) {
        g_hash_table_insert(writer->numbers, operand, GSIZE_TO_POINTER(operand_at + 1));
        TENON_TRY(put_operand(writer, operand));
    }
    put_body(writer, &graph->pub);
    put_states(writer, store->states);
    put_number(writer, store->function_list->len);
    FOR_EACH_IN (const TenonGraph, function, store->function_list) {
        put_text(writer, function->opcode);
        put_attrs(writer, function->n_defaults, function->defaults);
        put_body(writer, function);
    }
    put_quantizations(writer, store->operands);
    return TENON_OK;
}

static gint compare_keys(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(PackKey));
}

/* In the order of their keys, so that one model always gives the same file. */
static TenonStatus put_packs(Writer *writer, const Graph *graph, GHashTable *table)
{
    g_autoptr(GList) packs = g_list_sort(g_hash_table_get_keys(table), compare_keys);
    g_autoptr(GHashTable) unknown = g_hash_table_new(NULL, NULL);

    put_text(writer, graph->store->runtime->target);
    for (const GList *link = packs; link; link = link->next) {
        const Pack *pack = link->data;
        const TenonPlugin *plugin = pack->maker->plugin;

        if (plugin->has_build_id) {
            put_text(writer, pack->maker->opcode);
            put_text(writer, plugin->build);
            put_digest(writer, pack->key.node);
            put_digest(writer, pack->key.name);
            TENON_TRY(add_section(writer, pack->owner, pack->bytes, pack->n_bytes));
        } else if (plugin->path && g_hash_table_add(unknown, (gpointer)plugin)) {
            tenon_graph_warn(&graph->pub,
                             "the packs of plugin %s are not saved: link it with --build-id",
                             plugin->name);
        }
    }
    return TENON_OK;
}

/* Operators ask for most packs when they are planned. A shape that does not fit is no failure. */
static void plan_smallest(TenonModel *model)
{
    g_autoptr(GPtrArray) options = g_ptr_array_new_with_free_func(g_free);
    TenonSession *session = NULL;

    FOR_EACH_IN (const TenonOperand, input, model->graph->inputs) {
        if (input->type->rank < 1)
            continue;

        GString *option = g_string_new(NULL);

        g_string_printf(option, "max_shape=%s", input->name);
        for (int axis = 0; axis < input->type->rank; axis++)
            g_string_append_printf(option, "%c%" PRId64, axis ? 'x' : '=',
                                   input->type->dims[axis] < 0 ? 1 : input->type->dims[axis]);
        g_ptr_array_add(options, g_string_free(option, FALSE));
    }
    g_ptr_array_add(options, NULL);
    if (tenon_session_new(model, (const char *const *)options->pdata, &session) == TENON_OK)
        tenon_session_free(session);
}

static TenonStatus write_engine(TenonModel *model, const char *const *options, Sink *sink)
{
    int omits_packs;

    TENON_TRY(options_check(options, "packs"));
    TENON_TRY(options_choose(options, "packs", "on|off", &omits_packs));
    if (!omits_packs && !packs_were_planned(model->packs))
        plan_smallest(model);

    g_autoptr(GHashTable) packs =
        omits_packs ? g_hash_table_new(NULL, NULL) : packs_list(model->packs);
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) spans = g_array_new(FALSE, TRUE, sizeof(Span));
    g_auto(Writer) graph = {spans, numbers}, index = {spans};

    g_array_set_size(spans, FIRST_DATA_SECTION);
    TENON_TRY(put_graph(&graph, model->source));
    if (!omits_packs)
        TENON_TRY(model_list_folds(model, packs));
    TENON_TRY(put_packs(&index, model->source, packs));
    if (graph.lacks_memory || index.lacks_memory)
        return fail(TENON_OUT_OF_MEMORY, "there is no memory for the engine's graph");
    g_array_index(spans, Span, SECTION_GRAPH) = (Span){graph.bytes, graph.n_bytes};
    g_array_index(spans, Span, SECTION_PACK_INDEX) = (Span){index.bytes, index.n_bytes};
    return sections_write((TenonSink *)sink, spans);
}

TenonStatus tenon_model_save(TenonModel *model, const char *path, const char *const *options)
{
    g_autoptr(Sink) sink = NULL;

    if (!path)
        return fail(TENON_INVALID_ARGUMENT, "the path to save to is NULL");
    TENON_TRY(sink_new(path, NULL, &sink));
    TENON_TRY(write_engine(model, options, sink));
    return sink_commit(sink);
}

TenonStatus tenon_model_save_memory(TenonModel *model, const char *const *options, void **out_bytes,
                                    size_t *out_n_bytes)
{
    g_autoptr(Sink) sink = NULL;

    *out_bytes = NULL;
    *out_n_bytes = 0;
    TENON_TRY(sink_new_in_memory("", NULL, &sink));
    TENON_TRY(write_engine(model, options, sink));
    return sink_take_bytes(sink, out_bytes, out_n_bytes);
}
