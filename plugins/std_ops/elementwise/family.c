/* What this folder adds to the plugin. */
#include "std_ops/elementwise/elementwise.h"
#include "std_ops/families.h"

TenonStatus elementwise_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, activation_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, align_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, arithmetic_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, cast_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, clip_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, compare_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, legacy_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, logic_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, math_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, mul_add_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, variadic_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, where_ops));
    TENON_TRY(tenon_plugin_add_rules(plugin, cast_rules));
    TENON_TRY(tenon_plugin_add_rules(plugin, mul_add_rules));
    return tenon_plugin_add_rules(plugin, gate_rules);
}
