/* What the files of tenon._native share. python/tenon/_native.pyi documents the module.
 *
 * As in Python's own API, a function that returns NULL or false has set an exception. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <tenon/tenon.h>

static inline void reference_drop(PyObject **reference)
{
    Py_XDECREF(*reference);
}

/* Declares a reference that is dropped at the end of its scope. */
#define OWNED __attribute__((cleanup(reference_drop))) PyObject

/* Runs @statement while other Python threads run, and Python operators can. */
#define WITHOUT_GIL(statement)                                                                     \
    do {                                                                                           \
        PyThreadState *thread = PyEval_SaveThread();                                               \
        statement;                                                                                 \
        PyEval_RestoreThread(thread);                                                              \
    } while (0)

extern PyMethodDef runtime_methods[], model_methods[], engine_methods[], quantizer_methods[],
    session_methods[];

/* convert.c */

/* Raises the exception for @status and this thread's error message, and returns NULL. */
PyObject *status_raise(TenonStatus status);

/* None, or as status_raise(). */
PyObject *status_export(TenonStatus status);

/* A str, with escapes for what is not UTF-8; or None for NULL. */
PyObject *text_export(const char *text);

/* Appends @item, which may be NULL, and takes over the reference to it. */
bool list_take(PyObject *list, PyObject *item);

/* Zeroed memory that lives as long as the list @scratch. */
void *scratch_alloc(PyObject *scratch, size_t n_bytes);

/* A NULL-terminated array for the list of bytes @options, good while that and @scratch live. */
const char *const *options_import(PyObject *options, PyObject *scratch);

/* value.c */

/* The value that @tuple describes, good while that and @scratch live. Numbers are not copied. */
const TenonValue *value_import(PyObject *tuple, PyObject *scratch);

/* A copy of @value as a tuple, or None for NULL. @graph, or NULL, names dims. */
PyObject *value_export(const TenonValue *value, const TenonGraph *graph);

/* A list of the tuples for @values. */
PyObject *values_export(size_t n_values, const TenonValue *const *values);

/* handle.c: Tenon's objects as capsules. */

typedef enum { HANDLE_RUNTIME, HANDLE_GRAPH, HANDLE_MODEL, HANDLE_SESSION } HandleKind;

/* A capsule that owns @pointer, even on failure, and keeps @parent alive until that is freed. */
PyObject *handle_new(HandleKind kind, void *pointer, PyObject *parent);

/* For what a call has made from the handle that is first in @args: a capsule that keeps the same
 * runtime alive, or as status_raise(). */
PyObject *handle_export(TenonStatus status, HandleKind kind, void *pointer, PyObject *args);

/* Converters for "O&". */
int as_runtime(PyObject *capsule, TenonRuntime **out_runtime);
int as_graph(PyObject *capsule, TenonGraph **out_graph);
int as_model(PyObject *capsule, TenonModel **out_model);
int as_session(PyObject *capsule, TenonSession **out_session);

/* operator.c */

/* Adds the operator that @tuple describes. That and the list @scratch must outlive @runtime. */
bool operator_add(TenonRuntime *runtime, PyObject *tuple, PyObject *scratch);

/* Takes the exception that a callback of @call has raised, and makes it Tenon's failure. */
TenonStatus exception_to_status(const TenonCall *call);

/* interrupt.c */

/* tenon_session_run(), cancelled by SIGINT. For the main thread, without the GIL. */
TenonStatus run_interruptibly(TenonSession *session, bool *out_was_interrupted);
