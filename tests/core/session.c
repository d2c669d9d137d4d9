/* Running models: binding, planning, memory, threads and cancelling. */
#include <fenv.h>
#include <pthread.h>
#include <stdatomic.h>

#include "support.h"

TEST(a_wrong_input_is_refused_with_its_own_status)
{
    assert_ok(compile(node("Neg", input("x", F32(NULL, 1, 2))), NULL));
    assert_fails(tenon_session_run(bench.session), TENON_INVALID_ARGUMENT, "is not bound");
    assert_fails(run(F32(FLOATS(1, 2), 2, 1)), TENON_SHAPE_MISMATCH,
                 "must be float32[1,2], but is float32[2,1]");
    assert_fails(run(TENSOR(TENON_I32, FLOATS(1, 2), 1, 2)), TENON_TYPE_MISMATCH, "int32");
    assert_fails(run(F32(NULL, 1, 2)), TENON_INVALID_ARGUMENT, "data");
    assert_fails(tenon_session_bind(bench.session, "X", F32(FLOATS(1, 2), 1, 2)), TENON_NOT_FOUND,
                 "it has: x");
    assert_null(tenon_session_output(bench.session, 0));
    assert_ok(run(F32(FLOATS(1, 2), 1, 2)));
    assert_output(-1, -2);
}

TEST(bound_data_is_read_in_place_and_never_written)
{
    float x[] = {1, 2};

    assert_ok(compile(node("Abs", node("Neg", input("x", F32(NULL, 2)))), NULL));
    assert_ok(run(F32(x, 2)));
    x[0] = -7;
    assert_ok(tenon_session_run(bench.session));
    assert_output(7, 2);
    assert_float_equal(x[0], -7, 0);
}

TEST(shapes_may_change_more_often_than_plans_are_kept)
{
    float ones[40];

    for (size_t i = 0; i < G_N_ELEMENTS(ones); i++)
        ones[i] = 1;
    assert_ok(compile(node("ReduceSum", node("Neg", input("x", F32(NULL, TENON_UNKNOWN)))), NULL));
    for (int turn = 0; turn < 100; turn++) {
        int n = turn * 7 % (turn % 3 ? 40 : 4);

        assert_ok(run(F32(ones, n)));
        assert_output(-n);
    }
}

TEST(an_output_may_be_the_next_input)
{
    TenonOperand *x = input("x", F32(NULL, TENON_UNKNOWN));
    TenonOperand *y = node("Concat", node("Neg", x), x);

    tenon_node_set_int(y->producer, "axis", 0);
    assert_ok(compile(y, NULL));
    assert_ok(run(F32(FLOATS(1), 1)));
    assert_ok(run(tenon_session_output(bench.session, 0)));
    assert_ok(run(tenon_session_output(bench.session, 0)));
    assert_output(-1, 1, 1, -1, 1, -1, -1, 1);
}

TEST(a_chain_of_in_place_nodes_needs_one_buffer)
{
    TenonOperand *y = input("x", F32(NULL, 1024));
    size_t n_bytes;

    for (int i = 0; i < 10; i++)
        y = node("Neg", y);
    assert_ok(compile(y, OPTIONS("rewrites=off")));
    assert_ok(tenon_session_arena_size(bench.session, &n_bytes));
    assert_int_equal(n_bytes, 4096);
}

TEST(an_operand_that_is_read_later_is_not_overwritten)
{
    TenonOperand *kept = node("Neg", input("x", F32(NULL, 2)));
    TenonOperand *view = node("Flatten", kept);

    tenon_node_set_int(view->producer, "axis", 0);
    assert_ok(compile(node("Sub", node("Abs", kept), view), NULL));
    assert_ok(run(F32(FLOATS(1, -2), 2)));
    assert_output(2, 0);
}

TEST(a_failed_run_leaves_the_session_usable)
{
    TenonOperand *table = constant(F32(FLOATS(10, 20), 2));

    assert_ok(compile(node("Gather", table, input("x", TENSOR(TENON_I64, NULL, 1))), NULL));
    assert_fails(run(TENSOR(TENON_I64, (int64_t[]){99}, 1)), TENON_INVALID_DATA, "99");
    assert_null(tenon_session_output(bench.session, 0));
    assert_ok(run(TENSOR(TENON_I64, (int64_t[]){1}, 1)));
    assert_output(20);
}

TEST(handles_may_be_freed_in_any_order)
{
    assert_ok(compile(node("Add", input("x", F32(NULL, 1)), constant(F32(FLOATS(2), 1))), NULL));
    g_clear_pointer(&bench.runtime, tenon_runtime_free);
    g_clear_pointer(&bench.graph, tenon_graph_free);
    g_clear_pointer(&bench.model, tenon_model_free);
    assert_ok(run(F32(FLOATS(1), 1)));
    assert_output(3);
}

TEST(a_run_ignores_and_restores_the_callers_rounding)
{
    assert_ok(compile(node("Add", input("x", F32(NULL, 1)), constant(F32(FLOATS(1), 1))), NULL));
    fesetround(FE_UPWARD);

    TenonStatus status = run(F32(FLOATS(1e-20f), 1));
    volatile float tiny = 1e-20f, callers_sum = 1 + tiny;

    fesetround(FE_TONEAREST);
    assert_ok(status);
    assert_true(*(float *)tenon_session_output(bench.session, 0)->data == 1);
    assert_true(callers_sum > 1);
}

static TenonStatus cancel_at_the_tenth_node(void *n_nodes, G_GNUC_UNUSED const TenonEvent *event)
{
    if (++*(int *)n_nodes == 10)
        tenon_session_cancel(bench.session);
    return TENON_OK;
}

TEST(cancelling_stops_an_endless_loop)
{
    TenonOperand *n_turns = input("x", &(TenonValue){TENON_VALUE_INIT, .dtype = TENON_I64});
    TenonOperand *y = node("Loop", n_turns, NULL, constant(F32(FLOATS(1), 1)));
    TenonGraph *body = tenon_node_add_subgraph(y->producer, "body");
    int64_t count = INT64_MAX;
    TenonValue turns = {TENON_VALUE_INIT, .dtype = TENON_I64, .data = &count};
    int n_nodes = 0;

    tenon_graph_add_input(body, "turn", NULL);
    tenon_graph_add_output(body, tenon_graph_add_input(body, "goes_on", NULL), NULL);
    tenon_graph_add_output(body, node_in(body, "Neg", tenon_graph_add_input(body, "v", NULL)),
                           NULL);
    assert_ok(compile(y, NULL));
    tenon_session_observe(bench.session, cancel_at_the_tenth_node, &n_nodes);
    assert_fails(run(&turns), TENON_CANCELLED, "cancelled");
    count = 3;
    assert_ok(run(&turns));
    assert_output(-1);
}

enum { SIDE = 128, N_SESSIONS = 4 };

static atomic_int n_wrong;

/* Rows of @id times a matrix of ones, with the number of rows changing from run to run. */
static void *run_products(void *id)
{
    static _Thread_local float x[SIDE * SIDE];
    TenonSession *session;

    for (size_t i = 0; i < G_N_ELEMENTS(x); i++)
        x[i] = (float)GPOINTER_TO_INT(id);
    n_wrong += tenon_session_new(bench.model, NULL, &session) != TENON_OK;
    for (int n_rows = 1; session && n_rows <= SIDE; n_rows += 9) {
        n_wrong += tenon_session_bind(session, "x", F32(x, n_rows, SIDE)) != TENON_OK ||
                   tenon_session_run(session) != TENON_OK;

        const TenonTensor *y = tenon_session_output(session, 0);

        for (size_t i = 0; y && i < y->n_elements; i++)
            n_wrong += ((float *)y->data)[i] != x[0] * SIDE;
    }
    tenon_session_free(session);
    return NULL;
}

TEST(sessions_on_one_model_run_at_once)
{
    static float ones[SIDE * SIDE];
    pthread_t threads[N_SESSIONS];

    for (size_t i = 0; i < G_N_ELEMENTS(ones); i++)
        ones[i] = 1;
    assert_ok(compile(
        node("MatMul", input("x", F32(NULL, TENON_UNKNOWN, SIDE)), constant(F32(ones, SIDE, SIDE))),
        NULL));
    for (int i = 0; i < N_SESSIONS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_products, GINT_TO_POINTER(i + 1)),
                         0);
    for (int i = 0; i < N_SESSIONS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(n_wrong, 0);
}

/* The sanitizers have allocators of their own. */
#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#include <errno.h>
#include <malloc.h>

void *__libc_malloc(size_t n_bytes); // NOLINT(bugprone-reserved-identifier)

static atomic_size_t n_allocations;

void *malloc(size_t n_bytes)
{
    n_allocations++;
    return __libc_malloc(n_bytes);
}

int posix_memalign(void **out_bytes, size_t alignment, size_t n_bytes)
{
    n_allocations++;
    return (*out_bytes = memalign(alignment, n_bytes)) ? 0 : ENOMEM;
}

TEST(a_run_with_known_shapes_allocates_nothing)
{
    static float x[8 * 16 * 16], weights[8 * 8 * 3 * 3];
    TenonOperand *y =
        node("Conv", input("x", F32(NULL, 1, 8, 16, 16)), constant(F32(weights, 8, 8, 3, 3)));

    assert_ok(compile(node("Softmax", node("Flatten", node("Relu", y))), NULL));
    assert_ok(run(F32(x, 1, 8, 16, 16)));
    assert_true(n_allocations > 0);
    n_allocations = 0;
    assert_ok(run(F32(x, 1, 8, 16, 16)));
    assert_int_equal(n_allocations, 0);
}
#else
TEST(a_run_with_known_shapes_allocates_nothing)
{
    skip();
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_wrong_input_is_refused_with_its_own_status),
        CASE(bound_data_is_read_in_place_and_never_written),
        CASE(shapes_may_change_more_often_than_plans_are_kept),
        CASE(an_output_may_be_the_next_input),
        CASE(a_chain_of_in_place_nodes_needs_one_buffer),
        CASE(an_operand_that_is_read_later_is_not_overwritten),
        CASE(a_failed_run_leaves_the_session_usable),
        CASE(handles_may_be_freed_in_any_order),
        CASE(a_run_ignores_and_restores_the_callers_rounding),
        CASE(cancelling_stops_an_endless_loop),
        CASE(sessions_on_one_model_run_at_once),
        CASE(a_run_with_known_shapes_allocates_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
