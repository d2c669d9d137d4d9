/* What this folder adds to the plugin. */
#include "openvino_ops/families.h"

TenonStatus openvino_detection_register(TenonPlugin *plugin)
{
    return tenon_plugin_add_ops(plugin, (const TenonOp *const[]){NULL});
}
