/* Tenon's objects as capsules, which free them. */
#include "native.h"

static const char *const names[] = {"tenon.runtime", "tenon.graph", "tenon.model", "tenon.session"};

static void pointer_free(const char *name, void *pointer)
{
    if (name == names[HANDLE_RUNTIME])
        tenon_runtime_free(pointer);
    else if (name == names[HANDLE_GRAPH])
        tenon_graph_free(pointer);
    else if (name == names[HANDLE_MODEL])
        tenon_model_free(pointer);
    else
        tenon_session_free(pointer);
}

/* The parent goes last: the runtime's holds the descriptors of Python operators. */
static void handle_free(PyObject *capsule)
{
    const char *name = PyCapsule_GetName(capsule);

    pointer_free(name, PyCapsule_GetPointer(capsule, name));
    Py_XDECREF(PyCapsule_GetContext(capsule));
}

PyObject *handle_new(HandleKind kind, void *pointer, PyObject *parent)
{
    PyObject *capsule = PyCapsule_New(pointer, names[kind], handle_free);

    if (capsule)
        PyCapsule_SetContext(capsule, Py_NewRef(parent));
    else
        pointer_free(names[kind], pointer);
    return capsule;
}

PyObject *handle_export(TenonStatus status, HandleKind kind, void *pointer, PyObject *args)
{
    PyObject *parent = PyTuple_GetItem(args, 0);

    if (status != TENON_OK)
        return status_raise(status);
    while (!PyCapsule_IsValid(parent, names[HANDLE_RUNTIME]))
        parent = PyCapsule_GetContext(parent);
    return handle_new(kind, pointer, parent);
}

#define DEFINE_CONVERTER(noun, Type, kind)                                                         \
    int as_##noun(PyObject *capsule, Type **out_##noun)                                            \
    {                                                                                              \
        *out_##noun = PyCapsule_GetPointer(capsule, names[kind]);                                  \
        return *out_##noun != NULL;                                                                \
    }

DEFINE_CONVERTER(runtime, TenonRuntime, HANDLE_RUNTIME)
DEFINE_CONVERTER(graph, TenonGraph, HANDLE_GRAPH)
DEFINE_CONVERTER(model, TenonModel, HANDLE_MODEL)
DEFINE_CONVERTER(session, TenonSession, HANDLE_SESSION)
