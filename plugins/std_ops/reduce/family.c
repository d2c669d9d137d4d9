/* What this folder adds to the plugin. */
#include "std_ops/families.h"
#include "std_ops/reduce/reduce.h"

TenonStatus reduce_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, cumulative_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, ranking_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, reduce_ops));
    return tenon_plugin_add_ops(plugin, softmax_ops);
}
