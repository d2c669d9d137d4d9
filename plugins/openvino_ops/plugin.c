/* The entry of openvino_ops: the layers of OpenVINO's IR. */
#include "openvino_ops/families.h"

TENON_PLUGIN_ENTRY(plugin)
{
    TENON_TRY(tenon_plugin_begin(plugin, "openvino_ops"));
#define REGISTER_FAMILY(name) TENON_TRY(openvino_##name##_register(plugin));
    FOR_EACH_FAMILY(REGISTER_FAMILY)
    return TENON_OK;
}
