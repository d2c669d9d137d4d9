/* Saving graphs that were built in code, which may be what no ONNX file is. */
#include <glib/gstdio.h>

#include "support.h"

static char *folder, *path;

/* Saves the graph and compiles what loads from the file. Nothing else may be left in the folder. */
static TenonStatus round_trip(TenonOperand *output, const char *const *options)
{
    TenonGraph *loaded;

    if (output)
        tenon_graph_add_output(bench.graph, output, NULL);
    TENON_TRY(tenon_graph_save(bench.graph, path, options));
    TENON_TRY(tenon_graph_load(bench.runtime, path, NULL, &loaded));
    tenon_graph_free(bench.graph);
    bench.graph = loaded;
    assert_int_equal(g_remove(path), 0);
    return compile(NULL, NULL);
}

TEST(operands_get_names_and_outputs_types)
{
    TenonOperand *x = input("x", F32(NULL, 2));
    TenonOperand *twin = tenon_graph_add_constant(bench.graph, "x", F32(FLOATS(1, 2), 2));
    TenonOperand *taken = tenon_graph_add_constant(bench.graph, "value_0", F32(FLOATS(10), 1));

    assert_ok(round_trip(node("Mul", node("Add", x, twin), taken), NULL));
    assert_int_equal(bench.graph->outputs[0]->type->dims[0], 2);
    assert_ok(run(F32(FLOATS(3, 4), 2)));
    assert_output(40, 60);
}

TEST(two_opsets_of_a_domain_are_refused_unless_one_is_open_and_the_host_chooses)
{
    TenonOperand *x = node("Neg", input("x", F32(NULL, 1)));
    TenonNode *old = tenon_graph_add_node(bench.graph, "Relu", 13, NULL, 1, &x, 1, NULL);

    assert_fails(round_trip(old->outputs[0], NULL), TENON_INVALID_GRAPH, "Relu has opset 13");
    assert_fails(round_trip(NULL, OPTIONS("opset=14")), TENON_INVALID_GRAPH, "Neg has opset 14");
    assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
    assert_ok(round_trip(NULL, OPTIONS("opset=13")));
    assert_int_equal(bench.graph->nodes[0]->opset, 13);
}

TEST(a_functions_constants_stay_in_it)
{
    TenonGraph *body = tenon_graph_add_function(bench.graph, "acme::Triple", 0, NULL);
    TenonOperand *x = tenon_graph_add_input(body, NULL, NULL);

    tenon_graph_add_output(body, node_in(body, "Mul", x, constant(F32(FLOATS(3), 1))), NULL);
    assert_ok(round_trip(node("acme::Triple", input("x", F32(NULL, 1))), NULL));
    assert_int_equal(bench.graph->n_functions, 1);
    assert_ok(run(F32(FLOATS(5), 1)));
    assert_output(15);
}

TEST(a_constant_sequence_is_refused)
{
    TenonValue empty = {TENON_VALUE_INIT, .kind = TENON_SEQUENCE, .item_type = F32(NULL, 1)};

    assert_fails(round_trip(constant(&empty), NULL), TENON_UNSUPPORTED_TYPE, "are tensors");
}

/* The constants share one value's bytes, so the test needs little memory. */
TEST(more_than_two_gigabytes_are_refused_without_external_data)
{
    TenonValue *weight;

    assert_ok(tenon_value_new(bench.runtime, F32(NULL, 1 << 20), &weight));
    for (int i = 0; i < 513; i++)
        tenon_graph_add_output(bench.graph, constant(weight), NULL);
    tenon_value_free(weight);
    assert_fails(round_trip(NULL, OPTIONS("external_data=off")), TENON_LIMIT_EXCEEDED, "2 GB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(operands_get_names_and_outputs_types),
        CASE(two_opsets_of_a_domain_are_refused_unless_one_is_open_and_the_host_chooses),
        CASE(a_functions_constants_stay_in_it),
        CASE(a_constant_sequence_is_refused),
        CASE(more_than_two_gigabytes_are_refused_without_external_data),
    };

    folder = g_dir_make_tmp(NULL, NULL);
    path = g_build_filename(folder, "model.onnx", NULL);

    int n_failed = cmocka_run_group_tests(tests, NULL, NULL);

    return n_failed > 0 || g_rmdir(folder) != 0;
}
