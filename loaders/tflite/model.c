/* Recognising a model, and reading its signatures, its ends and its metadata. */
#include "loader.h"

enum { IDENTIFIER_AT = 4, IDENTIFIER_SIZE = 4, TFLITE_VERSION = 3 };

#define STEP_BYTES 256
#define MAX_PROPERTY_BYTES 4096

static void loader_clear(Loader *loader)
{
    g_hash_table_unref(loader->tensors);
    g_hash_table_unref(loader->end_names);
    g_hash_table_unref(loader->variables_by_key);
    g_hash_table_unref(loader->variables_by_handle);
    g_ptr_array_unref(loader->variables);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loader, loader_clear)

TenonStatus loader_spend(Loader *loader, size_t n_steps)
{
    TENON_TRY(tenon_count_memory(loader->source, n_steps * STEP_BYTES));
    return flat_check(&loader->file);
}

FlatVector loader_buffer(Loader *loader, int64_t index)
{
    FlatTable buffer = {&loader->file};

    if (index != 0)
        buffer = flat_table_at(flat_vector(loader->model, MODEL_BUFFERS, TABLES), (size_t)index);

    uint64_t offset = (uint64_t)flat_int(buffer, BUFFER_OFFSET, 8, 0);

    /* In a file over 2 GB, the data follows the FlatBuffer. */
    if (offset > 1)
        return flat_span(&loader->file, offset, (uint64_t)flat_int(buffer, BUFFER_SIZE, 8, 0));
    return flat_vector(buffer, BUFFER_DATA, 1);
}

void loader_name_end(Loader *loader, TenonOperand *end, const char *name)
{
    char *unique = g_strdup(name);

    for (guint n = g_hash_table_size(loader->end_names);
         g_hash_table_contains(loader->end_names, unique); n++) {
        g_free(unique);
        unique = g_strdup_printf("%s_%u", name, n);
    }
    tenon_operand_set_name(end, unique);
    g_hash_table_add(loader->end_names, unique);
}

/* The signature that the host asks for; by default the first subgraph's, if it has one. The key ""
 * asks for none. */
static TenonStatus choose_signature(Loader *loader, FlatTable *out_signature)
{
    FlatVector signatures = flat_vector(loader->model, MODEL_SIGNATURES, TABLES);
    const char *wanted = tenon_graph_metadata(loader->graph, "signature");
    g_autoptr(GString) keys = g_string_new(NULL);

    *out_signature = (FlatTable){&loader->file};
    for (size_t i = 0; i < signatures.n; i++) {
        FlatTable signature = flat_table_at(signatures, i);
        const char *key = flat_string(signature, SIGNATURE_KEY);

        TENON_TRY(loader_spend(loader, 1 + strlen(key)));
        g_string_append_printf(keys, "%s%s", i ? "\n" : "", key);
        if (!out_signature->at && (wanted ? strcmp(key, wanted) == 0
                                          : flat_int(signature, SIGNATURE_SUBGRAPH, 4, 0) == 0))
            *out_signature = signature;
    }
    if (wanted && *wanted && !out_signature->at)
        return tenon_fail(loader->source, TENON_NOT_FOUND,
                          "the model has no signature '%s'; it has: %s", wanted,
                          signatures.n ? g_strdelimit(keys->str, "\n", ' ') : "none");
    if (signatures.n > 0 || wanted)
        tenon_graph_set_metadata(loader->graph, "signatures", keys->str);
    if (out_signature->at)
        tenon_graph_set_metadata(loader->graph, "signature",
                                 flat_string(*out_signature, SIGNATURE_KEY));
    return TENON_OK;
}

/* The name of the end that is tensor @index: the signature's, if @aliases has one that is free. */
static TenonStatus find_end_name(Loader *loader, FlatVector aliases, int64_t index,
                                 const Tensor *tensor, const char **out_name)
{
    *out_name = tensor->name;
    for (size_t i = aliases.n; i-- > 0;) {
        FlatTable alias = flat_table_at(aliases, i);

        if (flat_int(alias, TENSOR_MAP_TENSOR, 4, 0) == index) {
            const char *name = flat_string(alias, TENSOR_MAP_NAME);

            if (*name && !g_hash_table_contains(loader->end_names, name))
                *out_name = name;
        }
    }
    return loader_spend(loader, 1 + aliases.n / 16 + strlen(*out_name) / 16);
}

/* Whether the subgraph's writer tells scalars from tensors of unknown rank. */
static bool states_ranks(const Scope *scope)
{
    FlatVector tensors = flat_vector(scope->table, SUBGRAPH_TENSORS, TABLES);

    for (size_t i = 0; i < tensors.n; i++)
        if (flat_int(flat_table_at(tensors, i), TENSOR_HAS_RANK, 1, 0))
            return true;
    return false;
}

static TenonStatus add_inputs(Scope *scope, FlatTable signature)
{
    FlatVector indices = scope_ends(scope, SUBGRAPH_INPUTS);
    FlatVector aliases = flat_vector(signature, SIGNATURE_INPUTS, TABLES);
    Loader *loader = scope->loader;
    int least_rank = states_ranks(scope) ? TENON_UNKNOWN : 0;

    for (size_t i = 0; i < indices.n; i++) {
        const char *name;
        Tensor *tensor;
        TenonValue type;

        TENON_TRY(tensor_find(scope, flat_int_at(indices, i), &tensor));
        tensor->rank = MAX(tensor->rank, least_rank);
        TENON_TRY(tensor_type(loader, tensor, &type));
        TENON_TRY(find_end_name(loader, aliases, flat_int_at(indices, i), tensor, &name));

        TenonOperand *input = tenon_graph_add_input(loader->graph, NULL, &type);

        loader_name_end(loader, input, name);
        tensor_show_quantization(tensor, input);
    }
    return TENON_OK;
}

static TenonStatus add_outputs(Scope *scope, FlatTable signature, TenonOperand *const *results)
{
    FlatVector indices = scope_ends(scope, SUBGRAPH_OUTPUTS);
    FlatVector aliases = flat_vector(signature, SIGNATURE_OUTPUTS, TABLES);
    Loader *loader = scope->loader;

    /* A signature may give one name to an input and an output. */
    g_hash_table_remove_all(loader->end_names);
    for (size_t i = 0; i < indices.n; i++) {
        TenonOperand *output = results[i];
        const char *name;
        Tensor *tensor;
        TenonValue type;

        TENON_TRY(tensor_find(scope, flat_int_at(indices, i), &tensor));
        TENON_TRY(tensor_type(loader, tensor, &type));
        TENON_TRY(find_end_name(loader, aliases, flat_int_at(indices, i), tensor, &name));
        /* The tensor's own name stays, for the option `output`. */
        if (!output->producer || strcmp(output->name, name) != 0)
            output = APPLY(loader->graph, "Identity", output);
        loader_name_end(loader, output, name);
        tensor_show_quantization(tensor, output);
        tenon_graph_add_output(loader->graph, output, &type);
    }
    for (size_t i = 0; i < loader->graph->n_inputs; i++)
        g_hash_table_add(loader->end_names, g_strdup(loader->graph->inputs[i]->name));
    return TENON_OK;
}

/* Entries that are text become properties; most are FlatBuffers of their own. */
static TenonStatus read_metadata(const Scope *scope)
{
    Loader *loader = scope->loader;
    FlatVector entries = flat_vector(loader->model, MODEL_METADATA, TABLES);
    const char *name = flat_string(scope->table, SUBGRAPH_NAME);
    const char *description = flat_string(loader->model, MODEL_DESCRIPTION);

    tenon_graph_set_metadata(loader->graph, "name", *name ? name : NULL);
    tenon_graph_set_metadata(loader->graph, "description", *description ? description : NULL);
    for (size_t i = 0; i < entries.n; i++) {
        FlatTable entry = flat_table_at(entries, i);
        FlatVector value = loader_buffer(loader, flat_int(entry, METADATA_BUFFER, 4, 0));
        const char *key = flat_string(entry, METADATA_NAME);

        TENON_TRY(loader_spend(loader, 1 + strlen(key) + MIN(value.n, MAX_PROPERTY_BYTES) / 16));
        if (value.n == 0 || value.n > MAX_PROPERTY_BYTES)
            continue;
        while (value.n > 0 && value.bytes[value.n - 1] == 0)
            value.n--;

        g_autofree char *text = g_strndup((const char *)value.bytes, value.n);

        if (g_ascii_isgraph(*text) && g_utf8_validate_len((const char *)value.bytes, value.n, NULL))
            tenon_graph_set_property(loader->graph, key, text);
    }
    return TENON_OK;
}

static TenonStatus read_model(Loader *loader)
{
    int64_t version = flat_int(loader->model, MODEL_VERSION, 4, 0);
    g_auto(Memory) memory = memory_new(loader->graph, NULL, MEMORY_PLAIN);
    g_auto(Scope) scope = {0};
    FlatTable signature;

    if (!loader->is_circle && version != TFLITE_VERSION)
        return malformed(loader, "the model's schema has version %" PRId64 ", and not %d", version,
                         TFLITE_VERSION);
    TENON_TRY(choose_signature(loader, &signature));
    TENON_TRY(
        scope_init(&scope, loader, NULL, &memory, flat_int(signature, SIGNATURE_SUBGRAPH, 4, 0)));
    TENON_TRY(add_inputs(&scope, signature));

    size_t n_outputs = scope_ends(&scope, SUBGRAPH_OUTPUTS).n;
    g_autofree TenonOperand **results = g_new0(TenonOperand *, n_outputs);

    TENON_TRY(
        scope_lower(&scope, loader->graph->n_inputs, loader->graph->inputs, n_outputs, results));
    TENON_TRY(add_outputs(&scope, signature, results));
    TENON_TRY(variables_finish(loader, &memory));
    return read_metadata(&scope);
}

static TenonStatus load(TenonSource *source, TenonGraph *graph, const char *identifier)
{
    if (source->n_bytes < IDENTIFIER_AT + IDENTIFIER_SIZE ||
        memcmp(source->bytes + IDENTIFIER_AT, identifier, IDENTIFIER_SIZE) != 0)
        return TENON_DECLINED;

    g_auto(Loader) loader = {
        .source = source,
        .graph = graph,
        .is_circle = *identifier == 'C',
        .file = {source},
        .tensors = g_hash_table_new_full(NULL, NULL, NULL, tensor_free),
        .end_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .variables = g_ptr_array_new_with_free_func(variable_free),
        .variables_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .variables_by_handle = g_hash_table_new(NULL, NULL),
    };

    loader.model = flat_root(&loader.file);

    TenonStatus status = read_model(&loader);

    /* A flaw of the file explains more than what followed from it. */
    TENON_TRY(flat_check(&loader.file));
    return status;
}

static TenonStatus load_tflite(TenonSource *source, TenonGraph *graph)
{
    return load(source, graph, "TFL3");
}

static TenonStatus load_circle(TenonSource *source, TenonGraph *graph)
{
    return load(source, graph, "CIR0");
}

const TenonLoader tflite_loader = {TENON_LOADER_INIT, .name = "TFLite", .suffix = ".tflite",
                                   .load = load_tflite};
const TenonLoader circle_loader = {TENON_LOADER_INIT, .name = "Circle", .suffix = ".circle",
                                   .load = load_circle};
