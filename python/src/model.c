/* <tenon/model.h> for Python. */
#include "native.h"

static PyObject *graph_load(PyObject *Py_UNUSED(module), PyObject *args)
{
    TenonRuntime *runtime;
    TenonGraph *graph;
    TenonStatus status;
    const char *path, *options[] = {NULL, NULL};

    if (!PyArg_ParseTuple(args, "O&y|z", as_runtime, &runtime, &path, &options[0]))
        return NULL;
    WITHOUT_GIL(status = tenon_graph_load(runtime, path, options, &graph));
    return handle_export(status, HANDLE_GRAPH, graph, args);
}

static PyObject *graph_load_memory(PyObject *Py_UNUSED(module), PyObject *args)
{
    TenonRuntime *runtime;
    TenonGraph *graph;
    TenonStatus status;
    const char *bytes, *folder = NULL, *options[] = {NULL, NULL};
    Py_ssize_t n_bytes;

    if (!PyArg_ParseTuple(args, "O&y#|zy", as_runtime, &runtime, &bytes, &n_bytes, &options[0],
                          &folder))
        return NULL;
    WITHOUT_GIL(status = tenon_graph_load_memory(runtime, bytes, n_bytes, folder, options, &graph));
    return handle_export(status, HANDLE_GRAPH, graph, args);
}

static PyObject *graph_join(PyObject *Py_UNUSED(module), PyObject *args)
{
    OWNED *scratch = PyList_New(0);
    PyObject *parts, *option_list;
    TenonRuntime *runtime;
    TenonStatus status = TENON_OK;

    if (!PyArg_ParseTuple(args, "O&O!O", as_runtime, &runtime, &PyList_Type, &parts, &option_list))
        return NULL;

    const char *const *options = options_import(option_list, scratch);
    TenonGraph *graph = options ? tenon_graph_new(runtime) : NULL, *part;
    OWNED *handle = graph ? handle_export(TENON_OK, HANDLE_GRAPH, graph, args) : NULL;
    const char *name;

    if (!handle)
        return NULL;
    for (Py_ssize_t i = 0; status == TENON_OK && i < PyList_Size(parts); i++) {
        if (!PyArg_ParseTuple(PyList_GetItem(parts, i), "yO&", &name, as_graph, &part))
            return NULL;
        WITHOUT_GIL(status = tenon_graph_import(graph, part, name));
    }
    if (status == TENON_OK)
        WITHOUT_GIL(status = tenon_graph_transform(graph, "join", options));
    return status == TENON_OK ? Py_NewRef(handle) : status_raise(status);
}

static PyObject *graph_save(PyObject *Py_UNUSED(module), PyObject *args)
{
    TenonGraph *graph;
    TenonStatus status;
    const char *path;

    if (!PyArg_ParseTuple(args, "O&y", as_graph, &graph, &path))
        return NULL;
    WITHOUT_GIL(status = tenon_graph_save(graph, path, NULL));
    return status_export(status);
}

static PyObject *files_write(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *files;
    TenonStatus status;

    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &files))
        return NULL;

    size_t n_files = (size_t)PyTuple_Size(files);
    OWNED *scratch = PyList_New(0);
    const char **paths = scratch ? scratch_alloc(scratch, n_files * sizeof *paths) : NULL;
    TenonString *contents = paths ? scratch_alloc(scratch, n_files * sizeof *contents) : NULL;

    if (!contents)
        return NULL;
    for (size_t i = 0; i < n_files; i++) {
        Py_ssize_t n_bytes;

        if (!PyArg_ParseTuple(PyTuple_GetItem(files, (Py_ssize_t)i), "yy#", &paths[i],
                              &contents[i].bytes, &n_bytes))
            return NULL;
        contents[i].n_bytes = (size_t)n_bytes;
    }
    WITHOUT_GIL(status = tenon_files_write(n_files, paths, contents));
    return status_export(status);
}

static bool list_add_end(PyObject *list, const char *name, const TenonOperand *operand,
                         const TenonGraph *graph)
{
    OWNED *type = list ? value_export(operand->type, graph) : NULL;

    return type && list_take(list, Py_BuildValue("NO", text_export(name), type));
}

/* The inputs and the outputs of @graph, the latter under the names of @model unless it is NULL. */
static PyObject *ends_export(const TenonGraph *graph, const TenonModel *model)
{
    OWNED *inputs = PyList_New(0);
    OWNED *outputs = inputs ? PyList_New(0) : NULL;

    for (size_t i = 0; i < graph->n_inputs; i++)
        if (!list_add_end(inputs, graph->inputs[i]->name, graph->inputs[i], graph))
            return NULL;
    for (size_t i = 0; i < graph->n_outputs; i++) {
        const char *name = model ? tenon_model_output_name(model, i) : graph->outputs[i]->name;

        if (!list_add_end(outputs, name, graph->outputs[i], graph))
            return NULL;
    }
    return Py_BuildValue("OO", inputs, outputs);
}

static PyObject *graph_ends(PyObject *Py_UNUSED(module), PyObject *handle)
{
    TenonGraph *graph;

    return as_graph(handle, &graph) ? ends_export(graph, NULL) : NULL;
}

static PyObject *graph_state_outputs(PyObject *Py_UNUSED(module), PyObject *handle)
{
    TenonGraph *graph;
    OWNED *names = as_graph(handle, &graph) ? PyList_New(0) : NULL;

    for (size_t i = 0; names && i < graph->n_inputs; i++) {
        const TenonOperand *output = tenon_operand_next_state(graph->inputs[i]);

        if (output && !list_take(names, text_export(output->name)))
            return NULL;
    }
    return Py_XNewRef(names);
}

static PyObject *model_ends(PyObject *Py_UNUSED(module), PyObject *handle)
{
    TenonModel *model;

    return as_model(handle, &model) ? ends_export(tenon_model_graph(model), model) : NULL;
}

static PyObject *quantizations_export(size_t n_operands, TenonOperand *const *operands)
{
    OWNED *list = PyList_New(0);

    for (size_t i = 0; list && i < n_operands; i++)
        if (!list_take(list,
                       Py_BuildValue("fL", operands[i]->scale, (long long)operands[i]->zero_point)))
            return NULL;
    return Py_XNewRef(list);
}

static PyObject *model_quantizations(PyObject *Py_UNUSED(module), PyObject *handle)
{
    TenonModel *model;

    if (!as_model(handle, &model))
        return NULL;

    const TenonGraph *graph = tenon_model_graph(model);
    OWNED *inputs = quantizations_export(graph->n_inputs, graph->inputs);
    OWNED *outputs = inputs ? quantizations_export(graph->n_outputs, graph->outputs) : NULL;

    return outputs ? Py_BuildValue("OO", inputs, outputs) : NULL;
}

static PyObject *entries_export(size_t n_entries, const TenonEntry *entries)
{
    OWNED *dict = PyDict_New();

    for (size_t i = 0; dict && i < n_entries; i++) {
        OWNED *key = text_export(entries[i].key);
        OWNED *value = key ? text_export(entries[i].value) : NULL;

        if (!value || PyDict_SetItem(dict, key, value) < 0)
            return NULL;
    }
    return Py_XNewRef(dict);
}

static PyObject *graph_entries(PyObject *Py_UNUSED(module), PyObject *handle)
{
    TenonGraph *graph;
    OWNED *metadata =
        as_graph(handle, &graph) ? entries_export(graph->n_metadata, graph->metadata) : NULL;
    OWNED *properties = metadata ? entries_export(graph->n_properties, graph->properties) : NULL;

    return properties ? Py_BuildValue("OO", metadata, properties) : NULL;
}

static PyObject *graph_operand_type(PyObject *Py_UNUSED(module), PyObject *args)
{
    TenonGraph *graph;
    const char *name;

    if (!PyArg_ParseTuple(args, "O&y", as_graph, &graph, &name))
        return NULL;

    const TenonOperand *operand = tenon_graph_find_operand(graph, name);

    return value_export(operand ? operand->type : NULL, graph);
}

/* A graph or a model, made from the graph and the options in @args. */
static PyObject *graph_derive(HandleKind kind, PyObject *args)
{
    OWNED *scratch = PyList_New(0);
    PyObject *option_list;
    TenonGraph *source, *graph = NULL;
    TenonModel *model = NULL;
    TenonStatus status;

    if (!PyArg_ParseTuple(args, "O&O", as_graph, &source, &option_list))
        return NULL;

    const char *const *options = options_import(option_list, scratch);

    if (!options)
        return NULL;
    WITHOUT_GIL(status = kind == HANDLE_MODEL ? tenon_model_compile(source, options, &model)
                                              : tenon_graph_profile(source, options, &graph));
    return handle_export(status, kind, model ? (void *)model : graph, args);
}

static PyObject *graph_profile(PyObject *Py_UNUSED(module), PyObject *args)
{
    return graph_derive(HANDLE_GRAPH, args);
}

static PyObject *model_compile(PyObject *Py_UNUSED(module), PyObject *args)
{
    return graph_derive(HANDLE_MODEL, args);
}

static PyObject *option_keys(PyObject *Py_UNUSED(module), PyObject *args)
{
    int scope;

    return PyArg_ParseTuple(args, "i", &scope) ? text_export(tenon_option_keys(scope)) : NULL;
}

PyMethodDef model_methods[] = {
    {"graph_load", graph_load, METH_VARARGS},
    {"graph_load_memory", graph_load_memory, METH_VARARGS},
    {"graph_join", graph_join, METH_VARARGS},
    {"files_write", files_write, METH_VARARGS},
    {"graph_save", graph_save, METH_VARARGS},
    {"graph_ends", graph_ends, METH_O},
    {"graph_state_outputs", graph_state_outputs, METH_O},
    {"graph_entries", graph_entries, METH_O},
    {"graph_operand_type", graph_operand_type, METH_VARARGS},
    {"graph_profile", graph_profile, METH_VARARGS},
    {"option_keys", option_keys, METH_VARARGS},
    {"model_compile", model_compile, METH_VARARGS},
    {"model_ends", model_ends, METH_O},
    {"model_quantizations", model_quantizations, METH_O},
    {NULL},
};
