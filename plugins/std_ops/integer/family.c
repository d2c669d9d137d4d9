/* What this folder adds to the plugin. */
#include "std_ops/integer/integer.h"

TenonStatus integer_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, integer_arithmetic_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, integer_batched_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, integer_lookup_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, integer_phases_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, integer_pool_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, integer_product_ops));
    TENON_TRY(tenon_plugin_add_rules(plugin, integer_travel_rules));
    TENON_TRY(tenon_plugin_add_rules(plugin, integer_lookup_rules));
    TENON_TRY(tenon_plugin_add_rules(plugin, integer_arithmetic_rules));
    TENON_TRY(tenon_plugin_add_rules(plugin, integer_pool_rules));
    TENON_TRY(tenon_plugin_add_rules(plugin, integer_transposed_rules));
    return tenon_plugin_add_rules(plugin, integer_product_rules);
}
