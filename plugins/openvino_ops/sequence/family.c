/* What this folder adds to the plugin. */
#include "openvino_ops/sequence/sequence.h"

TenonStatus openvino_sequence_register(TenonPlugin *plugin)
{
#define ADD_LIST(name) TENON_TRY(tenon_plugin_add_ops(plugin, openvino_##name##_ops));
    FOR_EACH_SEQUENCE_LIST(ADD_LIST)
    return TENON_OK;
}
