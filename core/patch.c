/* Patches: graphs built on the side, and verified alone before they replace part of another. */
#include "compiler.h"

Graph *patch_new(Node *anchor)
{
    Graph *patch = graph_new(anchor->store, anchor);

    patch->replaced = g_ptr_array_new();
    return patch;
}

void patch_free(Graph *patch)
{
    FOR_EACH_IN (Node, node, patch->nodes)
        if (node->pub.graph == &patch->pub)
            node_remove(node);
    if (patch->exit)
        node_remove(patch->exit);
    graph_free(patch);
}

static TenonStatus check_structure(const Graph *patch)
{
    if (patch->replaced->len == 0 || patch->replaced->len != patch->pub.n_outputs ||
        patch->inputs->len > 0)
        return fail(TENON_PLUGIN_ERROR, "a patch must replace something, and has no inputs or "
                                        "outputs of its own");
    FOR_EACH_IN (Operand, old, patch->replaced) {
        if (!old->pub.producer || old->graph != graph_parent(patch))
            return fail(TENON_PLUGIN_ERROR, "a patch replaces '%s', which no node beside it makes",
                        old->pub.name);
        FOR_EACH_IN (const Node, user, old->users)
            if (graph_is_within(GRAPH(user->pub.graph), patch))
                return fail(TENON_PLUGIN_ERROR, "a patch reads '%s', which it replaces",
                            old->pub.name);
    }
    return TENON_OK;
}

static TenonStatus check_types(const Graph *patch)
{
    for (guint i = 0; i < patch->replaced->len; i++) {
        const TenonValue *old = OPERAND(patch->replaced->pdata[i])->pub.type;
        const TenonValue *new = patch->pub.outputs[i]->type;

        /* The call of a function has no types of its own, only those that the model declares. */
        if (!patch->holder->candidate || !type_is_known(new))
            continue;
        if (!types_equal(old, new) || !shapes_agree(old, new))
            return fail(TENON_PLUGIN_ERROR, "a patch turns %s into %s", type_describe(old, NULL),
                        type_describe(new, NULL));
    }
    return TENON_OK;
}

TenonStatus patch_apply(Compiler *compiler, Graph *patch)
{
    Node *anchor = patch->holder;

    TENON_TRY(store_check(patch->store));
    TENON_TRY(node_blame(anchor, check_structure(patch)));
    TENON_TRY(graph_order(patch));
    TENON_TRY(settle_graph(compiler, patch));
    TENON_TRY(node_blame(anchor, check_types(patch)));

    for (guint i = 0; i < patch->replaced->len; i++) {
        Operand *old = patch->replaced->pdata[i], *replacement = patch->exit->inputs[i];

        if (replacement->graph == patch && anchor->candidate)
            value_merge_shape(&replacement->type, old->pub.type);
        operand_redirect(old, replacement);
    }
    FOR_EACH_IN (Node, node, patch->nodes)
        graph_adopt(graph_parent(patch), node);
    FOR_EACH_IN (Operand, old, patch->replaced)
        if (old->pub.producer && node_is_unused(NODE(old->pub.producer)))
            drop_node(NODE(old->pub.producer));
    return TENON_OK;
}
