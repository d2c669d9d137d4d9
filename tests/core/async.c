/* Asynchronous runs, cancelling and time-outs. */
#include <pthread.h>
#include <stdatomic.h>

#include "support.h"

static int64_t n_turns;

/* A session that negates 1 as often as `n_turns` says. */
static void open_loop(const char *option)
{
    assert_ok(compile(
        negate_often(input("x", SCALAR(TENON_I64, NULL)), constant(F32(FLOATS(1), 1))), NULL));
    assert_ok(open_session(option));
    assert_ok(tenon_session_bind(bench.session, "x", SCALAR(TENON_I64, &n_turns)));
    n_turns = INT64_MAX;
}

static void assert_usable(void)
{
    n_turns = 3;
    assert_ok(tenon_session_run(bench.session));
    assert_output(-1);
}

typedef struct {
    int n_calls, n_wanted;
    TenonStatus status;
    float sum;
    pthread_t thread;
    atomic_bool is_done;
} Record;

/* Starts further runs until there have been as many as are wanted. */
static void note_run(void *context, TenonSession *session, TenonStatus status)
{
    Record *record = context;

    record->status = status;
    record->thread = pthread_self();
    if (status == TENON_OK)
        record->sum += *(float *)tenon_session_output(session, 0)->data;
    if (++record->n_calls < record->n_wanted)
        record->status = tenon_session_run_async(session, note_run, record);
}

TEST(the_callback_gets_the_outputs_on_another_thread_and_may_start_the_next_run)
{
    Record record = {.n_wanted = 100};

    open_loop("timeout_ms=0");
    n_turns = 3;
    assert_ok(tenon_session_wait(bench.session));
    assert_ok(tenon_session_run_async(bench.session, note_run, &record));
    assert_ok(tenon_session_wait(bench.session));
    assert_int_equal(record.n_calls, 100);
    assert_true(record.sum == -100);
    assert_false(pthread_equal(record.thread, pthread_self()));
}

TEST(waiting_reports_the_runs_failure)
{
    assert_ok(compile(node("Neg", input("x", F32(NULL, 1))), NULL));
    assert_ok(tenon_session_run_async(bench.session, NULL, NULL));
    assert_fails(tenon_session_wait(bench.session), TENON_INVALID_ARGUMENT,
                 "'x', float32[1], is not");
}

TEST(a_running_session_refuses_all_else)
{
    size_t n_bytes;

    open_loop("timeout_ms=0");
    assert_ok(tenon_session_run_async(bench.session, NULL, NULL));
    assert_fails(tenon_session_run(bench.session), TENON_BUSY, "running already");
    assert_fails(tenon_session_run_async(bench.session, NULL, NULL), TENON_BUSY, "");
    assert_fails(tenon_session_bind(bench.session, "x", F32(NULL, 1)), TENON_BUSY, "");
    assert_fails(tenon_session_bind_output(bench.session, "y", NULL), TENON_BUSY, "");
    assert_fails(tenon_session_reset_state(bench.session, NULL), TENON_BUSY, "");
    assert_fails(tenon_session_arena_size(bench.session, &n_bytes), TENON_BUSY, "");
    assert_fails(tenon_session_trim(bench.session), TENON_BUSY, "");
    assert_fails(tenon_session_set_observer(bench.session, NULL, NULL), TENON_BUSY, "");
    tenon_session_cancel(bench.session);
    assert_fails(tenon_session_wait(bench.session), TENON_CANCELLED, "cancelled");
    assert_usable();
}

TEST(a_cancel_right_after_the_start_is_never_lost_and_never_kept)
{
    open_loop("timeout_ms=60000");
    for (int trial = 0; trial < 200; trial++) {
        n_turns = INT64_MAX;
        assert_ok(tenon_session_run_async(bench.session, NULL, NULL));
        tenon_session_cancel(bench.session);
        assert_fails(tenon_session_wait(bench.session), TENON_CANCELLED, "cancelled");
        tenon_session_cancel(bench.session);
        assert_usable();
    }
}

static TenonStatus cancel_at_the_tenth_node(void *n_nodes, G_GNUC_UNUSED const TenonEvent *event)
{
    if (++*(int *)n_nodes == 10)
        tenon_session_cancel(bench.session);
    return TENON_OK;
}

TEST(cancelling_stops_an_endless_loop)
{
    int n_nodes = 0;

    open_loop("timeout_ms=0");
    assert_ok(tenon_session_set_observer(bench.session, cancel_at_the_tenth_node, &n_nodes));
    assert_fails(tenon_session_run(bench.session), TENON_CANCELLED, "cancelled");
    assert_int_equal(n_nodes, 10);
    assert_usable();
}

TEST(a_time_out_stops_an_endless_loop_and_starts_anew_with_each_run)
{
    open_loop("timeout_ms=300");
    assert_fails(tenon_session_run(bench.session), TENON_TIMED_OUT, "more than 300 ms");
    assert_usable();
}

static TenonStatus cancel_in_the_third_range(void *n_ranges, size_t begin, G_GNUC_UNUSED size_t end,
                                             G_GNUC_UNUSED size_t worker)
{
    ++*(int *)n_ranges;
    if (begin == 2)
        tenon_session_cancel(bench.session);
    return TENON_OK;
}

static TenonStatus heedless_run(TenonCall *call)
{
    int n_ranges = 0;
    TenonStatus status = tenon_parallel_for(call, 100, 1, cancel_in_the_third_range, &n_ranges);

    assert_int_equal(n_ranges, 3);
    return status;
}

TEST(cancelling_stops_a_parallel_loop_whose_operator_never_asks)
{
    static const TenonOp heedless = {TENON_OP_INIT, .name = "Heedless",
                                     .infer = tenon_infer_like_input, .run = heedless_run};

    assert_ok(add_ops(&heedless));
    assert_ok(compile(node("Heedless", input("x", F32(NULL, 1))), NULL));
    assert_ok(open_session("max_threads=1"));
    assert_fails(run(F32(FLOATS(0), 1)), TENON_CANCELLED, "cancelled");
}

TEST(freeing_a_session_ends_its_chain_of_runs)
{
    Record record = {.n_wanted = 2};

    open_loop("timeout_ms=0");
    assert_ok(tenon_session_run_async(bench.session, note_run, &record));
    g_clear_pointer(&bench.session, tenon_session_free);
    assert_int_equal(record.n_calls, 1);
    assert_int_equal(record.status, TENON_CANCELLED);
}

static void free_session(void *context, TenonSession *session, G_GNUC_UNUSED TenonStatus status)
{
    Record *record = context;

    record->status = tenon_session_wait(session);
    tenon_session_free(session);
    record->is_done = true;
}

TEST(a_callback_may_free_its_session)
{
    Record record = {.status = TENON_INTERNAL};
    size_t n_threads = count_entries("/proc/self/task");

    open_loop("timeout_ms=0");
    n_turns = 3;
    assert_ok(tenon_session_run_async(g_steal_pointer(&bench.session), free_session, &record));
    while (!record.is_done)
        g_usleep(1000);
    assert_n_threads(n_threads);
    assert_int_equal(record.status, TENON_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_callback_gets_the_outputs_on_another_thread_and_may_start_the_next_run),
        CASE(waiting_reports_the_runs_failure),
        CASE(a_running_session_refuses_all_else),
        CASE(a_cancel_right_after_the_start_is_never_lost_and_never_kept),
        CASE(cancelling_stops_an_endless_loop),
        CASE(cancelling_stops_a_parallel_loop_whose_operator_never_asks),
        CASE(a_time_out_stops_an_endless_loop_and_starts_anew_with_each_run),
        CASE(freeing_a_session_ends_its_chain_of_runs),
        CASE(a_callback_may_free_its_session),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
