/* The entry of contrib_ops: the operators that ONNX Runtime's optimisers leave in a model. */
#include "contrib_ops/contrib.h"

TENON_PLUGIN_ENTRY(plugin)
{
    static const TenonOp *const *const lists[] = {
        contrib_activation_ops, contrib_attention_ops,     contrib_fused_ops,
        contrib_grouped_ops,    contrib_normalization_ops, contrib_padding_ops,
        contrib_quantized_ops,  contrib_block_ops,
    };

    TENON_TRY(tenon_plugin_begin(plugin, "contrib_ops"));
    for (size_t i = 0; i < N_ITEMS(lists); i++)
        TENON_TRY(tenon_plugin_add_ops(plugin, lists[i]));
    return TENON_OK;
}
