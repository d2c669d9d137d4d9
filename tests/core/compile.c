/* Compiling graphs that a host builds: verifying, inferring, folding and dropping. */
#include "support.h"

static void connect(const char *opcode, TenonOperand *from, TenonOperand *to)
{
    tenon_graph_add_node(bench.graph, opcode, TENON_NEWEST_OPSET, opcode, 1, &from, 1, &to);
}

static TenonOperand *operand(const char *name)
{
    return tenon_graph_add_operand(bench.graph, name);
}

TEST(nodes_may_be_added_in_any_order)
{
    TenonOperand *x = input("x", F32(NULL, 2)), *middle = operand("middle"), *y = operand("y");

    connect("Neg", middle, y);
    connect("Relu", x, middle);
    assert_ok(compile(y, NULL));
    assert_ok(run(F32(FLOATS(-1, 2), 2)));
    assert_output(0, -2);
}

TEST(a_cycle_is_named)
{
    TenonOperand *hen = operand("hen"), *egg = operand("egg");

    connect("Neg", hen, egg);
    connect("Relu", egg, hen);
    assert_fails(compile(hen, NULL), TENON_GRAPH_CYCLE, "egg");
}

TEST(an_undefined_operand_is_named)
{
    assert_fails(compile(node("Relu", operand("ghost")), NULL), TENON_UNDEFINED_OPERAND, "ghost");
}

TEST(an_operand_has_one_producer)
{
    TenonOperand *x = input("x", F32(NULL, 2)), *y = operand("twice");

    connect("Neg", x, y);
    connect("Relu", x, y);
    assert_fails(compile(y, NULL), TENON_INVALID_GRAPH, "twice");
}

TEST(a_graph_needs_an_output)
{
    assert_fails(compile(NULL, NULL), TENON_INVALID_GRAPH, "no outputs");
}

TEST(missing_operators_are_listed_all_at_once)
{
    TenonOperand *y = node("acme::Bar", node("Relu", node("acme::Foo", input("x", F32(NULL, 2)))));

    assert_fails(compile(y, NULL), TENON_UNSUPPORTED_OPERATOR, "acme::Foo, acme::Bar (looked in");
}

TEST(what_the_chosen_outputs_do_not_need_needs_no_plugin)
{
    TenonOperand *middle = operand("middle");

    connect("Neg", input("x", F32(NULL, 2)), middle);
    assert_ok(compile(node("acme::Foo", middle), OPTIONS("output=middle")));
    assert_string_equal(tenon_model_output_name(bench.model, 0), "middle");
    assert_ok(run(F32(FLOATS(1, 2), 2)));
    assert_output(-1, -2);
    assert_fails(compile(NULL, OPTIONS("output=midle")), TENON_NOT_FOUND, "midle");
}

TEST(types_must_fit_the_signature)
{
    TenonOperand *y = node("Add", input("x", F32(NULL, 2)), input("n", TENSOR(TENON_I64, NULL, 2)));

    assert_fails(compile(y, NULL), TENON_TYPE_MISMATCH, "int64");
}

TEST(inputs_must_be_as_many_as_the_signature_says)
{
    assert_fails(compile(node("Add", input("x", F32(NULL, 2))), NULL), TENON_INVALID_GRAPH, "Add");
}

TEST(an_attribute_must_be_declared_and_of_its_kind)
{
    TenonOperand *y = node("LeakyRelu", input("x", F32(NULL, 2)));

    tenon_node_set_string(y->producer, "alpha", "much");
    assert_fails(compile(y, NULL), TENON_INVALID_ATTRIBUTE, "alpha");
    tenon_node_set_float(y->producer, "alpha", 1);
    tenon_node_set_float(y->producer, "alfa", 1);
    assert_fails(compile(NULL, NULL), TENON_INVALID_ATTRIBUTE, "alfa");
}

TEST(shapes_that_cannot_meet_fail_on_load)
{
    TenonOperand *y = node("Add", input("x", F32(NULL, 2)), input("z", F32(NULL, 3)));

    assert_fails(compile(y, NULL), TENON_SHAPE_MISMATCH, "Add, plugin std_ops");
}

TEST(the_builder_reports_its_first_failure_later)
{
    TenonOperand *x = input("x", F32(NULL, INT64_MAX, INT64_MAX));

    assert_fails(compile(node("Relu", x), NULL), TENON_OVERFLOW, "more than any memory");
}

TEST(a_shape_option_fixes_open_dims_alone)
{
    TenonOperand *y = node("Transpose", input("x", F32(NULL, TENON_UNKNOWN, 3)));

    assert_ok(compile(y, OPTIONS("shape=x=5x3")));
    assert_string_equal(
        tenon_graph_describe(bench.graph, tenon_model_graph(bench.model)->outputs[0]->type),
        "float32[3,5]");
    assert_fails(compile(NULL, OPTIONS("shape=x=5x4")), TENON_SHAPE_MISMATCH, "[5,4]");
    assert_fails(compile(NULL, OPTIONS("shapes=x=5x3")), TENON_INVALID_ARGUMENT, "shapes");
}

TEST(constants_fold_and_twins_merge)
{
    TenonOperand *x = input("x", F32(NULL, 2));
    TenonOperand *roots = node("Sqrt", constant(F32(FLOATS(4, 9), 2)));

    assert_ok(compile(node("Mul", node("Sub", x, roots), node("Sub", x, roots)), NULL));
    assert_int_equal(count_nodes("Sqrt"), 0);
    assert_int_equal(count_nodes("Sub"), 1);
    assert_ok(run(F32(FLOATS(5, 5), 2)));
    assert_output(9, 4);
}

TEST(random_nodes_neither_fold_nor_merge)
{
    TenonOperand *like = constant(F32(FLOATS(0, 0), 2));

    assert_ok(compile(node("Sub", node("RandomUniformLike", like), node("RandomUniformLike", like)),
                      NULL));
    assert_int_equal(count_nodes("RandomUniformLike"), 2);
}

TEST(a_function_that_calls_itself_is_stopped)
{
    TenonGraph *body = tenon_graph_add_function(bench.graph, "local::Again", 0, NULL);

    tenon_graph_add_output(
        body, node_in(body, "local::Again", tenon_graph_add_input(body, "a", NULL)), NULL);
    assert_fails(compile(node("local::Again", input("x", F32(NULL, 2))), NULL),
                 TENON_LIMIT_EXCEEDED, "recursive");
}

TEST(a_long_chain_needs_no_deep_stack)
{
    TenonOperand *y = input("x", F32(NULL, 1)), *one = constant(F32(FLOATS(1), 1));

    for (int i = 0; i < 20000; i++)
        y = node("Add", y, one);
    assert_ok(compile(y, NULL));
    assert_ok(run(F32(FLOATS(0), 1)));
    assert_output(20000);
}

TEST(names_reach_messages_as_printable_text)
{
    assert_fails(compile(node("Relu", operand("\033[2J\xff")), NULL), TENON_UNDEFINED_OPERAND,
                 "\\x1b[2J\uFFFD");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(nodes_may_be_added_in_any_order),
        CASE(a_cycle_is_named),
        CASE(an_undefined_operand_is_named),
        CASE(an_operand_has_one_producer),
        CASE(a_graph_needs_an_output),
        CASE(missing_operators_are_listed_all_at_once),
        CASE(what_the_chosen_outputs_do_not_need_needs_no_plugin),
        CASE(types_must_fit_the_signature),
        CASE(inputs_must_be_as_many_as_the_signature_says),
        CASE(an_attribute_must_be_declared_and_of_its_kind),
        CASE(shapes_that_cannot_meet_fail_on_load),
        CASE(the_builder_reports_its_first_failure_later),
        CASE(a_shape_option_fixes_open_dims_alone),
        CASE(constants_fold_and_twins_merge),
        CASE(random_nodes_neither_fold_nor_merge),
        CASE(a_function_that_calls_itself_is_stopped),
        CASE(a_long_chain_needs_no_deep_stack),
        CASE(names_reach_messages_as_printable_text),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
