/* The entry of std_ops: the operators of the ONNX standard. */
#include "std_ops/families.h"

TENON_PLUGIN_ENTRY(plugin)
{
    TENON_TRY(tenon_plugin_begin(plugin, "std_ops"));
#define REGISTER_FAMILY(name) TENON_TRY(name##_register(plugin));
    FOR_EACH_FAMILY(REGISTER_FAMILY)
    return TENON_OK;
}
