/* What only the builder can give the models that are joined and staged: state, and no names. */
#include "support.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonGraph, tenon_graph_free)

/* Imports a model whose "y" is the sum of all "x" so far and of @initial, which may be NULL. */
static TenonStatus import_sum(const char *name, const char *dim_name, const TenonValue *initial)
{
    g_autoptr(TenonGraph) part = tenon_graph_new(bench.runtime);
    const TenonValue *type = F32(NULL, tenon_graph_symbol(part, dim_name));
    TenonOperand *sum = tenon_graph_add_input(part, "sum", type);
    TenonOperand *next = node_in(part, "Add", tenon_graph_add_input(part, "x", type), sum);
    TenonOperand *y = node_in(part, "Identity", next);

    tenon_operand_set_name(y, "y");
    tenon_graph_add_output(part, y, NULL);
    tenon_graph_add_state(part, sum, next, initial);
    tenon_graph_set_property(part, "labels", name);
    return tenon_graph_import(bench.graph, part, name);
}

static void join_three_sums(void)
{
    assert_ok(import_sum("a", "rows", F32(FLOATS(10, 20), 2)));
    assert_ok(import_sum("b", "batch", NULL));
    assert_ok(import_sum("c", "n", NULL));
    assert_ok(tenon_graph_transform(bench.graph, "join",
                                    OPTIONS("from=b/y", "to=c/x", "from=a/y", "to=b/x")));
}

static void run_twice(const char *name)
{
    const TenonValue *x = F32(FLOATS(1, 2), 2);

    assert_ok(tenon_session_bind(bench.session, name, x));
    assert_ok(tenon_session_run(bench.session));
    assert_ok(tenon_session_run(bench.session));
}

TEST(state_survives_and_takes_its_open_dims_across_the_edges)
{
    join_three_sums();
    assert_ok(compile(NULL, NULL));
    run_twice("a/x");
    assert_floats(tenon_session_get_state(bench.session, "a/sum"), 12, 24);
    assert_floats(tenon_session_get_state(bench.session, "b/sum"), 23, 46);
    assert_output(34, 68);
    assert_string_equal(tenon_graph_property(bench.graph, "b/labels"), "b");
}

TEST(a_stage_has_its_own_state_alone)
{
    join_three_sums();
    assert_ok(tenon_graph_transform(bench.graph, "stage", OPTIONS("model=b")));
    assert_ok(compile(NULL, NULL));
    assert_int_equal(tenon_model_graph(bench.model)->n_inputs, 2);
    run_twice("a/y");
    assert_floats(tenon_session_get_state(bench.session, "b/sum"), 2, 4);
}

TEST(a_stage_that_reads_state_cannot_leave_writing_it_to_a_later_one)
{
    TenonOperand *h = input("h", F32(NULL, 2)), *y = node("Neg", h), *next = node("Abs", y);

    add_output("y", y);
    tenon_operand_set_name(next, "next");
    tenon_graph_add_state(bench.graph, h, next, NULL);
    assert_fails(tenon_graph_transform(bench.graph, "stage", OPTIONS("nodes=op:Neg")),
                 TENON_GRAPH_CYCLE, "reads state 'h', so it needs node 'next'");
}

TEST(stages_agree_on_a_name_for_what_has_none)
{
    g_autoptr(TenonGraph) front = NULL, back = NULL;

    add_output("y", node("Abs", node("Neg", input("x", F32(NULL, 2)))));
    assert_ok(tenon_graph_profile(bench.graph, OPTIONS("transform=stage nodes=op:Neg"), &front));
    assert_ok(tenon_graph_profile(bench.graph, OPTIONS("transform=stage nodes=op:Abs"), &back));
    assert_string_not_equal(front->outputs[0]->name, "");
    assert_string_equal(front->outputs[0]->name, back->inputs[0]->name);
}

TEST(what_is_refused_leaves_the_graph_as_it_was)
{
    assert_ok(import_sum("a", "n", NULL));
    assert_fails(import_sum("a", "n", NULL), TENON_INVALID_ARGUMENT, "'a' is in use");
    assert_fails(import_sum("", "n", NULL), TENON_INVALID_ARGUMENT, "is empty");
    assert_fails(import_sum(NULL, "n", NULL), TENON_INVALID_ARGUMENT, "needs a name");
    assert_fails(tenon_graph_import(bench.graph, NULL, "b"), TENON_INVALID_ARGUMENT, "top-level");
    assert_fails(tenon_graph_transform(bench.graph, "join", OPTIONS("from=a/y", "to=a/sum")),
                 TENON_INVALID_GRAPH, "fed twice: by its state");
    assert_fails(tenon_graph_transform(bench.graph, "join", OPTIONS("from=a/y", "to=a/x")),
                 TENON_GRAPH_CYCLE, "'a/y' -> 'a/x'");
    assert_ok(compile(NULL, NULL));
    run_twice("a/x");
    assert_output(2, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(state_survives_and_takes_its_open_dims_across_the_edges),
        CASE(a_stage_has_its_own_state_alone),
        CASE(a_stage_that_reads_state_cannot_leave_writing_it_to_a_later_one),
        CASE(stages_agree_on_a_name_for_what_has_none),
        CASE(what_is_refused_leaves_the_graph_as_it_was),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
