/* What this folder adds to the plugin. */
#include "openvino_ops/tensor/tensor.h"

TenonStatus openvino_tensor_register(TenonPlugin *plugin)
{
#define ADD_OPS(name) TENON_TRY(tenon_plugin_add_ops(plugin, tensor_##name##_ops));
    FOR_EACH_TENSOR_FILE(ADD_OPS)
    return tenon_plugin_add_rules(plugin, tensor_rules);
}
