/* What this folder adds to the plugin. */
#include "std_ops/control/control.h"
#include "std_ops/families.h"

TenonStatus control_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, if_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, loop_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, scan_ops));
    return tenon_plugin_add_ops(plugin, sequence_map_ops);
}
