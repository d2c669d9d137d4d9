/* <tenon/session.h> for Python. */
#include "native.h"

static PyObject *session_new(PyObject *Py_UNUSED(module), PyObject *args)
{
    OWNED *scratch = PyList_New(0);
    PyObject *option_list;
    TenonSession *session;
    TenonModel *model;
    TenonStatus status;

    if (!PyArg_ParseTuple(args, "O&O", as_model, &model, &option_list))
        return NULL;

    const char *const *options = options_import(option_list, scratch);

    if (!options)
        return NULL;
    WITHOUT_GIL(status = tenon_session_new(model, options, &session));
    return handle_export(status, HANDLE_SESSION, session, args);
}

typedef TenonStatus (*Setter)(TenonSession *session, const char *name, const TenonValue *value);

static PyObject *call_setter(Setter set, PyObject *args)
{
    OWNED *scratch = PyList_New(0);
    TenonSession *session;
    const char *name;
    PyObject *tuple;

    if (!PyArg_ParseTuple(args, "O&yO", as_session, &session, &name, &tuple))
        return NULL;

    const TenonValue *value = tuple == Py_None ? NULL : value_import(tuple, scratch);

    return PyErr_Occurred() ? NULL : status_export(set(session, name, value));
}

static PyObject *session_bind(PyObject *Py_UNUSED(module), PyObject *args)
{
    return call_setter(tenon_session_bind, args);
}

static bool can_bind_in_place(const Py_buffer *buffer)
{
    return buffer->ndim <= TENON_MAX_RANK && PyBuffer_IsContiguous(buffer, 'C') &&
           (uintptr_t)buffer->buf % buffer->itemsize == 0;
}

/* session_bind() for the common case, with no tuple to build and read. */
static PyObject *session_bind_array(PyObject *Py_UNUSED(module), PyObject *args)
{
    int64_t dims[TENON_MAX_RANK];
    TenonSession *session;
    const char *name;
    PyObject *array;
    Py_buffer buffer;
    int dtype;

    if (!PyArg_ParseTuple(args, "O&yiO", as_session, &session, &name, &dtype, &array) ||
        PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES) < 0)
        return NULL;

    TenonTensor tensor = {TENON_VALUE_INIT, .dtype = dtype, .rank = buffer.ndim, .dims = dims,
                          .data = buffer.buf};
    bool can_bind = can_bind_in_place(&buffer);

    for (int axis = 0; can_bind && axis < buffer.ndim; axis++)
        dims[axis] = buffer.shape[axis];
    PyBuffer_Release(&buffer);

    TenonStatus status = can_bind ? tenon_session_bind(session, name, &tensor) : TENON_OK;

    return status == TENON_OK ? PyBool_FromLong(can_bind) : status_raise(status);
}

static PyObject *session_bind_output(PyObject *Py_UNUSED(module), PyObject *args)
{
    return call_setter(tenon_session_bind_output, args);
}

static PyObject *session_set_state(PyObject *Py_UNUSED(module), PyObject *args)
{
    return call_setter(tenon_session_set_state, args);
}

static PyObject *session_get_state(PyObject *Py_UNUSED(module), PyObject *args)
{
    TenonSession *session;
    const char *name;

    if (!PyArg_ParseTuple(args, "O&y", as_session, &session, &name))
        return NULL;
    return value_export(tenon_session_get_state(session, name), NULL);
}

static PyObject *session_has_state(PyObject *Py_UNUSED(module), PyObject *args)
{
    TenonSession *session;
    const char *name;

    if (!PyArg_ParseTuple(args, "O&y", as_session, &session, &name))
        return NULL;
    return PyBool_FromLong(tenon_session_get_state(session, name) != NULL);
}

static PyObject *session_reset_state(PyObject *Py_UNUSED(module), PyObject *args)
{
    TenonSession *session;
    const char *name;

    if (!PyArg_ParseTuple(args, "O&y", as_session, &session, &name))
        return NULL;
    return status_export(tenon_session_reset_state(session, name));
}

static PyObject *session_plan(PyObject *Py_UNUSED(module), PyObject *handle)
{
    TenonSession *session;
    TenonStatus status;

    if (!as_session(handle, &session))
        return NULL;
    WITHOUT_GIL(status = tenon_session_plan(session));
    if (status != TENON_OK)
        return status_raise(status);

    OWNED *types = PyList_New(0);
    const TenonValue *type;

    for (size_t i = 0; (type = tenon_session_output_type(session, i)); i++)
        if (!list_take(types, value_export(type, NULL)))
            return NULL;
    return Py_XNewRef(types);
}

static TenonStatus call_observer(void *function, const TenonEvent *event)
{
    const TenonNode *node = event->call->node;
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *result =
        PyObject_CallFunction(function, "NNdd", text_export(node->name), text_export(node->opcode),
                              event->start_seconds, event->seconds);
    TenonStatus status = result ? TENON_OK : exception_to_status(event->call);

    Py_XDECREF(result);
    PyGILState_Release(gil);
    return status;
}

static PyObject *session_run(PyObject *Py_UNUSED(module), PyObject *args)
{
    TenonSession *session;
    TenonStatus status;
    PyObject *observer;
    int is_main_thread;
    bool was_interrupted = false;

    if (!PyArg_ParseTuple(args, "O&Op", as_session, &session, &observer, &is_main_thread))
        return NULL;
    status =
        tenon_session_set_observer(session, observer == Py_None ? NULL : call_observer, observer);
    if (status != TENON_OK)
        return status_raise(status);
    /* If Python's handler of the signal raises nothing, the caller still wants the results. */
    do {
        WITHOUT_GIL(status = is_main_thread ? run_interruptibly(session, &was_interrupted)
                                            : tenon_session_run(session));
        if (was_interrupted && PyErr_CheckSignals() < 0)
            return NULL;
    } while (was_interrupted && status == TENON_CANCELLED);
    return status_export(status);
}

static PyObject *session_cancel(PyObject *Py_UNUSED(module), PyObject *handle)
{
    TenonSession *session;

    if (!as_session(handle, &session))
        return NULL;
    tenon_session_cancel(session);
    return Py_NewRef(Py_None);
}

static PyObject *session_output(PyObject *Py_UNUSED(module), PyObject *args)
{
    TenonSession *session;
    Py_ssize_t index;

    if (!PyArg_ParseTuple(args, "O&n", as_session, &session, &index))
        return NULL;
    return value_export(tenon_session_output(session, index), NULL);
}

PyMethodDef session_methods[] = {
    {"session_new", session_new, METH_VARARGS},
    {"session_bind", session_bind, METH_VARARGS},
    {"session_bind_array", session_bind_array, METH_VARARGS},
    {"session_bind_output", session_bind_output, METH_VARARGS},
    {"session_set_state", session_set_state, METH_VARARGS},
    {"session_get_state", session_get_state, METH_VARARGS},
    {"session_has_state", session_has_state, METH_VARARGS},
    {"session_reset_state", session_reset_state, METH_VARARGS},
    {"session_plan", session_plan, METH_O},
    {"session_run", session_run, METH_VARARGS},
    {"session_cancel", session_cancel, METH_O},
    {"session_output", session_output, METH_VARARGS},
    {NULL},
};
