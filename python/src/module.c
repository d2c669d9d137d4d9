/* The entry point of tenon._native, which mirrors the host API function by function. */
#include "native.h"

static int module_fill(PyObject *module)
{
    bool is_filled = PyModule_AddFunctions(module, runtime_methods) == 0 &&
                     PyModule_AddFunctions(module, model_methods) == 0 &&
                     PyModule_AddFunctions(module, engine_methods) == 0 &&
                     PyModule_AddFunctions(module, quantizer_methods) == 0 &&
                     PyModule_AddFunctions(module, session_methods) == 0 &&
                     PyModule_AddStringConstant(module, "VERSION", tenon_version()) == 0;

    return is_filled ? 0 : -1;
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "tenon._native",
    .m_slots = (PyModuleDef_Slot[]){{Py_mod_exec, module_fill}, {0}},
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    return PyModuleDef_Init(&definition);
}
