/* From a package's MANIFEST to one graph: its models side by side, then the `join` transform. */
#include "package.h"

#include "common/lookalikes.h"

typedef struct {
    const char *path;
    GPtrArray *inputs, *outputs; /* names in the joined graph; state has no position, nor a place */
} Model;

typedef struct {
    TenonSource *source;
    TenonGraph *graph;
    GArray *models;
    GHashTable *names; /* of the models */
    GStrvBuilder *join_options;
} Package;

static void model_clear(gpointer model)
{
    g_ptr_array_unref(((Model *)model)->inputs);
    g_ptr_array_unref(((Model *)model)->outputs);
}

/* Yields a name like @wanted that is not among @taken, which then owns it. */
static const char *take_name(GHashTable *taken, const char *wanted, size_t number)
{
    GString *name = g_string_new(wanted);

    while (g_hash_table_contains(taken, name->str))
        g_string_append_printf(name, "_%zu", number);
    g_hash_table_add(taken, name->str);
    return g_string_free(name, FALSE);
}

/* "nets/face.onnx" is "nets_face". */
static const char *name_model(Package *package, const char *path)
{
    g_autofree char *plain = g_canonicalize_filename(path, "/");
    char *name = plain + 1, *suffix = strrchr(strrchr(plain, '/'), '.');

    if (suffix && suffix[-1] != '/')
        *suffix = '\0';
    return take_name(package->names, *name ? g_strdelimit(name, "/", '_') : "model",
                     package->models->len);
}

/* Edges go by name, so each end needs one of its own. */
static void name_ends(const TenonGraph *part)
{
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);

    for (size_t at = 0; at < part->n_inputs + part->n_outputs; at++) {
        bool is_input = at < part->n_inputs;
        size_t position = is_input ? at : at - part->n_inputs;
        TenonOperand *end = (is_input ? part->inputs : part->outputs)[position];
        const char *wanted = *end->name ? end->name : is_input ? "input" : "output";

        if (g_hash_table_add(named, end))
            tenon_operand_set_name(end, take_name(taken, wanted, position));
    }
}

static TenonStatus add_model(Package *package, const char *path)
{
    TenonGraph *graph = package->graph, *part;
    size_t first_input = graph->n_inputs, first_output = graph->n_outputs;

    TENON_TRY(tenon_source_load(package->source, path, &part));
    name_ends(part);
    TENON_TRY(tenon_graph_import(graph, part, name_model(package, path)));

    Model model = {path, g_ptr_array_new(), g_ptr_array_new()};

    for (size_t i = first_input; i < graph->n_inputs; i++)
        if (!tenon_operand_next_state(graph->inputs[i]))
            g_ptr_array_add(model.inputs, (gpointer)graph->inputs[i]->name);
    for (size_t i = first_output; i < graph->n_outputs; i++)
        g_ptr_array_add(model.outputs, (gpointer)graph->outputs[i]->name);
    g_array_append_val(package->models, model);
    return TENON_OK;
}

/* Adds the option @key for the input or output at the port @text, which the list @where has. */
static TenonStatus add_end(Package *package, const char *key, bool is_input, const json_t *text,
                           const char *where)
{
    g_autofree char *fault = NULL, *option = NULL;
    Port port = {0};

    port_parse(text, &port);
    if (port.model >= package->models->len) {
        fault = g_strdup_printf("the package has %u models", package->models->len);
    } else {
        const Model *model = &g_array_index(package->models, Model, port.model);
        const GPtrArray *ends = is_input ? model->inputs : model->outputs;

        if (port.subgraph != 0)
            fault = g_strdup_printf("only subgraph 0 of '%s' can be joined", model->path);
        else if (port.position >= ends->len)
            fault = g_strdup_printf("'%s' has %u %s", model->path, ends->len,
                                    is_input ? "inputs" : "outputs");
        else
            option = g_strconcat(key, "=", ends->pdata[port.position], NULL);
    }
    if (fault)
        return tenon_fail(package->source, TENON_MALFORMED_MODEL,
                          "\"%s\" in \"%s\" leads to nothing: %s", json_string_value(text), where,
                          fault);
    g_strv_builder_add(package->join_options, option);
    return TENON_OK;
}

static TenonStatus add_ends(Package *package, const char *key, bool are_inputs, const json_t *list,
                            const char *where)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        TENON_TRY(add_end(package, key, are_inputs, json_array_get(list, i), where));
    return TENON_OK;
}

static TenonStatus join_models(Package *package, const json_t *manifest)
{
    const json_t *paths = json_object_get(manifest, "models");
    const json_t *edges = json_object_get(manifest, "model-connect");
    const json_t *outputs = json_object_get(manifest, "pkg-outputs");

    if (json_array_size(outputs) == 0)
        return tenon_fail(package->source, TENON_MALFORMED_MODEL,
                          MANIFEST_PATH " joins models, but lists no \"pkg-outputs\"");
    for (size_t i = 0; i < json_array_size(paths); i++)
        TENON_TRY(add_model(package, json_string_value(json_array_get(paths, i))));
    for (size_t i = 0; i < json_array_size(edges); i++) {
        const json_t *edge = json_array_get(edges, i);

        TENON_TRY(add_end(package, "from", false, json_object_get(edge, "from"), "model-connect"));
        TENON_TRY(add_ends(package, "to", true, json_object_get(edge, "to"), "model-connect"));
    }
    /* The list is whole, even if it is empty. */
    g_strv_builder_add(package->join_options, "input=");
    TENON_TRY(
        add_ends(package, "input", true, json_object_get(manifest, "pkg-inputs"), "pkg-inputs"));
    TENON_TRY(add_ends(package, "output", false, outputs, "pkg-outputs"));

    g_auto(GStrv) options = g_strv_builder_end(package->join_options);

    return tenon_graph_transform(package->graph, "join", (const char *const *)options);
}

static TenonStatus load_default(TenonSource *source, const json_t *paths, TenonGraph *graph)
{
    const char *path = json_string_value(json_array_get(paths, 0));
    TenonGraph *part;

    if (json_array_size(paths) > 1)
        tenon_graph_warn(graph, "the package does not join its models, so all but '%s' are ignored",
                         path);
    TENON_TRY(tenon_source_load(source, path, &part));
    return tenon_graph_import(graph, part, NULL);
}

static bool has_items(const json_t *manifest, const char *key)
{
    return json_array_size(json_object_get(manifest, key)) > 0;
}

static void warn_of_ignored(TenonSource *source, const json_t *manifest, const TenonGraph *graph)
{
    TenonSource *libraries;

    if (has_items(manifest, "configs"))
        tenon_graph_warn(graph, "the package's \"configs\" are ignored: they are onert's settings");
    if (tenon_source_open(source, "custom_op", &libraries) != TENON_FILE_NOT_FOUND)
        tenon_graph_warn(graph, "the package's custom_op folder is ignored: Tenon loads no code "
                                "that a model names, so give such operators as plugins");
}

static TenonStatus refuse_folder(TenonSource *source)
{
    TenonSource *file;

    if (tenon_source_open(source, "saved_model.pb", &file) == TENON_OK)
        return tenon_fail(source, TENON_UNKNOWN_FORMAT,
                          "this is a TensorFlow SavedModel: " FROM_TENSORFLOW);
    return tenon_fail(source, TENON_FILE_ERROR,
                      "this is a folder, not a file, and no package: it has no " MANIFEST_PATH
                      ". Give the model's file in it");
}

TenonStatus package_load(TenonSource *source, TenonGraph *graph)
{
    g_autoptr(json_t) manifest = NULL;
    TenonSource *file;
    TenonStatus status = tenon_source_open(source, MANIFEST_PATH, &file);

    if (status == TENON_FILE_NOT_FOUND)
        return refuse_folder(source);
    TENON_TRY(status);
    TENON_TRY(manifest_read(file, &manifest));
    warn_of_ignored(source, manifest, graph);

    const json_t *paths = json_object_get(manifest, "models");
    bool has_ends = has_items(manifest, "pkg-inputs") || has_items(manifest, "pkg-outputs");

    if (!has_items(manifest, "model-connect") && (json_array_size(paths) == 1 || !has_ends))
        return load_default(source, paths, graph);

    g_autoptr(GArray) models = g_array_new(FALSE, FALSE, sizeof(Model));
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();

    g_array_set_clear_func(models, model_clear);
    return join_models(&(Package){source, graph, models, names, options}, manifest);
}
