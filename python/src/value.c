/* A TenonValue as the tuple (kind, dtype, dims, content, item_type), and back. */
#include "native.h"

enum { FIELD_KIND, FIELD_DTYPE, FIELD_DIMS, FIELD_CONTENT, FIELD_ITEM_TYPE };

/* A value with the rank and dims of @tuple, and nothing else. */
static TenonValue *import_shape(PyObject *tuple, PyObject *scratch)
{
    int rank = tuple == Py_None ? TENON_UNKNOWN : (int)PyTuple_Size(tuple);
    size_t n_bytes = sizeof(TenonValue) + (rank + 1) * sizeof(int64_t);
    TenonValue *value = PyErr_Occurred() ? NULL : scratch_alloc(scratch, n_bytes);

    if (!value)
        return NULL;

    int64_t *dims = (int64_t *)(value + 1);

    for (int axis = 0; axis < rank; axis++) {
        PyObject *dim = PyTuple_GetItem(tuple, axis);

        dims[axis] = PyLong_Check(dim) ? PyLong_AsLongLong(dim) : TENON_UNKNOWN;
    }
    *value = (TenonValue){TENON_VALUE_INIT, .rank = rank, .dims = dims};
    return PyErr_Occurred() ? NULL : value;
}

/* NumPy's arrays need no release: their memory stays put while anybody refers to them. */
static bool import_numbers(TenonValue *value, PyObject *array)
{
    Py_buffer buffer;

    if (PyObject_GetBuffer(array, &buffer, PyBUF_SIMPLE) < 0)
        return false;
    value->data = buffer.buf;
    PyBuffer_Release(&buffer);
    return true;
}

static bool import_strings(TenonValue *value, PyObject *list, PyObject *scratch)
{
    Py_ssize_t n_strings = PyList_Size(list), n_bytes;
    TenonString *strings =
        n_strings >= 0 ? scratch_alloc(scratch, n_strings * sizeof *strings) : NULL;
    char *bytes;

    for (Py_ssize_t i = 0; strings && i < n_strings; i++) {
        if (PyBytes_AsStringAndSize(PyList_GetItem(list, i), &bytes, &n_bytes) < 0)
            return false;
        strings[i] = (TenonString){bytes, n_bytes};
    }
    value->data = strings;
    return strings;
}

static bool import_items(TenonValue *value, PyObject *list, PyObject *scratch)
{
    Py_ssize_t n_items = PyList_Size(list);
    const TenonValue **items =
        n_items >= 0 ? scratch_alloc(scratch, n_items * sizeof *items) : NULL;

    for (Py_ssize_t i = 0; items && i < n_items; i++) {
        items[i] = value_import(PyList_GetItem(list, i), scratch);
        if (!items[i])
            return false;
    }
    value->n_items = n_items;
    value->items = items;
    return items;
}

static bool import_content(TenonValue *value, PyObject *content, PyObject *scratch)
{
    if (content == Py_None)
        return true;
    if (value->kind != TENON_TENSOR)
        return import_items(value, content, scratch);
    return value->dtype == TENON_STRING ? import_strings(value, content, scratch)
                                        : import_numbers(value, content);
}

const TenonValue *value_import(PyObject *tuple, PyObject *scratch)
{
    PyObject *item_type = PyTuple_GetItem(tuple, FIELD_ITEM_TYPE);
    TenonValue *value =
        item_type ? import_shape(PyTuple_GetItem(tuple, FIELD_DIMS), scratch) : NULL;

    if (!value)
        return NULL;
    value->kind = PyLong_AsLong(PyTuple_GetItem(tuple, FIELD_KIND));
    value->dtype = PyLong_AsLong(PyTuple_GetItem(tuple, FIELD_DTYPE));
    if (item_type != Py_None)
        value->item_type = value_import(item_type, scratch);
    if (PyErr_Occurred() || !import_content(value, PyTuple_GetItem(tuple, FIELD_CONTENT), scratch))
        return NULL;
    return value;
}

static PyObject *export_dims(const TenonValue *value, const TenonGraph *graph)
{
    if (value->kind != TENON_TENSOR || value->rank < 0)
        return Py_NewRef(Py_None);

    OWNED *dims = PyTuple_New(value->rank);

    for (int axis = 0; dims && axis < value->rank; axis++) {
        int64_t dim = value->dims[axis];
        PyObject *item = dim >= 0 ? PyLong_FromLongLong(dim)
                                  : text_export(graph ? tenon_graph_symbol_name(graph, dim) : NULL);

        if (!item || PyTuple_SetItem(dims, axis, item) < 0)
            return NULL;
    }
    return Py_XNewRef(dims);
}

static PyObject *export_content(const TenonValue *value)
{
    if (value->kind != TENON_TENSOR)
        return values_export(value->n_items, value->items);
    if (!value->data)
        return Py_NewRef(Py_None);
    if (value->dtype != TENON_STRING)
        return PyByteArray_FromStringAndSize(value->data, tenon_tensor_n_bytes(value));

    const TenonString *strings = value->data;
    OWNED *list = PyList_New(0);

    for (size_t i = 0; i < value->n_elements; i++)
        if (!list_take(list, PyBytes_FromStringAndSize(strings[i].bytes, strings[i].n_bytes)))
            return NULL;
    return Py_XNewRef(list);
}

PyObject *value_export(const TenonValue *value, const TenonGraph *graph)
{
    if (!value)
        return Py_NewRef(Py_None);

    OWNED *dims = export_dims(value, graph);
    OWNED *content = dims ? export_content(value) : NULL;
    OWNED *item_type = content ? value_export(value->item_type, graph) : NULL;

    return item_type ? Py_BuildValue("iiOOO", value->kind, value->dtype, dims, content, item_type)
                     : NULL;
}

PyObject *values_export(size_t n_values, const TenonValue *const *values)
{
    OWNED *list = PyList_New(0);

    for (size_t i = 0; i < n_values; i++)
        if (!list_take(list, value_export(values[i], NULL)))
            return NULL;
    return Py_XNewRef(list);
}
