/* What this folder adds to the plugin. */
#include "std_ops/attention/fused.h"
#include "std_ops/families.h"

extern const TenonOp *const attend_ops[], *const attention_ops[], *const cache_ops[];
extern const TenonOp *const causal_conv_ops[], *const linear_ops[], *const rotary_ops[];

TenonStatus attention_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, attend_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, attention_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, cache_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, causal_conv_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, fused_attention_ops));
    TENON_TRY(tenon_plugin_add_rules(plugin, attention_rules));
    TENON_TRY(tenon_plugin_add_ops(plugin, linear_ops));
    return tenon_plugin_add_ops(plugin, rotary_ops);
}
