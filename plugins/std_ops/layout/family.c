/* What this folder adds to the plugin. */
#include "std_ops/families.h"
#include "std_ops/layout/layout.h"

TenonStatus layout_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, channels_last_norm_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, lrn_ops));
    TENON_TRY(tenon_plugin_add_rules(plugin, transpose_rules));
    TENON_TRY(tenon_plugin_add_rules(plugin, lrn_rules));
    TENON_TRY(tenon_plugin_add_rules(plugin, norm_sink_rules));
    TENON_TRY(tenon_plugin_add_rules(plugin, reshape_rules));
    return tenon_plugin_add_rules(plugin, sink_rules);
}
