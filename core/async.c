/* Asynchronous runs, on a thread that a session starts for the first and keeps asleep between. */
#include "session.h"

struct Runner {
    TenonSession *session;
    unsigned generation; /* of the process that has the thread */
    pthread_t thread;
    pthread_mutex_t lock; /* for all below */
    pthread_cond_t changed;
    bool has_job, is_working;
    bool is_closing, is_last_holder;
    TenonCompletion done;
    void *context;
    TenonStatus status;
    char *message;
};

static void runner_free(Runner *runner)
{
    if (runner->generation == platform_generation()) {
        pthread_cond_destroy(&runner->changed);
        pthread_mutex_destroy(&runner->lock);
    }
    g_free(runner->message);
    g_free(runner);
}

/* The session's runner, unless it has none or a fork() has left the thread behind. */
static Runner *live_runner(const TenonSession *session)
{
    Runner *runner = session->runner;

    return runner && runner->generation == platform_generation() ? runner : NULL;
}

static bool is_caller(const Runner *runner)
{
    return pthread_equal(runner->thread, pthread_self());
}

static TenonStatus run_claimed(Runner *runner)
{
    g_auto(Turn) turn = turn_take_over(runner->session);
    TenonStatus status = session_run(turn.session);

    pthread_mutex_lock(&runner->lock);
    runner->status = status;
    g_free(runner->message);
    runner->message = status == TENON_OK ? NULL : g_strdup(tenon_error_message());
    pthread_mutex_unlock(&runner->lock);
    return status;
}

/* Called and left with the lock held. */
static void do_job(Runner *runner)
{
    TenonCompletion done = runner->done;
    void *context = runner->context;

    runner->has_job = false;
    runner->is_working = true;
    pthread_mutex_unlock(&runner->lock);

    TenonStatus status = run_claimed(runner);

    if (done)
        done(context, runner->session, status);
    pthread_mutex_lock(&runner->lock);
    runner->is_working = false;
    pthread_cond_broadcast(&runner->changed);
}

static void *runner_main(void *data)
{
    Runner *runner = data;

    pthread_mutex_lock(&runner->lock);
    while (runner->has_job || !runner->is_closing) {
        if (runner->has_job)
            do_job(runner);
        else
            pthread_cond_wait(&runner->changed, &runner->lock); // NOLINT(bugprone-spuriously-*)
    }
    pthread_mutex_unlock(&runner->lock);
    if (runner->is_last_holder) {
        pthread_detach(pthread_self());
        session_destroy(runner->session);
        runner_free(runner);
    }
    return NULL;
}

static TenonStatus start_runner(TenonSession *session)
{
    Runner *runner = g_new0(Runner, 1);

    runner->session = session;
    runner->generation = platform_generation();
    pthread_mutex_init(&runner->lock, NULL);
    pthread_cond_init(&runner->changed, NULL);

    int error = platform_start_thread(&runner->thread, runner_main, runner);
    Runner *unused = error ? runner : atomic_exchange(&session->runner, runner);

    g_clear_pointer(&unused, runner_free);
    if (error)
        return fail(TENON_LIMIT_EXCEEDED, "cannot start a thread: %s", g_strerror(error));
    return TENON_OK;
}

static TenonStatus submit(TenonSession *session, TenonCompletion done, void *context)
{
    if (!live_runner(session))
        TENON_TRY(start_runner(session));

    Runner *runner = session->runner;

    pthread_mutex_lock(&runner->lock);

    bool is_open = !runner->is_closing;

    runner->has_job = is_open;
    runner->done = done;
    runner->context = context;
    pthread_cond_broadcast(&runner->changed);
    pthread_mutex_unlock(&runner->lock);
    return is_open ? TENON_OK : fail(TENON_CANCELLED, "the session is being freed");
}

TenonStatus tenon_session_run_async(TenonSession *session, TenonCompletion done, void *context)
{
    /* Claimed here and not on the thread, so that a cancel right after this call is not lost. */
    TENON_TRY(session_claim(session));

    TenonStatus status = submit(session, done, context);

    if (status != TENON_OK)
        session->phase = SESSION_IDLE;
    return status;
}

TenonStatus tenon_session_wait(TenonSession *session)
{
    Runner *runner = live_runner(session);

    if (!runner)
        return TENON_OK;
    pthread_mutex_lock(&runner->lock);
    while ((runner->has_job || runner->is_working) && !is_caller(runner))
        pthread_cond_wait(&runner->changed, &runner->lock);

    TenonStatus status = runner->message ? fail(runner->status, "%s", runner->message) : TENON_OK;

    pthread_mutex_unlock(&runner->lock);
    return status;
}

bool runner_close(TenonSession *session)
{
    Runner *runner = live_runner(session);

    if (runner) {
        pthread_mutex_lock(&runner->lock);
        runner->is_closing = true;
        runner->is_last_holder = is_caller(runner);
        pthread_cond_broadcast(&runner->changed);
        pthread_mutex_unlock(&runner->lock);
        tenon_session_cancel(session);
        if (is_caller(runner))
            return false;
        pthread_join(runner->thread, NULL);
    }
    if (session->runner)
        runner_free(session->runner);
    return true;
}
