/* Statuses, text and option lists, between C and Python. */
#include "native.h"

PyObject *status_raise(TenonStatus status)
{
    OWNED *message = text_export(tenon_error_message());
    OWNED *errors = message ? PyImport_ImportModule("tenon._errors") : NULL;
    OWNED *error =
        errors ? PyObject_CallMethod(errors, "exception_for", "iO", status, message) : NULL;

    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    return NULL;
}

PyObject *status_export(TenonStatus status)
{
    return status == TENON_OK ? Py_NewRef(Py_None) : status_raise(status);
}

PyObject *text_export(const char *text)
{
    return text ? PyUnicode_DecodeUTF8(text, strlen(text), "surrogateescape") : Py_NewRef(Py_None);
}

bool list_take(PyObject *list, PyObject *item)
{
    OWNED *taken = item;

    return list && taken && PyList_Append(list, taken) == 0;
}

void *scratch_alloc(PyObject *scratch, size_t n_bytes)
{
    PyObject *block = scratch ? PyByteArray_FromStringAndSize(NULL, n_bytes) : NULL;

    return list_take(scratch, block) ? memset(PyByteArray_AsString(block), 0, n_bytes) : NULL;
}

const char *const *options_import(PyObject *options, PyObject *scratch)
{
    Py_ssize_t n_options = PyList_Size(options);
    char **strings =
        n_options >= 0 ? scratch_alloc(scratch, (n_options + 1) * sizeof *strings) : NULL;

    for (Py_ssize_t i = 0; strings && i < n_options; i++)
        if (PyBytes_AsStringAndSize(PyList_GetItem(options, i), &strings[i], NULL) < 0)
            return NULL;
    return (const char *const *)strings;
}
