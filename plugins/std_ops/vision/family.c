/* What this folder adds to the plugin. */
#include "std_ops/families.h"

extern const TenonOp *const deform_conv_ops[], *const grid_ops[], *const nms_ops[];
extern const TenonOp *const resize_ops[], *const roi_ops[];

TenonStatus vision_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, deform_conv_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, grid_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, nms_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, resize_ops));
    return tenon_plugin_add_ops(plugin, roi_ops);
}
