/* The operator that a new plugin starts as, y = scale * x * x, and its cases. */
#include "draft.h"

void draft_starter(Draft *draft, const char *opcode)
{
    g_autofree char *stem = draft_add_op(draft, opcode);

    g_string_append_printf(
        draft->source,
        "/* y = scale * x * x. Tenon has checked the node against the descriptor below. */\n"
        "static TenonStatus %s_run(TenonCall *call)\n"
        "{\n"
        "    const TenonTensor *x = tenon_input(call, 0);\n"
        "    const float *src = (const float *)x->data;\n"
        "    float *dst = (float *)tenon_output(call, 0)->data;\n"
        "    float scale = tenon_attr(call, \"scale\")->f;\n"
        "\n"
        "    for (size_t i = 0; i < x->n_elements; i++)\n"
        "        dst[i] = scale * src[i] * src[i];\n"
        "    return TENON_OK;\n"
        "}\n"
        "\n"
        "/* <tenon/op.h> describes each field. Claim only the traits that your operator has. */\n",
        stem);
    draft_begin_descriptor(draft, opcode);
    g_string_append_printf(draft->source,
                           "    .signature = \"x: T -> y: T\",\n"
                           "    .attributes = \"scale: float = 1\",\n"
                           "    .dtypes = TENON_DTYPES(TENON_F32),\n"
                           "    .traits = TENON_PURE,\n"
                           "    .infer = tenon_infer_like_input,\n"
                           "    .run = %s_run,\n"
                           "};\n\n",
                           stem);
}

static TenonStatus add_data_set(Files *files, const char *folder, int index, float scale)
{
    g_autofree char *input = g_strdup_printf("%s/test_data_set_%d/input_0.pb", folder, index);
    g_autofree char *output = g_strdup_printf("%s/test_data_set_%d/output_0.pb", folder, index);
    TenonValue like = {TENON_VALUE_INIT, .dtype = TENON_F32, .rank = 2,
                       .dims = (int64_t[]){2 + 35 * index, 3}};
    g_autoptr(TenonValue) tensor = NULL;

    TENON_TRY(tenon_value_new(files->cli->runtime, &like, &tensor));

    float *elements = tensor->data;

    for (size_t i = 0; i < tensor->n_elements; i++)
        elements[i] = (float)i / 2 - 1;
    TENON_TRY(files_add_value(files, input, NULL, tensor));
    for (size_t i = 0; i < tensor->n_elements; i++)
        elements[i] *= scale * elements[i];
    return files_add_value(files, output, NULL, tensor);
}

static TenonStatus add_case(Files *files, const char *opcode, const char *cases, const char *name,
                            float scale)
{
    g_autofree char *folder = g_build_filename(cases, name, NULL);
    g_autofree char *path = g_build_filename(folder, "model.onnx", NULL);
    g_autoptr(TenonGraph) graph = tenon_graph_new(files->cli->runtime);
    TenonValue type = {TENON_VALUE_INIT, .dtype = TENON_F32, .rank = 2,
                       .dims = (int64_t[]){tenon_graph_symbol(graph, "N"), 3}};
    TenonOperand *x = tenon_graph_add_input(graph, "x", &type);
    TenonOperand *y = tenon_graph_add_operand(graph, "y");
    TenonNode *node = tenon_graph_add_node(graph, opcode, 1, NULL, 1, &x, 1, &y);

    if (scale != 1)
        tenon_node_set_float(node, "scale", scale);
    tenon_graph_add_output(graph, y, &type);
    TENON_TRY(files_add_graph(files, path, graph));
    TENON_TRY(add_data_set(files, folder, 0, scale));
    return add_data_set(files, folder, 1, scale);
}

TenonStatus starter_add_cases(Files *files, const char *opcode, const char *folder)
{
    TENON_TRY(add_case(files, opcode, folder, "default", 1));
    return add_case(files, opcode, folder, "scaled", -0.5F);
}
