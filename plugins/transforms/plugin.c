/* The bundled graph transforms, which fit a model's ends to what a host has. */
#include "transforms.h"

TENON_PLUGIN_ENTRY(plugin)
{
    TENON_TRY(tenon_plugin_begin(plugin, "transforms"));
    return tenon_plugin_add_transform(plugin, &layout_transform);
}
