/* Builds y = Relu(x * w), edits it, prints it and saves it.
 *
 * Usage: build_graph FILE.onnx */
#include <stdio.h>
#include <tenon/tenon.h>

static float weights[2][3] = {{1, -2, 3}, {4, -5, 6}};

static void build(TenonGraph *graph)
{
    TenonTensor x_type = {TENON_VALUE_INIT, .dtype = TENON_F32, .rank = 2,
                          .dims = (int64_t[]){tenon_graph_symbol(graph, "N"), 2}};
    TenonTensor w = {TENON_VALUE_INIT, .dtype = TENON_F32, .rank = 2, .dims = (int64_t[]){2, 3},
                     .data = weights};
    TenonOperand *factors[] = {tenon_graph_add_input(graph, "x", &x_type),
                               tenon_graph_borrow_constant(graph, "w", &w, NULL, NULL)};
    TenonOperand *product = tenon_graph_add_operand(graph, "product");
    TenonOperand *y = tenon_graph_add_operand(graph, "y");

    tenon_graph_add_node(graph, "MatMul", 21, NULL, 2, factors, 1, &product);
    tenon_graph_add_node(graph, "Relu", 21, NULL, 1, &product, 1, &y);
    tenon_graph_add_output(graph, y, NULL);
    tenon_graph_set_metadata(graph, "description", "One layer");
}

/* Another node takes the place of the one that makes y. */
static void edit(TenonGraph *graph)
{
    TenonOperand *y = tenon_graph_find_operand(graph, "y");
    TenonOperand *product = y->producer->inputs[0];

    tenon_node_remove(y->producer);
    tenon_node_set_float(tenon_graph_add_node(graph, "LeakyRelu", 21, NULL, 1, &product, 1, &y),
                         "alpha", 0.5F);
}

static TenonStatus show_and_save(TenonGraph *graph, const char *path)
{
    TenonGraph *profile;

    TENON_TRY(tenon_graph_profile(graph, (const char *[]){"shape=x=8x2", NULL}, &profile));

    char *text = tenon_graph_dump(profile, TENON_DUMP_TEXT);

    fputs(text, stdout);
    tenon_free(text);
    tenon_graph_free(profile);
    return tenon_graph_save(graph, path, NULL);
}

int main(int argc, char **argv)
{
    TenonRuntime *runtime = NULL;
    TenonStatus status = tenon_runtime_new(NULL, &runtime);

    if (status == TENON_OK) {
        TenonGraph *graph = tenon_graph_new(runtime);

        build(graph);
        edit(graph);
        status = show_and_save(graph, argc > 1 ? argv[1] : NULL);
        tenon_graph_free(graph);
    }
    if (status != TENON_OK)
        fprintf(stderr, "%s\n", tenon_error_message());
    tenon_runtime_free(runtime);
    return status != TENON_OK;
}
