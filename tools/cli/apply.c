/* Running one operator on one tensor, by a model of one node. */
#include "apply.h"

TenonNode *apply_add_node(TenonGraph *graph, const char *opcode, const TenonTensor *x)
{
    TenonOperand *input = tenon_graph_add_input(graph, "x", x);
    TenonNode *node =
        tenon_graph_add_node(graph, opcode, TENON_NEWEST_OPSET, NULL, 1, &input, 1, NULL);

    tenon_graph_add_output(graph, node->outputs[0], NULL);
    return node;
}

TenonStatus apply_run(const Cli *cli, const TenonNode *node, const TenonTensor *x,
                      TenonValue **out_tensor)
{
    g_autoptr(TenonModel) model = NULL;
    g_autoptr(TenonSession) session = NULL;

    TENON_TRY(tenon_model_compile(node->graph, NULL, &model));
    TENON_TRY(tenon_session_new(model, NULL, &session));
    TENON_TRY(tenon_session_bind(session, "x", x));
    TENON_TRY(tenon_session_run(session));
    return tenon_value_new(cli->runtime, tenon_session_output(session, 0), out_tensor);
}
