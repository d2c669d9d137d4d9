/* <tenon/runtime.h> for Python. */
#include "native.h"

static void call_log(void *function, const char *message)
{
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *result = PyObject_CallFunction(function, "N", text_export(message));

    if (!result)
        PyErr_WriteUnraisable(function);
    Py_XDECREF(result);
    PyGILState_Release(gil);
}

static PyObject *runtime_new(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *option_list, *operators, *log;
    TenonRuntime *runtime;
    TenonStatus status;

    if (!PyArg_ParseTuple(args, "OO!O", &option_list, &PyTuple_Type, &operators, &log))
        return NULL;

    OWNED *kept = Py_BuildValue("[OO]", operators, log);
    const char *const *options = options_import(option_list, kept);

    if (!options)
        return NULL;
    WITHOUT_GIL(status = tenon_runtime_new(options, &runtime));
    if (status != TENON_OK)
        return status_raise(status);
    tenon_runtime_set_warning_handler(runtime, call_log, log);

    OWNED *handle = handle_new(HANDLE_RUNTIME, runtime, kept);

    for (Py_ssize_t i = 0; handle && i < PyTuple_Size(operators); i++)
        if (!operator_add(runtime, PyTuple_GetItem(operators, i), kept))
            return NULL;
    return Py_XNewRef(handle);
}

PyMethodDef runtime_methods[] = {
    {"runtime_new", runtime_new, METH_VARARGS},
    {NULL},
};
