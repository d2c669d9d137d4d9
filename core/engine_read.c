/* Reading an engine file, which may be hostile. The graph goes through the builder, and is verified
 * and compiled like any loader's. As there, the first failure is kept in the store; from then on
 * all that is read is zero or empty, which ends every list. */
#include "engine.h"
#include "packs.h"
#include "runtime.h"

typedef struct {
    Store *store;
    const GPtrArray *sections;
    guint n_sections_taken;
    const uint64_t *at, *end;
} Reader;

static bool is_sound(const Reader *reader)
{
    return reader->store->status == TENON_OK;
}

static bool require(Reader *reader, bool holds, const char *flaw)
{
    if (!holds && is_sound(reader))
        store_note(reader->store, fail(TENON_CORRUPT_ENGINE, "%s", flaw));
    return is_sound(reader);
}

static uint64_t take_number(Reader *reader)
{
    return require(reader, reader->at < reader->end, "a section ends too soon") ? *reader->at++ : 0;
}

static int64_t take_between(Reader *reader, int64_t least, int64_t most)
{
    int64_t number = (int64_t)take_number(reader);

    return require(reader, number >= least && number <= most, "a number is out of range") ? number
                                                                                          : 0;
}

/* Each item of a list takes at least a word, so a count asks for little more than the file has. */
static size_t take_count(Reader *reader)
{
    return (size_t)take_between(reader, 0, reader->end - reader->at - 1);
}

#define FOR_EACH_LISTED(reader)                                                                    \
    for (size_t n_left = take_count(reader); n_left > 0 && is_sound(reader); n_left--)

static Digest take_digest(Reader *reader)
{
    uint64_t low = take_number(reader);

    return (Digest){low, take_number(reader)};
}

static TenonString take_bytes(Reader *reader)
{
    size_t n_bytes = take_number(reader), n_words = n_bytes / sizeof *reader->at + 1;
    const char *bytes = (const char *)reader->at;

    if (!require(reader, n_words <= (size_t)(reader->end - reader->at) && !bytes[n_bytes],
                 "a string has no end"))
        return (TenonString){""};
    reader->at += n_words;
    return (TenonString){bytes, n_bytes};
}

static const char *take_text(Reader *reader)
{
    return take_bytes(reader).bytes;
}

static const void *take_array(Reader *reader, size_t item_size, size_t *out_n_items)
{
    TenonString array = take_bytes(reader);

    *out_n_items = array.n_bytes / item_size;
    require(reader, array.n_bytes % item_size == 0, "a list ends within an item");
    return array.bytes;
}

/* A new array. */
static TenonString *take_strings(Reader *reader, size_t *out_n_strings)
{
    size_t n_strings = *out_n_strings = take_count(reader);
    TenonString *strings = g_try_new(TenonString, n_strings + 1);

    if (!strings)
        store_note(reader->store,
                   fail(TENON_OUT_OF_MEMORY, "there is no memory for %zu strings", n_strings));
    for (size_t i = 0; strings && i < n_strings; i++)
        strings[i] = take_bytes(reader);
    return strings;
}

static TenonOwner *take_section(Reader *reader)
{
    if (!require(reader, reader->n_sections_taken < reader->sections->len, "a section is missing"))
        return NULL;
    return reader->sections->pdata[reader->n_sections_taken++];
}

static void take_type(Reader *reader, int depth, Value *out_type)
{
    int64_t dims[TENON_MAX_RANK],
        last_symbol = TENON_UNKNOWN - (int64_t)reader->store->symbols->len;
    TenonValue type = {TENON_VALUE_INIT, .dims = dims};
    g_auto(Value) item_type;

    value_init(&item_type);
    type.kind = (TenonKind)take_between(reader, 0, INT32_MAX);
    type.dtype = (TenonDType)take_between(reader, 0, INT32_MAX);
    type.rank = (int)take_between(reader, TENON_UNKNOWN, TENON_MAX_RANK);
    for (int axis = 0; axis < type.rank; axis++) {
        int64_t dim = (int64_t)take_number(reader);

        dims[axis] = dim < last_symbol ? TENON_UNKNOWN : dim;
    }
    if (take_between(reader, 0, depth < MAX_TYPE_DEPTH)) {
        take_type(reader, depth + 1, &item_type);
        type.item_type = &item_type.pub;
    }
    store_note(reader->store, value_set_type_and_shape(out_type, &type));
}

/* Whether a numeric @tensor has @n_bytes. */
static bool require_size(Reader *reader, const TenonValue *tensor, size_t n_bytes)
{
    return require(reader,
                   tensor->dtype != TENON_STRING && tenon_shape_is_known(tensor) &&
                       tenon_tensor_n_bytes(tensor) == n_bytes,
                   "a tensor's bytes do not fit its type");
}

static void take_value(Reader *reader, int depth, Value *out_value)
{
    g_auto(Value) type;
    g_autofree TenonString *strings = NULL;
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func((GDestroyNotify)value_free);

    value_init(&type);
    take_type(reader, depth, &type);

    TenonValue view = type.pub;

    if (view.kind != TENON_TENSOR &&
        require(reader, depth < MAX_TYPE_DEPTH, "a value is too deep")) {
        FOR_EACH_LISTED (reader) {
            Value *item = g_new(Value, 1);

            value_init(item);
            g_ptr_array_add(items, item);
            take_value(reader, depth + 1, item);
        }
        view.n_items = items->len;
        view.items = (const TenonValue *const *)items->pdata;
    } else if (view.dtype == TENON_STRING) {
        size_t n_strings;

        view.data = strings = take_strings(reader, &n_strings);
        require(reader, n_strings == view.n_elements, "a tensor's strings do not fit its shape");
    } else {
        TenonString data = take_bytes(reader);

        require_size(reader, &view, data.n_bytes);
        view.data = (void *)data.bytes;
    }
    if (is_sound(reader))
        store_note(reader->store, value_assign(out_value, &view));
}

static void take_operand(Reader *reader)
{
    Operand *operand = operand_new(reader->store, take_text(reader));
    ContentPlace place = (ContentPlace)take_between(reader, CONTENT_NONE, CONTENT_IN_SECTION);
    g_auto(Value) value;

    value_init(&value);
    if (place == CONTENT_NONE)
        return take_type(reader, 0, &operand->type);

    Digest identity = take_digest(reader);

    if (place == CONTENT_HERE) {
        take_value(reader, 0, &value);
    } else {
        take_type(reader, 0, &value);
        value.pub.owner = owner_ref(take_section(reader));
        if (value.pub.owner && require_size(reader, &value.pub, value.pub.owner->n_bytes))
            value.pub.data = value.pub.owner->bytes;
        require(reader, value_is_large(&value.pub), "a small constant has a section");
    }
    if (is_sound(reader))
        store_note(reader->store, operand_set_constant(operand, &value.pub));
    operand->identity = identity;
}

static TenonOperand *take_reference(Reader *reader)
{
    const GPtrArray *operands = reader->store->operands;
    int64_t number = take_between(reader, 0, operands->len);

    return number > 0 ? operands->pdata[number - 1] : NULL;
}

static GPtrArray *take_references(Reader *reader)
{
    GPtrArray *operands = g_ptr_array_new();

    FOR_EACH_LISTED (reader)
        g_ptr_array_add(operands, take_reference(reader));
    return operands;
}

#define OPERANDS(array) (array)->len, (TenonOperand **)(array)->pdata

static void take_body(Reader *reader, TenonGraph *graph);

static void take_attr(Reader *reader, TenonNode *node)
{
    const char *name = take_text(reader);
    TenonAttr attr = {TENON_ATTR_INIT};
    g_autofree TenonString *strings = NULL;
    g_auto(Value) value;

    value_init(&value);
    attr.value = &value.pub;
    attr.kind = (TenonAttrKind)take_between(reader, TENON_ATTR_INT, TENON_ATTR_REFERENCE);
    switch (attr.kind) {
    case TENON_ATTR_INT:
        attr.i = (int64_t)take_number(reader);
        break;
    case TENON_ATTR_FLOAT:
    case TENON_ATTR_FLOATS:
        attr.floats = take_array(reader, sizeof *attr.floats, &attr.n_values);
        attr.f = attr.n_values > 0 ? attr.floats[0] : 0;
        break;
    case TENON_ATTR_REFERENCE:
        attr.i = take_between(reader, TENON_ATTR_NONE, TENON_ATTR_GRAPH);
        G_GNUC_FALLTHROUGH;
    case TENON_ATTR_STRING:
        attr.s = take_array(reader, 1, &attr.n_values);
        break;
    case TENON_ATTR_INTS:
        attr.ints = take_array(reader, sizeof *attr.ints, &attr.n_values);
        break;
    case TENON_ATTR_STRINGS:
        attr.strings = strings = take_strings(reader, &attr.n_values);
        break;
    case TENON_ATTR_TENSOR:
        take_value(reader, 0, &value);
        break;
    case TENON_ATTR_TYPE:
        take_type(reader, 0, &value);
        break;
    case TENON_ATTR_GRAPH:
        return take_body(reader, node_add_subgraph(node, name));
    default:
        break;
    }
    if (is_sound(reader))
        node_set_attr(node, name, &attr);
}

static void take_node(Reader *reader, TenonGraph *graph)
{
    const char *opcode = take_text(reader);
    int opset = (int)take_between(reader, INT32_MIN, INT32_MAX);
    const char *name = take_text(reader);
    g_autoptr(GPtrArray) inputs = take_references(reader);
    g_autoptr(GPtrArray) outputs = take_references(reader);
    TenonNode *node =
        graph_add_node(graph, opcode, opset, name, OPERANDS(inputs), OPERANDS(outputs));

    FOR_EACH_LISTED (reader)
        take_attr(reader, node);
}

static void take_body(Reader *reader, TenonGraph *graph)
{
    g_autoptr(GPtrArray) inputs = take_references(reader);

    graph_set_inputs(graph, OPERANDS(inputs));
    FOR_EACH_LISTED (reader)
        take_node(reader, graph);
    FOR_EACH_LISTED (reader)
        graph_add_output(graph, take_reference(reader), NULL);
}

static void take_entries(Reader *reader, bool are_properties)
{
    FOR_EACH_LISTED (reader) {
        const char *key = take_text(reader);

        graph_set_entry(&reader->store->root->pub, are_properties, key, take_text(reader));
    }
}

static void take_state(Reader *reader)
{
    TenonOperand *input = take_reference(reader);
    TenonOperand *output = take_reference(reader);
    bool has_initial = take_between(reader, 0, 1);
    g_auto(Value) initial;

    value_init(&initial);
    if (has_initial)
        take_value(reader, 0, &initial);
    graph_add_state(&reader->store->root->pub, input, output, has_initial ? &initial.pub : NULL);
}

static void take_function(Reader *reader)
{
    Graph *root = reader->store->root;
    Node *defaults = node_new(root, take_text(reader), 0, NULL); /* in no graph's list */

    FOR_EACH_LISTED (reader)
        take_attr(reader, &defaults->pub);
    take_body(reader, graph_add_function(&root->pub, defaults->pub.opcode, defaults->pub.n_attrs,
                                         defaults->pub.attrs));
    node_remove(defaults);
}

static void take_quantization(Reader *reader)
{
    TenonOperand *operand = take_reference(reader);
    size_t n_scales;
    const float *scales = take_array(reader, sizeof *scales, &n_scales);
    int64_t zero_point = (int64_t)take_number(reader);

    if (require(reader, operand && n_scales == 1, "a quantisation lacks its operand or scale"))
        operand_set_quantization(operand, scales[0], zero_point);
}

static void take_graph(Reader *reader)
{
    TenonGraph *root = &reader->store->root->pub;
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();

    FOR_EACH_LISTED (reader)
        g_strv_builder_add(options, take_text(reader));
    reader->store->options = g_strv_builder_end(options);
    FOR_EACH_LISTED (reader)
        graph_symbol(root, take_text(reader));
    take_entries(reader, false);
    take_entries(reader, true);
    FOR_EACH_LISTED (reader)
        take_operand(reader);
    take_body(reader, root);
    FOR_EACH_LISTED (reader)
        take_state(reader);
    FOR_EACH_LISTED (reader)
        take_function(reader);
    while (reader->at < reader->end && is_sound(reader))
        take_quantization(reader);
}

static const Candidate *find_maker(Registry *registry, const char *opcode, const char *build)
{
    g_autoptr(GPtrArray) candidates = registry_candidates(registry, opcode);

    FOR_EACH_IN (const Candidate, candidate, candidates)
        if (strcmp(candidate->plugin->build, build) == 0)
            return candidate;
    return NULL;
}

#define REBUILDING "; they are made anew, which is slower: compile the engine again"

static void take_packs(Reader *reader)
{
    const TenonRuntime *runtime = reader->store->runtime;
    const TenonGraph *root = &reader->store->root->pub;
    const char *target = take_text(reader), *stale = NULL;

    if (reader->at < reader->end && is_sound(reader) && strcmp(target, runtime->target) != 0)
        return tenon_graph_warn(root, "the engine's packs are for %s, but this is %s" REBUILDING,
                                target, runtime->target);

    while (reader->at < reader->end && is_sound(reader)) {
        const char *opcode = take_text(reader);
        const char *build = take_text(reader);
        Pack pack = {.maker = find_maker(runtime->registry, opcode, build), .is_unchecked = true};

        pack.key.node = take_digest(reader);
        pack.key.name = take_digest(reader);
        pack.owner = take_section(reader);
        if (pack.owner && pack.maker) {
            pack.bytes = pack.owner->bytes;
            pack.n_bytes = pack.owner->n_bytes;
            pack_table_add(reader->store->inherited, &pack);
        } else {
            stale = build;
        }
    }
    if (stale && is_sound(reader))
        tenon_graph_warn(root, "the engine has packs of plugin %s, which is not here" REBUILDING,
                         stale);
}

static TenonStatus read_section(Reader *reader, guint number, void (*take)(Reader *reader))
{
    TenonOwner *section = reader->sections->pdata[number];

    TENON_TRY(section_verify(section));
    reader->at = (const uint64_t *)section->bytes;
    reader->end = reader->at + section->n_bytes / sizeof *reader->at;
    take(reader);

    TenonStatus status = store_check(reader->store);

    /* A sound file of a later release may have a type that this one lacks. */
    if (status == TENON_OK || status == TENON_OUT_OF_MEMORY || status == TENON_UNSUPPORTED_TYPE)
        return status;
    return error_in(TENON_CORRUPT_ENGINE, "the engine is malformed");
}

TenonStatus engine_read(const TenonSource *source, Graph *graph)
{
    g_autoptr(GPtrArray) sections = g_ptr_array_new_with_free_func((GDestroyNotify)owner_unref);
    Reader reader = {graph->store, sections, FIRST_DATA_SECTION};

    TENON_TRY(sections_read(source, sections));
    if (sections->len < FIRST_DATA_SECTION)
        return fail(TENON_CORRUPT_ENGINE, "the engine is malformed: it has %u sections",
                    sections->len);
    TENON_TRY(read_section(&reader, SECTION_GRAPH, take_graph));
    if (graph->store->runtime->ignores_saved_packs)
        return TENON_OK;
    graph->store->inherited = pack_table_new();
    return read_section(&reader, SECTION_PACK_INDEX, take_packs);
}
