/* What this folder adds to the plugin. */
#include "std_ops/compressed/compressed.h"

TenonStatus compressed_register(TenonPlugin *plugin)
{
    static const TenonOp *const ops[] = {&dequantize_blocks, &dequantize_ggml, &block_gather,
                                         &block_matmul, NULL};

    TENON_TRY(tenon_plugin_add_ops(plugin, ops));
    TENON_TRY(tenon_plugin_add_rules(plugin, block_rules));
    return tenon_plugin_add_rules(plugin, sparse_rules);
}
