/* <tenon/engine.h> for Python. */
#include "native.h"

static PyObject *model_save(PyObject *Py_UNUSED(module), PyObject *args)
{
    TenonModel *model;
    TenonStatus status;
    const char *path;

    if (!PyArg_ParseTuple(args, "O&y", as_model, &model, &path))
        return NULL;
    WITHOUT_GIL(status = tenon_model_save(model, path, NULL));
    return status_export(status);
}

static PyObject *model_save_memory(PyObject *Py_UNUSED(module), PyObject *handle)
{
    TenonModel *model;
    TenonStatus status;
    void *bytes;
    size_t n_bytes;

    if (!as_model(handle, &model))
        return NULL;
    WITHOUT_GIL(status = tenon_model_save_memory(model, NULL, &bytes, &n_bytes));
    if (status != TENON_OK)
        return status_raise(status);

    PyObject *engine = PyBytes_FromStringAndSize(bytes, (Py_ssize_t)n_bytes);

    tenon_free(bytes);
    return engine;
}

static PyObject *model_weights(PyObject *Py_UNUSED(module), PyObject *handle)
{
    TenonModel *model;
    const TenonOperand *weight;
    OWNED *list = as_model(handle, &model) ? PyList_New(0) : NULL;

    for (size_t i = 0; list && (weight = tenon_model_weight(model, i)); i++) {
        OWNED *type = value_export(weight->type, NULL);

        if (!type || !list_take(list, Py_BuildValue("yO", weight->name, type)))
            return NULL;
    }
    return Py_XNewRef(list);
}

static PyObject *model_get_weight(PyObject *Py_UNUSED(module), PyObject *args)
{
    TenonModel *model;
    TenonValue *value;
    TenonStatus status;
    const char *name;

    if (!PyArg_ParseTuple(args, "O&y", as_model, &model, &name))
        return NULL;
    WITHOUT_GIL(status = tenon_model_copy_weight(model, name, &value));
    if (status != TENON_OK)
        return status_raise(status);

    PyObject *weight = value_export(value, NULL);

    tenon_value_free(value);
    return weight;
}

static PyObject *model_refit(PyObject *Py_UNUSED(module), PyObject *args)
{
    OWNED *scratch = PyList_New(0);
    PyObject *name_list, *value_list;
    TenonModel *model, *refitted;
    TenonStatus status;

    if (!scratch || !PyArg_ParseTuple(args, "O&O!O!", as_model, &model, &PyList_Type, &name_list,
                                      &PyList_Type, &value_list))
        return NULL;

    Py_ssize_t n_weights = PyList_Size(name_list);
    const char *const *names = options_import(name_list, scratch);
    const TenonValue **values =
        names ? scratch_alloc(scratch, ((size_t)n_weights + 1) * sizeof(TenonValue *)) : NULL;

    if (!values)
        return NULL;
    for (Py_ssize_t i = 0; i < n_weights; i++) {
        PyObject *value = PyList_GetItem(value_list, i);

        if (!value || !(values[i] = value_import(value, scratch)))
            return NULL;
    }
    WITHOUT_GIL(status = tenon_model_refit(model, (size_t)n_weights, names, values, &refitted));
    return handle_export(status, HANDLE_MODEL, refitted, args);
}

PyMethodDef engine_methods[] = {
    {"model_save", model_save, METH_VARARGS},
    {"model_save_memory", model_save_memory, METH_O},
    {"model_weights", model_weights, METH_O},
    {"model_get_weight", model_get_weight, METH_VARARGS},
    {"model_refit", model_refit, METH_VARARGS},
    {NULL},
};
