/* What a host does to a graph before compiling it: borrowing, editing, cutting, transforming. */
#include "support.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonGraph, tenon_graph_free)

static TenonOperand *named(const char *name, TenonOperand *operand)
{
    tenon_operand_set_name(operand, name);
    return operand;
}

static TenonOperand *find(const char *name)
{
    return tenon_graph_find_operand(bench.graph, name);
}

/* y = |-x| + 10 */
static void build_chain(void)
{
    TenonOperand *b = named("b", node("Abs", named("a", node("Neg", input("x", F32(NULL, 2))))));

    tenon_graph_add_output(
        bench.graph, named("y", node("Add", b, named("ten", constant(F32(FLOATS(10), 1))))), NULL);
}

static void count_release(void *count)
{
    ++*(int *)count;
}

TEST(borrowed_weights_are_not_copied_and_are_released_after_their_last_user)
{
    float weights[] = {2, 3};
    int n_releases = 0;
    TenonOperand *w =
        tenon_graph_borrow_constant(bench.graph, "w", F32(weights, 2), count_release, &n_releases);
    const TenonValue *compiled;

    assert_ok(compile(node("Mul", input("x", F32(NULL, 2)), w), OPTIONS("rewrites=off")));
    assert_ok(tenon_operand_value(tenon_graph_find_operand(tenon_model_graph(bench.model), "w"),
                                  &compiled));
    assert_ptr_equal(compiled->data, weights);
    g_clear_pointer(&bench.graph, tenon_graph_free);
    g_clear_pointer(&bench.model, tenon_model_free);
    assert_ok(run(F32(FLOATS(5, 7), 2)));
    assert_output(10, 21);
    assert_int_equal(n_releases, 0);
    g_clear_pointer(&bench.session, tenon_session_free);
    assert_int_equal(n_releases, 1);
}

TEST(what_cannot_be_borrowed_is_released_at_once)
{
    int n_releases = 0;
    TenonOperand *w =
        tenon_graph_borrow_constant(bench.graph, "w", F32(NULL, 2), count_release, &n_releases);

    assert_int_equal(n_releases, 1);
    assert_fails(compile(w, NULL), TENON_INVALID_ARGUMENT, "constant 'w'");
}

TEST(a_removed_node_is_bypassed_or_missed)
{
    build_chain();

    TenonOperand *a = find("a"), *b = find("b");

    tenon_node_remove(b->producer);
    assert_int_equal(bench.graph->n_nodes, 2);
    assert_fails(compile(NULL, NULL), TENON_UNDEFINED_OPERAND, "'b'");
    tenon_graph_replace(bench.graph, b, a);
    assert_ok(compile(NULL, NULL));
    assert_ok(run(F32(FLOATS(1, 2), 2)));
    assert_output(9, 8);
}

TEST(a_node_is_inserted_by_reading_its_input_last)
{
    build_chain();

    TenonOperand *b = find("b"), *root = node("Sqrt", NULL);

    tenon_graph_replace(bench.graph, b, root);
    tenon_node_set_input(root->producer, 0, b);
    assert_ok(compile(NULL, NULL));
    assert_ok(run(F32(FLOATS(4, 9), 2)));
    assert_output(12, 13);
}

TEST(new_ends_cut_the_graph_and_leave_its_clone_alone)
{
    build_chain();

    g_autoptr(TenonGraph) clone = tenon_graph_clone(bench.graph);
    TenonOperand *a = find("a"), *b = find("b");

    tenon_operand_set_name(find("x"), NULL);
    tenon_operand_set_type(named("x", a), F32(NULL, 3));
    tenon_graph_set_inputs(bench.graph, 1, &a);
    tenon_graph_set_outputs(bench.graph, 1, &b);
    assert_ok(compile(NULL, NULL));
    assert_int_equal(count_nodes("Neg"), 0);
    assert_ok(run(F32(FLOATS(-1, 2, -3), 3)));
    assert_output(1, 2, 3);
    assert_string_equal(clone->outputs[0]->name, "y");
    assert_string_equal(tenon_graph_find_operand(clone, "a")->producer->opcode, "Neg");
}

TEST(an_input_listed_twice_is_refused)
{
    build_chain();
    tenon_graph_set_inputs(bench.graph, 2, (TenonOperand *[]){find("x"), find("x")});
    assert_fails(compile(NULL, NULL), TENON_INVALID_GRAPH, "'x' is an input twice");
}

TEST(a_profile_knows_each_operand_and_leaves_the_graph_alone)
{
    g_autoptr(TenonGraph) profile = NULL;

    build_chain();
    assert_ok(tenon_graph_profile(
        bench.graph, OPTIONS("input=a", "type=a=int8", "shape=a=4x5", "output=b"), &profile));
    assert_int_equal(profile->n_inputs, 1);
    assert_int_equal(profile->n_nodes, 1);
    assert_string_equal(tenon_graph_describe(profile, tenon_graph_find_operand(profile, "b")->type),
                        "int8[4,5]");
    assert_null(tenon_graph_find_operand(profile, "y"));
    assert_int_equal(bench.graph->n_nodes, 3);
}

TEST(a_cut_keeps_the_state_that_it_does_not_sever)
{
    build_chain();

    float a[] = {-1, 2};
    TenonOperand *sum = input("sum", F32(NULL, 2));

    tenon_graph_add_state(bench.graph, sum, node("Add", sum, find("b")), NULL);
    tenon_graph_set_outputs(bench.graph, 1, (TenonOperand *[]){node("Neg", sum)});
    assert_ok(compile(NULL, OPTIONS("input=a")));
    assert_int_equal(count_nodes("Neg"), 1);
    assert_ok(tenon_session_bind(bench.session, "a", F32(a, 2)));
    for (int i = 0; i < 3; i++)
        assert_ok(tenon_session_run(bench.session));
    assert_output(-2, -4);
}

TEST(text_shows_a_graph_that_is_not_sound)
{
    TenonOperand *y = node("acme::F\033", input("x", F32(NULL, 2)), NULL,
                           tenon_graph_add_operand(bench.graph, "lost"));

    tenon_node_set_ints(y->producer, "axes", 2, (int64_t[]){0, -1});
    tenon_node_set_name(y->producer, "first");
    tenon_graph_add_input(tenon_node_add_subgraph(y->producer, "body"), "i", NULL);
    tenon_graph_add_output(bench.graph, y, NULL);

    char *text = tenon_graph_dump(bench.graph, TENON_DUMP_TEXT);

    assert_string_equal(text, "input x: float32[2]\n"
                              "%0 = acme::F\\x1b(x, -, lost) axes=[0, -1] body={\n"
                              "    input i\n"
                              "}  # first\n"
                              "output %0\n");
    tenon_free(text);
}

TEST(metadata_comes_back_from_memory)
{
    g_autoptr(TenonGraph) loaded = NULL;
    void *bytes;
    size_t n_bytes;

    build_chain();
    tenon_graph_set_metadata(bench.graph, "version", "7");
    for (const char *const *key = OPTIONS("a", "b", "c", "b"); *key; key++)
        tenon_graph_set_property(bench.graph, *key, "old");
    tenon_graph_set_property(bench.graph, "a", NULL);
    tenon_graph_set_property(bench.graph, "c", "new");
    assert_ok(tenon_graph_save_memory(bench.graph, ".onnx", NULL, &bytes, &n_bytes));
    assert_ok(tenon_graph_load_memory(bench.runtime, bytes, n_bytes, NULL, NULL, &loaded));
    tenon_free(bytes);
    assert_string_equal(tenon_graph_metadata(loaded, "version"), "7");
    assert_int_equal(loaded->n_properties, 2);
    assert_string_equal(tenon_graph_property(loaded, "b"), "old");
    assert_string_equal(tenon_graph_property(loaded, "c"), "new");

    tenon_graph_set_metadata(bench.graph, "colour", "red");
    assert_fails(compile(NULL, NULL), TENON_INVALID_ARGUMENT, "'colour' is no key");
}

TEST(memory_holds_no_second_file)
{
    static float weights[1024];
    void *bytes;
    size_t n_bytes;

    tenon_graph_add_output(bench.graph, node("Neg", constant(F32(weights, 1024))), NULL);
    assert_fails(tenon_graph_save_memory(bench.graph, ".onnx", OPTIONS("external_data=on"), &bytes,
                                         &n_bytes),
                 TENON_INVALID_ARGUMENT, "no file beside it");
    assert_null(bytes);
}

static TenonStatus append_apply(TenonGraph *graph, const char *const *options)
{
    const char *opcode;

    for (size_t i = 0; (opcode = tenon_option(options, "op", i)); i++)
        tenon_graph_set_outputs(graph, 1,
                                (TenonOperand *[]){node_in(graph, opcode, graph->outputs[0])});
    return TENON_OK;
}

static TenonStatus enter_append(TenonPlugin *plugin)
{
    static const TenonTransform append = {TENON_TRANSFORM_INIT, .name = "layout", .options = "op",
                                          .apply = append_apply};

    TENON_TRY(tenon_plugin_begin(plugin, "append"));
    return tenon_plugin_add_transform(plugin, &append);
}

TEST(a_users_transform_outranks_a_bundled_one_by_call_and_by_option)
{
    build_chain();
    assert_ok(tenon_runtime_add_plugin(bench.runtime, enter_append, TENON_RANK_USER));
    assert_fails(tenon_graph_transform(bench.graph, "none", NULL), TENON_NOT_FOUND, "image");
    assert_fails(tenon_graph_transform(bench.graph, "layout", OPTIONS("host=nhwc")),
                 TENON_INVALID_ARGUMENT, "transform 'layout'");
    assert_ok(tenon_graph_transform(bench.graph, "layout", OPTIONS("op=Sqrt")));
    assert_ok(compile(NULL, OPTIONS("transform=layout op=Reciprocal 'op=Neg'")));
    assert_ok(run(F32(FLOATS(6, 54), 2)));
    assert_output(-0.25F, -0.125F);
}

static const TenonOp blend = {
    TENON_OP_INIT,
    .domain = "com.acme",
    .name = "Blend",
    .attributes = "on?: int, gain?: float, axes?: ints, weights?: floats, tags?: strings, "
                  "note?: string, mode?: soft|hard, table?: tensor",
    .infer = tenon_infer_like_input,
    .traits = TENON_VIEW,
};

TEST(a_bare_name_finds_its_own_domain_before_a_users_operator)
{
    static TenonOp relu;

    relu = blend;
    relu.name = "Relu";
    assert_ok(add_ops(&blend, &relu));
    assert_string_equal(tenon_graph_find_opcode(bench.graph, "ai.onnx.ml", "SCALER"),
                        "ai.onnx.ml::Scaler");
    assert_string_equal(tenon_graph_find_opcode(bench.graph, NULL, "ReLU"), "Relu");
    assert_string_equal(tenon_graph_find_opcode(bench.graph, "other", "Relu"), "com.acme::Relu");
    assert_string_equal(tenon_graph_find_opcode(bench.graph, "other", "blend"), "com.acme::Blend");
    assert_null(tenon_graph_find_opcode(bench.graph, "other", "Conv"));
}

TEST(text_becomes_the_kind_of_attribute_that_the_operator_declares)
{
    static const char *const good[][2] = {
        {"on", "True"},  {"gain", " -2.5e-1"}, {"axes", "3, -1,18446744073709551615"},
        {"weights", ""}, {"tags", "a, b"},     {"note", " x,y"},
        {"mode", "HARD"}};
    static const char *const bad[][2] = {
        {"on", "1,2"},    {"on", ""},      {"on", "1.5"},    {"gain", "1x"},
        {"axes", "1,,2"}, {"mode", "har"}, {"table", "1,2"}, {"on", "-9223372036854775809"}};
    TenonNode *n = node("com.acme::Blend", input("x", F32(NULL, 2)))->producer;

    assert_fails(tenon_node_parse_attr(n, "on", "1"), TENON_NOT_FOUND, "'on'");
    assert_ok(add_ops(&blend));
    for (size_t i = 0; i < G_N_ELEMENTS(good); i++)
        assert_ok(tenon_node_parse_attr(n, good[i][0], good[i][1]));
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_fails(tenon_node_parse_attr(n, bad[i][0], bad[i][1]), TENON_INVALID_ATTRIBUTE,
                     bad[i][0]);
    assert_int_equal(tenon_node_attr(n, "on")->i, 1);
    assert_float_equal(tenon_node_attr(n, "gain")->f, -0.25, 0);
    assert_int_equal(tenon_node_attr(n, "axes")->n_values, 3);
    assert_memory_equal(tenon_node_attr(n, "axes")->ints, ((int64_t[]){3, -1, -1}), 24);
    assert_int_equal(tenon_node_attr(n, "weights")->n_values, 0);
    assert_string_equal(tenon_node_attr(n, "tags")->strings[1].bytes, "b");
    assert_string_equal(tenon_node_attr(n, "note")->s, " x,y");
    assert_string_equal(tenon_node_attr(n, "mode")->s, "hard");
    assert_ok(compile(n->outputs[0], NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(borrowed_weights_are_not_copied_and_are_released_after_their_last_user),
        CASE(what_cannot_be_borrowed_is_released_at_once),
        CASE(a_removed_node_is_bypassed_or_missed),
        CASE(a_node_is_inserted_by_reading_its_input_last),
        CASE(new_ends_cut_the_graph_and_leave_its_clone_alone),
        CASE(an_input_listed_twice_is_refused),
        CASE(a_profile_knows_each_operand_and_leaves_the_graph_alone),
        CASE(a_cut_keeps_the_state_that_it_does_not_sever),
        CASE(text_shows_a_graph_that_is_not_sound),
        CASE(metadata_comes_back_from_memory),
        CASE(memory_holds_no_second_file),
        CASE(a_users_transform_outranks_a_bundled_one_by_call_and_by_option),
        CASE(a_bare_name_finds_its_own_domain_before_a_users_operator),
        CASE(text_becomes_the_kind_of_attribute_that_the_operator_declares),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
