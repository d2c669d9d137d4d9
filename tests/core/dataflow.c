/* The dataflow executor, and the choice between it and the linear one. */
#include <stdatomic.h>

#include "support.h"

static atomic_int n_arrived;

/* Copies its input, once a second such node is running too. */
static TenonStatus meet_run(TenonCall *call)
{
    for (n_arrived++; n_arrived % 2 != 0; g_usleep(100))
        TENON_TRY(tenon_check_cancelled(call));
    return tenon_set_output(call, 0, call->inputs[0]);
}

static TenonStatus rest_run(TenonCall *call)
{
    g_usleep(5000);
    return tenon_set_output(call, 0, call->inputs[0]);
}

static const TenonOp meet = {TENON_OP_INIT, .name = "Meet", .infer = tenon_infer_like_input,
                             .run = meet_run};
static const TenonOp rest = {TENON_OP_INIT, .name = "Rest", .infer = tenon_infer_like_input,
                             .run = rest_run};

static TenonStatus note_thread(void *threads, const TenonEvent *event)
{
    if (event->call->op == &meet)
        *(unsigned *)threads |= 1u << event->thread;
    return TENON_OK;
}

TEST(branches_run_side_by_side_though_a_linear_run_would_reuse_their_bytes)
{
    TenonOperand *x = input("x", F32(NULL, 2));
    TenonOperand *left = node("Transpose", node("Meet", node("Neg", x)));
    unsigned threads = 0;

    assert_ok(add_ops(&meet));
    assert_ok(compile(node("Add", node("Softmax", left), node("Meet", node("Abs", x))), NULL));
    assert_ok(open_session("executor=dataflow", "timeout_ms=60000"));
    assert_string_equal(tenon_session_executor(bench.session), "dataflow");
    assert_ok(tenon_session_set_observer(bench.session, note_thread, &threads));
    assert_ok(run(F32(FLOATS(-3, -3), 2)));
    assert_output(3.5f, 3.5f);
    assert_int_equal(__builtin_popcount(threads), 2);
}

TEST(a_failure_on_one_branch_is_reported_and_the_session_goes_on)
{
    TenonOperand *x = input("x", TENSOR(TENON_I64, NULL, 1)), *y = NULL;

    for (int branch = 0; branch < 6; branch++) {
        TenonOperand *table = constant(F32(FLOATS(branch, 1, 1), branch == 4 ? 2 : 3));
        TenonOperand *picked = node("Neg", node("Gather", table, x));

        y = y ? node("Add", y, picked) : picked;
    }
    assert_ok(compile(y, NULL));
    assert_ok(open_session("executor=dataflow"));
    for (int turn = 0; turn < 100; turn++) {
        assert_fails(run(TENSOR(TENON_I64, (int64_t[]){2}, 1)), TENON_INVALID_DATA, "Gather");
        assert_ok(run(TENSOR(TENON_I64, (int64_t[]){0}, 1)));
        assert_output(-15);
    }
}

enum { HEIGHT = 16, WIDTH = 16 };

/* A new HEIGHT x WIDTH matrix from @a and @b: in place, through scratch, a view, parts, a subgraph
 * or a shape that depends on data. */
static TenonOperand *draw_node(GRand *random, TenonOperand *a, TenonOperand *b)
{
    TenonOperand *shape = constant(TENSOR(TENON_I64, ((int64_t[]){HEIGHT, WIDTH}), 2));
    int axis = g_rand_int_range(random, 0, 2);

    switch (g_rand_int_range(random, 0, 8)) {
    case 0:
        return node("Tanh", a);
    case 1:
        return node("Sub", a, b);
    case 2:
        return node("Sin", node("MatMul", a, b));
    case 3:
        return node("Reshape", along(0, node("Flatten", node("Transpose", a))), shape);
    case 4: {
        TenonOperand *whole = along(axis, node("Concat", node("Cos", a), node("Transpose", b)));
        TenonNode *split = tenon_graph_add_node(bench.graph, "Split", 13, NULL, 1, &whole, 2, NULL);

        tenon_node_set_int(split, "axis", axis);
        return node("Mul", node("Transpose", split->outputs[0]), split->outputs[1]);
    }
    case 5:
        return node("Reshape", negate_often(constant(SCALAR(TENON_I64, &(int64_t){3})), a), shape);
    case 6:
        return node("Add", b,
                    node("ReduceMax", node("CastLike", node("NonZero", node("Exp", a)), a)));
    default:
        return along(axis, node("Softmax", a));
    }
}

static void compile_random_graph(GRand *random)
{
    enum { N_OPERANDS = 30 };
    TenonOperand *operands[N_OPERANDS];

    tenon_graph_free(bench.graph);
    bench.graph = tenon_graph_new(bench.runtime);
    operands[0] = input("x", F32(NULL, TENON_UNKNOWN, WIDTH));
    for (int i = 1; i < N_OPERANDS; i++) {
        TenonOperand *a = operands[g_rand_int_range(random, MAX(i - 6, 0), i)];

        operands[i] = draw_node(random, a, operands[g_rand_int_range(random, 0, i)]);
    }

    TenonOperand *sum = operands[N_OPERANDS - 1];

    for (int i = 1; i < N_OPERANDS - 1; i++)
        sum = operands[i]->n_users == 0 ? node("Add", sum, operands[i]) : sum;
    assert_ok(compile(sum, NULL));
}

TEST(random_graphs_give_the_same_bits_under_every_executor_and_reuse)
{
    static const char *const settings[][2] = {
        {"executor=dataflow", "reuse=any"},     {"executor=dataflow", "reuse=equal"},
        {"executor=dataflow", "reuse=none"},    {"executor=dataflow", "max_threads=1"},
        {"executor=dataflow", "max_threads=2"}, {"executor=linear", "reuse=equal"},
        {"executor=auto", "reuse=any"},         {"executor=auto", "memory_limit=1G"},
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    float x[HEIGHT * WIDTH], expected[HEIGHT * WIDTH];

    for (int graph = 0; graph < 12; graph++) {
        for (size_t i = 0; i < G_N_ELEMENTS(x); i++)
            x[i] = (float)g_rand_double_range(random, -1, 1);
        compile_random_graph(random);
        assert_ok(open_session("executor=linear", "reuse=none"));
        assert_ok(run(F32(x, HEIGHT, WIDTH)));
        memcpy(expected, tenon_session_output(bench.session, 0)->data, sizeof expected);
        for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
            assert_ok(open_session(settings[i][0], settings[i][1]));
            for (int turn = 0; turn < 20; turn++) {
                assert_ok(run(F32(x, HEIGHT, WIDTH)));
                assert_memory_equal(tenon_session_output(bench.session, 0)->data, expected,
                                    sizeof expected);
            }
        }
    }
}

/* How many of the first @n_turns runs under @option are dataflow. */
static int count_dataflow_runs(const char *option, int n_turns)
{
    int n_runs = 0;

    assert_ok(open_session(option));
    for (int turn = 0; turn < n_turns; turn++) {
        n_runs += strcmp(tenon_session_executor(bench.session), "dataflow") == 0;
        assert_true(turn >= 4 || n_runs == 0);
        assert_ok(run(F32(FLOATS(1), 1)));
    }
    return n_runs;
}

TEST(auto_settles_on_dataflow_where_branches_only_sleep)
{
    TenonOperand *x = input("x", F32(NULL, 1));

    assert_ok(add_ops(&rest));
    assert_ok(compile(
        node("Sum", node("Rest", x), node("Rest", x), node("Rest", x), node("Rest", x)), NULL));
    assert_int_equal(count_dataflow_runs("executor=auto", 20), 12);
    assert_int_equal(count_dataflow_runs("max_threads=1", 6), 0);
}

/* Takes ten times as long if another such node is running. */
static TenonStatus crowd_run(TenonCall *call)
{
    g_usleep(++n_arrived > 1 ? 100000 : 10000);
    n_arrived--;
    return tenon_set_output(call, 0, call->inputs[0]);
}

TEST(auto_returns_to_linear_where_branches_hinder_each_other)
{
    static const TenonOp crowd = {TENON_OP_INIT, .name = "Crowd", .infer = tenon_infer_like_input,
                                  .run = crowd_run};
    TenonOperand *x = input("x", F32(NULL, 1));

    n_arrived = 0;
    assert_ok(add_ops(&crowd));
    assert_ok(compile(node("Add", node("Crowd", x), node("Crowd", x)), NULL));
    assert_in_range(count_dataflow_runs("executor=auto", 17), 2, 8);
    assert_string_equal(tenon_session_executor(bench.session), "linear");
}

TEST(auto_never_tries_dataflow_on_a_chain)
{
    assert_ok(add_ops(&rest));
    assert_ok(compile(node("Rest", node("Rest", input("x", F32(NULL, 1)))), NULL));
    assert_int_equal(count_dataflow_runs("executor=auto", 6), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(branches_run_side_by_side_though_a_linear_run_would_reuse_their_bytes),
        CASE(a_failure_on_one_branch_is_reported_and_the_session_goes_on),
        CASE(random_graphs_give_the_same_bits_under_every_executor_and_reuse),
        CASE(auto_settles_on_dataflow_where_branches_only_sleep),
        CASE(auto_returns_to_linear_where_branches_hinder_each_other),
        CASE(auto_never_tries_dataflow_on_a_chain),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
