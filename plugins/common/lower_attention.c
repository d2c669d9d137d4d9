/* Shorthand for lowering the many forms of attention. */
#include "common/lower_attention.h"

TenonNode *lower_attend(TenonGraph *patch, const Attend *attend)
{
    TenonNode *node =
        tenon_graph_add_node(patch, "tenon::Attend", TENON_NEWEST_OPSET, NULL,
                             LIST(TenonOperand *, attend->query, attend->key, attend->value,
                                  attend->mask, attend->key_counts, attend->starts, attend->sinks),
                             attend->has_scores ? 2 : 1, NULL);

    tenon_node_set_int(node, "q_num_heads", attend->n_heads);
    tenon_node_set_int(node, "kv_num_heads", attend->n_kv_heads);
    tenon_node_set_int(node, "window", attend->window);
    tenon_node_set_int(node, "pads_mask", attend->pads_mask);
    tenon_node_set_int(node, "scores_stage", attend->scores_stage);
    tenon_node_set_float(node, "softcap", attend->soft_cap);
    if (attend->has_scale)
        tenon_node_set_float(node, "scale", attend->scale);
    return node;
}

TenonOperand *lower_append_tokens(TenonGraph *patch, TenonOperand *tokens, int64_t n_heads,
                                  TenonOperand *past, TenonOperand *starts, TenonOperand *length)
{
    TenonOperand *present = APPLY(patch, "tenon::AppendTokens", tokens, past, starts, length);

    tenon_node_set_int(present->producer, "num_heads", n_heads);
    return present;
}
