/* The bundled graph transforms, which fit a model's ends to a host or to other models. */
#include "transforms/transforms.h"

TENON_PLUGIN_ENTRY(plugin)
{
    static const TenonOp *const ops[] = {&prepare_image_op, &prepare_yuv_op, NULL};

    TENON_TRY(tenon_plugin_begin(plugin, "transforms"));
    TENON_TRY(tenon_plugin_add_ops(plugin, ops));
    TENON_TRY(tenon_plugin_add_transform(plugin, &float_ends_transform));
    TENON_TRY(tenon_plugin_add_transform(plugin, &image_transform));
    TENON_TRY(tenon_plugin_add_transform(plugin, &layout_transform));
    TENON_TRY(tenon_plugin_add_transform(plugin, &join_transform));
    return tenon_plugin_add_transform(plugin, &stage_transform);
}
