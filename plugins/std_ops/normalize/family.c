/* What this folder adds to the plugin. */
#include "std_ops/families.h"
#include "std_ops/normalize/normalize.h"

TenonStatus normalize_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, batch_norm_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, group_norm_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, layer_norm_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, rescale_ops));
    return tenon_plugin_add_rules(plugin, normalize_rules);
}
