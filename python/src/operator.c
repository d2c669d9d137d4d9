/* Operators whose callbacks are Python functions: see python/tenon/_operator.py. */
#include "native.h"

typedef struct {
    TenonOp op;
    PyObject *infer, *run, *attr_names; /* borrowed */
} PythonOp;

typedef TenonStatus (*OutputSetter)(TenonCall *call, size_t output, const TenonValue *value);

TenonStatus exception_to_status(const TenonCall *call)
{
    OWNED *type = NULL;
    OWNED *exception = NULL;
    OWNED *traceback = NULL;

    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback)
        PyException_SetTraceback(exception, traceback);

    OWNED *errors = PyImport_ImportModule("tenon._errors");
    OWNED *ticket = errors ? PyObject_CallMethod(errors, "park", "(O)", exception) : NULL;
    const char *text = ticket ? PyUnicode_AsUTF8AndSize(ticket, NULL) : NULL;

    PyErr_Clear();
    return tenon_fail(call, TENON_PLUGIN_ERROR, "%s", text ? text : "Python raised an exception");
}

static PyObject *list_item_export(const TenonAttr *attr, size_t index)
{
    if (attr->kind == TENON_ATTR_INTS)
        return PyLong_FromLongLong(attr->ints[index]);
    if (attr->kind == TENON_ATTR_FLOATS)
        return PyFloat_FromDouble(attr->floats[index]);
    return PyUnicode_DecodeUTF8(attr->strings[index].bytes, attr->strings[index].n_bytes,
                                "surrogateescape");
}

static PyObject *list_export(const TenonAttr *attr)
{
    OWNED *list = PyList_New(0);

    for (size_t i = 0; i < attr->n_values; i++)
        if (!list_take(list, list_item_export(attr, i)))
            return NULL;
    return Py_XNewRef(list);
}

static PyObject *attr_export(const TenonAttr *attr)
{
    switch (attr->kind) {
    case TENON_ATTR_NONE:
        return Py_NewRef(Py_None);
    case TENON_ATTR_INT:
        return PyLong_FromLongLong(attr->i);
    case TENON_ATTR_FLOAT:
        return PyFloat_FromDouble(attr->f);
    case TENON_ATTR_STRING:
        return PyUnicode_DecodeUTF8(attr->s, attr->n_values, "surrogateescape");
    case TENON_ATTR_INTS:
    case TENON_ATTR_FLOATS:
    case TENON_ATTR_STRINGS:
        return list_export(attr);
    case TENON_ATTR_TENSOR:
        return value_export(attr->value, NULL);
    default:
        return PyErr_Format(PyExc_TypeError,
                            "attribute '%s' is a graph or a type, which a "
                            "Python operator cannot take",
                            attr->name);
    }
}

/* The attributes that the operator declares, by name. */
static PyObject *attrs_export(const TenonCall *call, PyObject *names)
{
    OWNED *attrs = PyDict_New();

    for (Py_ssize_t i = 0; attrs && i < PyList_Size(names); i++) {
        const char *name = PyBytes_AsString(PyList_GetItem(names, i));
        OWNED *attr = name ? attr_export(tenon_attr(call, name)) : NULL;

        if (!attr || PyDict_SetItemString(attrs, name, attr) < 0)
            return NULL;
    }
    return Py_XNewRef(attrs);
}

static TenonStatus call_with_gil(TenonCall *call, PyObject *function, OutputSetter set)
{
    const PythonOp *op = call->op->data;
    OWNED *scratch = PyList_New(0);
    OWNED *inputs = scratch ? values_export(call->n_inputs, call->inputs) : NULL;
    OWNED *types = inputs ? values_export(call->n_outputs, call->outputs) : NULL;
    OWNED *attrs = types ? attrs_export(call, op->attr_names) : NULL;
    OWNED *outputs =
        attrs ? PyObject_CallFunctionObjArgs(function, inputs, attrs, types, NULL) : NULL;

    if (!outputs)
        return exception_to_status(call);
    for (size_t i = 0; i < call->n_outputs; i++) {
        if (!tenon_output(call, i))
            continue;

        PyObject *output = PyList_GetItem(outputs, i);
        const TenonValue *value = output ? value_import(output, scratch) : NULL;

        TENON_TRY(value ? set(call, i, value) : exception_to_status(call));
    }
    return TENON_OK;
}

static TenonStatus call_python(TenonCall *call, PyObject *function, OutputSetter set)
{
    PyGILState_STATE gil = PyGILState_Ensure();
    TenonStatus status = call_with_gil(call, function, set);

    PyGILState_Release(gil);
    return status;
}

static TenonStatus set_shape(TenonCall *call, size_t output, const TenonValue *type)
{
    return type->rank < 0 ? TENON_OK : tenon_set_shape(call, output, type->rank, type->dims);
}

static TenonStatus python_infer(TenonCall *call)
{
    return call_python(call, ((const PythonOp *)call->op->data)->infer, set_shape);
}

static TenonStatus python_run(TenonCall *call)
{
    return call_python(call, ((const PythonOp *)call->op->data)->run, tenon_set_output);
}

static PythonOp *operator_import(PyObject *tuple, PyObject *scratch)
{
    PythonOp *python = scratch_alloc(scratch, sizeof *python);

    if (!python)
        return NULL;

    TenonOp *op = &python->op;
    int is_pure;

    *op = (TenonOp){TENON_OP_INIT, .data = python, .run = python_run};
    if (!PyArg_ParseTuple(tuple, "sssspOO", &op->domain, &op->name, &op->signature, &op->attributes,
                          &is_pure, &python->infer, &python->run))
        return NULL;
    op->traits = is_pure ? TENON_PURE : 0;
    op->infer = python->infer == Py_None ? NULL : python_infer;
    return python;
}

static PyObject *attr_names(TenonRuntime *runtime, const TenonOp *op)
{
    OWNED *names = PyList_New(0);
    const TenonAttrSpec *spec;

    for (size_t i = 0; (spec = tenon_runtime_op_attr(runtime, op, i)); i++)
        if (!list_take(names, PyBytes_FromString(spec->name)))
            return NULL;
    return Py_XNewRef(names);
}

bool operator_add(TenonRuntime *runtime, PyObject *tuple, PyObject *scratch)
{
    PythonOp *python = operator_import(tuple, scratch);

    if (!python)
        return false;

    TenonStatus status =
        tenon_runtime_add_ops(runtime, "python", (const TenonOp *[]){&python->op, NULL});

    if (status != TENON_OK)
        return status_raise(status);
    python->attr_names = attr_names(runtime, &python->op);
    return list_take(scratch, python->attr_names);
}
