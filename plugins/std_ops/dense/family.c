/* What this folder adds to the plugin. */
#include "std_ops/dense/dense.h"

TenonStatus dense_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, conv_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, conv_fused_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, gemm_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, matmul_ops));
    TENON_TRY(tenon_plugin_add_rules(plugin, bf16_rules));
    TENON_TRY(tenon_plugin_add_rules(plugin, fuse_rules));
    return tenon_plugin_add_rules(plugin, prelude_rules);
}
