/* The entry of ml_ops: the operators of the domain ai.onnx.ml. */
#include "ml_ops/families.h"

TENON_PLUGIN_ENTRY(plugin)
{
    TENON_TRY(tenon_plugin_begin(plugin, "ml_ops"));
#define ADD_FAMILY(name) TENON_TRY(tenon_plugin_add_ops(plugin, ml_##name##_ops));
    FOR_EACH_ML_FAMILY(ADD_FAMILY)
    return TENON_OK;
}
