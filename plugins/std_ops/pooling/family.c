/* What this folder adds to the plugin. */
#include "std_ops/families.h"

extern const TenonOp *const pool_ops[], *const pool_channels_last_ops[], *const unpool_ops[];
extern const TenonRule *const pool_rules[];

TenonStatus pooling_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, pool_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, pool_channels_last_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, unpool_ops));
    return tenon_plugin_add_rules(plugin, pool_rules);
}
