/* Threads: how many start and work, sharing a model between them, sleeping, and fork(). */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static atomic_uint workers_seen;
static atomic_size_t n_inside, most_inside;

/* Waits until the call's threads have all come, and a little longer in case more would. */
static TenonStatus gather_task(void *context, size_t begin, G_GNUC_UNUSED size_t end, size_t worker)
{
    const TenonCall *call = context;
    size_t n_now = ++n_inside;

    for (size_t most = most_inside; n_now > most;)
        atomic_compare_exchange_weak(&most_inside, &most, n_now);
    workers_seen |= 1u << worker;
    do {
        g_usleep(begin == 0 ? 5000 : 500);
        TENON_TRY(tenon_check_cancelled(call));
    } while (most_inside < call->n_workers);
    n_inside--;
    return TENON_OK;
}

static TenonStatus muster_run(TenonCall *call)
{
    workers_seen = 0;
    most_inside = 0;
    TENON_TRY(tenon_parallel_for(call, 16, 1, gather_task, call));
    *(float *)call->outputs[0]->data = (float)most_inside;
    return TENON_OK;
}

/* Gives the most threads that were in its loop at once. */
static const TenonOp muster = {TENON_OP_INIT, .name = "Muster", .infer = tenon_infer_like_input,
                               .run = muster_run};

static void compile_muster(void)
{
    assert_ok(add_ops(&muster));
    assert_ok(compile(node("Muster", input("x", F32(NULL, 1))), NULL));
}

TEST(a_session_works_on_as_many_threads_as_it_may)
{
    static const int caps[] = {1, 2, 3, 3, 2, 4, 9};

    compile_muster();
    for (size_t i = 0; i < G_N_ELEMENTS(caps); i++) {
        g_autofree char *option = g_strdup_printf("max_threads=%d", caps[i]);

        assert_ok(open_session(option, "timeout_ms=60000"));
        assert_ok(run(F32(FLOATS(0), 1)));
        assert_output(MIN(caps[i], 4));
        assert_int_equal(workers_seen, (1u << MIN(caps[i], 4)) - 1);
    }
}

TEST(on_one_cpu_no_thread_starts)
{
    size_t n_threads = count_entries("/proc/self/task");
    cpu_set_t allowed, one = {0};
    TenonRuntime *runtime;

    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_ok(tenon_runtime_new(NULL, &runtime));
    assert_int_equal(sched_setaffinity(0, sizeof allowed, &allowed), 0);
    assert_int_equal(tenon_runtime_n_threads(runtime), 1);
    assert_in_range(count_entries("/proc/self/task"), 1, n_threads);
    tenon_runtime_free(runtime);
}

/* What the kernel says of Tenon's threads: their state, and how often they have had a CPU. */
static char *describe_threads(void)
{
    g_autoptr(GDir) tasks = g_dir_open("/proc/self/task", 0, NULL);
    GString *text = g_string_new(NULL);

    for (const char *task; (task = g_dir_read_name(tasks));) {
        g_autofree char *path = g_build_filename("/proc/self/task", task, "status", NULL);
        g_autofree char *status = NULL;

        if (g_file_get_contents(path, &status, NULL, NULL) && strstr(status, "Name:\ttenon\n"))
            g_string_append_printf(text, "%.8s %s", strstr(status, "State:"),
                                   strstr(status, "voluntary_ctxt_switches"));
    }
    return g_string_free(text, FALSE);
}

TEST(idle_threads_fall_asleep_and_are_never_woken)
{
    compile_muster();
    assert_ok(tenon_session_bind(bench.session, "x", F32(FLOATS(0), 1)));
    assert_ok(tenon_session_run_async(bench.session, NULL, NULL));
    assert_ok(tenon_session_wait(bench.session));
    for (int attempt = 0; attempt < 100; attempt++) {
        g_autofree char *before = describe_threads();

        g_usleep(100000);

        g_autofree char *after = describe_threads();

        assert_non_null(strstr(before, "State:"));
        if (strcmp(before, after) == 0 && !strstr(after, "State:\tR"))
            return;
    }
    fail_msg("the threads keep running");
}

static bool musters_four(TenonStatus status)
{
    return status == TENON_OK && *(float *)tenon_session_output(bench.session, 0)->data == 4;
}

TEST(a_model_loaded_before_fork_runs_on_all_threads_after_it)
{
#ifdef __SANITIZE_THREAD__
    skip(); /* it refuses threads in the child of a process that had some */
#endif
    if (is_emulated())
        skip(); /* qemu aborts on those too */
    compile_muster();
    assert_ok(open_session("timeout_ms=60000"));
    assert_ok(tenon_session_bind(bench.session, "x", F32(FLOATS(0), 1)));
    assert_ok(tenon_session_run_async(bench.session, NULL, NULL));
    assert_ok(tenon_session_wait(bench.session));

    for (int runs = 0; runs < 2; runs++) {
        pid_t child = fork();
        int status;

        if (child == 0) {
            alarm(120);

            bool works = !runs || (musters_four(tenon_session_run(bench.session)) &&
                                   tenon_session_run_async(bench.session, NULL, NULL) == TENON_OK &&
                                   musters_four(tenon_session_wait(bench.session)));

            bench_tear_down(NULL);
            _exit(!works);
        }
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    assert_true(musters_four(tenon_session_run(bench.session)));
}

enum { SIDE = 64, N_SESSIONS = 8, N_RUNS = 10000 };

static atomic_int n_right;

/* Rows of @id times matrices of ones and twos, the number of rows changing now and then. */
static void *run_products(void *id)
{
    static const char *const executors[] = {"executor=auto", "executor=dataflow"};
    float x[SIDE * SIDE];
    TenonSession *session;

    for (size_t i = 0; i < G_N_ELEMENTS(x); i++)
        x[i] = (float)GPOINTER_TO_INT(id);
    if (tenon_session_new(bench.model, OPTIONS("reuse=any", executors[GPOINTER_TO_INT(id) % 2]),
                          &session) != TENON_OK)
        return NULL;
    for (int turn = 0; turn < N_RUNS / N_SESSIONS; turn++) {
        int n_rows = turn % 250 < 10 ? SIDE - turn % 250 : 1 + turn / 500;

        if (tenon_session_bind(session, "x", F32(x, n_rows, SIDE)) != TENON_OK ||
            tenon_session_run(session) != TENON_OK)
            break;

        const float *y = tenon_session_output(session, 0)->data;
        bool is_right = true;

        for (int i = 0; i < n_rows * SIDE; i++)
            is_right &= y[i] == x[0] * SIDE * 2;
        n_right += is_right;
    }
    tenon_session_free(session);
    return NULL;
}

TEST(eight_threads_share_one_model_for_ten_thousand_runs)
{
    static float weights[2][SIDE * SIDE];
    TenonOperand *x = input("x", F32(NULL, TENON_UNKNOWN, SIDE));
    pthread_t threads[N_SESSIONS];

    for (size_t i = 0; i < G_N_ELEMENTS(*weights); i++) {
        weights[0][i] = 1;
        weights[1][i] = 2;
    }
    assert_ok(compile(node("Max", node("MatMul", x, constant(F32(weights[0], SIDE, SIDE))),
                           node("MatMul", x, constant(F32(weights[1], SIDE, SIDE)))),
                      NULL));
    for (int i = 0; i < N_SESSIONS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_products, GINT_TO_POINTER(i + 1)),
                         0);
    for (int i = 0; i < N_SESSIONS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(n_right, N_RUNS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_session_works_on_as_many_threads_as_it_may),
        CASE(on_one_cpu_no_thread_starts),
        CASE(idle_threads_fall_asleep_and_are_never_woken),
        CASE(a_model_loaded_before_fork_runs_on_all_threads_after_it),
        CASE(eight_threads_share_one_model_for_ten_thousand_runs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
