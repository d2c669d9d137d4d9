/* <tenon/ext/quantizer.h> for Python. */
#include "native.h"

#include <tenon/ext/quantizer.h>

/* The callbacks run on the calling thread, so an exception of theirs is still set on return. */
typedef struct {
    TenonGraph *graph;
    const char *const *options;
    TenonSamples samples;
    PyObject *read;   /* returns a value or None for each input; None past the last sample */
    PyObject *sample; /* a list that keeps the present one alive */
    PyObject *errors;
} Work;

static TenonStatus stop(const Work *work)
{
    return tenon_fail(work->graph, TENON_CANCELLED, "Python raised an exception");
}

static TenonStatus import_sample(const Work *work, const TenonValue **out_inputs)
{
    OWNED *values = PyObject_CallNoArgs(work->read);

    if (values == Py_None)
        return TENON_DECLINED;
    if (!values || PyList_SetSlice(work->sample, 0, PY_SSIZE_T_MAX, values) < 0)
        return stop(work);
    for (size_t i = 0; i < work->graph->n_inputs; i++) {
        PyObject *value = PyList_GetItem(values, i);

        if (value == Py_None)
            continue;
        out_inputs[i] = value ? value_import(value, work->sample) : NULL;
        if (!out_inputs[i])
            return stop(work);
    }
    return TENON_OK;
}

static TenonStatus read_sample(void *work, size_t Py_UNUSED(index), const TenonValue **out_inputs)
{
    PyGILState_STATE gil = PyGILState_Ensure();
    TenonStatus status = import_sample(work, out_inputs);

    PyGILState_Release(gil);
    return status;
}

static TenonStatus add_error(void *context, const TenonLayerError *error)
{
    const Work *work = context;
    PyGILState_STATE gil = PyGILState_Ensure();
    bool is_added = list_take(work->errors, Py_BuildValue("NNidd", text_export(error->name),
                                                          text_export(error->opcode), error->n_bits,
                                                          error->own_error, error->total_error));

    PyGILState_Release(gil);
    return is_added ? TENON_OK : stop(work);
}

static bool work_import(Work *work, PyObject *args, PyObject *scratch)
{
    PyObject *options, *session_options;

    if (!PyArg_ParseTuple(args, "O&OOO", as_graph, &work->graph, &options, &session_options,
                          &work->read))
        return false;
    work->sample = PyList_New(0);
    if (!list_take(scratch, work->sample) || !(work->options = options_import(options, scratch)))
        return false;
    work->samples = (TenonSamples){TENON_SAMPLES_INIT, .read = read_sample, .context = work,
                                   .session_options = options_import(session_options, scratch)};
    return work->samples.session_options;
}

static PyObject *work_raise(TenonStatus status)
{
    return PyErr_Occurred() ? NULL : status_raise(status);
}

static PyObject *graph_calibrate(PyObject *Py_UNUSED(module), PyObject *args)
{
    OWNED *scratch = PyList_New(0);
    Work work = {0};
    TenonStatus status;
    char *ranges;

    if (!work_import(&work, args, scratch))
        return NULL;
    WITHOUT_GIL(status = tenon_graph_calibrate(work.graph, work.options, &work.samples, &ranges));

    PyObject *text = status == TENON_OK ? text_export(ranges) : work_raise(status);

    tenon_free(ranges);
    return text;
}

static PyObject *graph_measure_quantization(PyObject *Py_UNUSED(module), PyObject *args)
{
    OWNED *scratch = PyList_New(0);
    OWNED *errors = scratch ? PyList_New(0) : NULL;
    Work work = {.errors = errors};
    TenonStatus status;

    if (!errors || !work_import(&work, args, scratch))
        return NULL;
    WITHOUT_GIL(status = tenon_graph_measure_quantization(work.graph, work.options, &work.samples,
                                                          add_error, &work));
    return status == TENON_OK ? Py_NewRef(errors) : work_raise(status);
}

PyMethodDef quantizer_methods[] = {
    {"graph_calibrate", graph_calibrate, METH_VARARGS},
    {"graph_measure_quantization", graph_measure_quantization, METH_VARARGS},
    {NULL},
};
