/* What this folder adds to the plugin. */
#include "std_ops/families.h"

extern const TenonOp *const nms_ops[];

TenonStatus vision_register(TenonPlugin *plugin)
{
    return tenon_plugin_add_ops(plugin, nms_ops);
}
