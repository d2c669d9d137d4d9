/* The thread pool behind tenon_parallel_for().
 *
 * A caller offers its job to each idle worker's mailbox, works on it itself, and takes back the
 * offers that nobody has accepted. It never waits for a worker to become free, so loops can nest
 * and sessions can overlap. The job's ranges are dealt into one share a thread: from loop to loop
 * a thread meets the data that its cache holds, and it steals only when its share is done. */
#include "pool.h"

#include <sched.h>
#include <stdatomic.h>

#include "platform.h"

enum {
    MAX_SHARES = 64,
    SPIN_MICROSECONDS = 500, /* longer than the gaps in a run, too short to matter when idle */
    ACCEPTED = 1,            /* marks the job's address in a mailbox */
};

typedef struct {
    _Alignas(64) atomic_size_t next;
    size_t end;
} Share;

typedef struct {
    TenonTask task;
    void *context;
    size_t n, grain, n_shares;
    _Atomic TenonStatus status;
    char *message;
    Share *shares;
    const Team *team;
} Job;

typedef struct {
    _Alignas(64) atomic_uintptr_t mailbox;
    atomic_bool is_asleep;
    bool has_thread;
    Pool *pool;
    size_t number;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    pthread_t thread;
} Worker;

struct Pool {
    size_t n_workers;
    Worker *workers;
    bool flushes_subnormals;
    atomic_bool is_closing;
    atomic_size_t n_enlisted;                   /* in the teams so far */
    atomic_uint generation, started_generation; /* of the process that has, or starts, threads */
};

static _Thread_local size_t worker_number;

size_t pool_worker_number(void)
{
    return worker_number;
}

Team pool_team(Pool *pool, size_t max_threads)
{
    if (max_threads > pool->n_workers)
        return (Team){pool, 0, pool->n_workers};

    size_t n_helpers = max_threads - 1;

    return (Team){pool, atomic_fetch_add(&pool->n_enlisted, n_helpers) % pool->n_workers,
                  n_helpers};
}

static Worker *team_member(const Team *team, size_t index)
{
    size_t at = team->first + index, n_workers = team->pool->n_workers;

    return &team->pool->workers[at < n_workers ? at : at - n_workers];
}

/* From 1 up, since the caller is 0. */
static size_t team_rank(const Team *team, const Worker *worker)
{
    return worker->number - team->first +
           (worker->number > team->first ? 0 : team->pool->n_workers);
}

static void job_work(Job *job, size_t worker)
{
    for (size_t turn = 0; turn < job->n_shares; turn++) {
        Share *share = &job->shares[(worker + turn) % job->n_shares];

        while (share->next < share->end && job->status == TENON_OK) {
            size_t range = share->next++, begin = range * job->grain;

            if (range >= share->end)
                break;

            TenonStatus none = TENON_OK;
            TenonStatus status =
                job->task(job->context, begin, begin + MIN(job->grain, job->n - begin), worker);

            if (status != TENON_OK && atomic_compare_exchange_strong(&job->status, &none, status)) {
                error_explain(status);
                job->message = g_strdup(tenon_error_message());
                error_clear();
            }
        }
    }
}

static void worker_wait(Worker *worker)
{
    gint64 bedtime = g_get_monotonic_time() + SPIN_MICROSECONDS;

    do {
        for (int spin = 0; spin < 256; spin++) {
            if (worker->mailbox || worker->pool->is_closing)
                return;
            platform_pause();
        }
    } while (g_get_monotonic_time() < bedtime);

    pthread_mutex_lock(&worker->lock);
    worker->is_asleep = true;
    /* No loop: if the offer that woke it is gone, the next is near, and spinning will catch it. */
    if (!worker->mailbox && !worker->pool->is_closing)
        pthread_cond_wait(&worker->wake, &worker->lock); // NOLINT(bugprone-spuriously-wake-*)
    worker->is_asleep = false;
    pthread_mutex_unlock(&worker->lock);
}

static void worker_wake(Worker *worker)
{
    if (!worker->is_asleep)
        return;
    pthread_mutex_lock(&worker->lock);
    pthread_cond_signal(&worker->wake);
    pthread_mutex_unlock(&worker->lock);
}

static void *worker_main(void *data)
{
    Worker *worker = data;

    worker_number = worker->number;
    platform_enter_float_mode(worker->pool->flushes_subnormals);
    while (!worker->pool->is_closing) {
        uintptr_t offer = worker->mailbox;

        if (offer && atomic_compare_exchange_strong(&worker->mailbox, &offer, offer | ACCEPTED)) {
            job_work((Job *)offer, team_rank(((Job *)offer)->team, worker));
            worker->mailbox = 0;
        } else {
            worker_wait(worker);
        }
    }
    return NULL;
}

/* Returns 0, or the errno of a thread that did not start. Offers to that are merely taken back. */
static int start_workers(Pool *pool)
{
    int error = 0;

    for (size_t i = 0; i < pool->n_workers; i++) {
        Worker *worker = &pool->workers[i];

        *worker = (Worker){.pool = pool, .number = i + 1};
        pthread_mutex_init(&worker->lock, NULL);
        pthread_cond_init(&worker->wake, NULL);
        error = error ? error : platform_start_thread(&worker->thread, worker_main, worker);
        worker->has_thread = error == 0;
    }
    pool->generation = platform_generation();
    return error;
}

/* After a fork() the first caller starts the workers anew, and others work alone meanwhile. */
static bool has_workers(Pool *pool)
{
    unsigned now = platform_generation();

    if (pool->generation != now && atomic_exchange(&pool->started_generation, now) != now)
        start_workers(pool);
    return pool->generation == now;
}

static void job_offer(Job *job, size_t n_helpers)
{
    for (size_t i = 0; i < job->team->n_helpers && n_helpers > 0; i++) {
        Worker *worker = team_member(job->team, i);
        uintptr_t idle = 0;

        if (atomic_compare_exchange_strong(&worker->mailbox, &idle, (uintptr_t)job)) {
            worker_wake(worker);
            n_helpers--;
        }
    }
}

static void job_withdraw(Job *job)
{
    for (size_t i = 0; i < job->team->n_helpers; i++) {
        atomic_uintptr_t *mailbox = &team_member(job->team, i)->mailbox;
        uintptr_t offer = (uintptr_t)job;

        if (*mailbox == offer)
            atomic_compare_exchange_strong(mailbox, &offer, 0);
        for (unsigned spin = 1; *mailbox == ((uintptr_t)job | ACCEPTED); spin++) {
            if (spin % 1024 == 0)
                sched_yield();
            platform_pause();
        }
    }
}

TenonStatus pool_parallel_for(const Team *team, size_t n, size_t grain, TenonTask task,
                              void *context)
{
    grain = MAX(grain, 1);
    if (n <= grain || team->n_helpers == 0 || !has_workers(team->pool)) {
        for (size_t begin = 0, end; begin < n; begin = end) {
            end = begin + MIN(grain, n - begin);
            TENON_TRY(task(context, begin, end, 0));
        }
        return TENON_OK;
    }

    size_t n_ranges = (n - 1) / grain + 1, n_threads = MIN(n_ranges, team->n_helpers + 1);
    Share shares[MAX_SHARES];
    Job job = {task, context, n, grain, MIN(n_threads, MAX_SHARES), .shares = shares, .team = team};

    for (size_t i = 0; i < job.n_shares; i++) {
        atomic_init(&shares[i].next, n_ranges * i / job.n_shares);
        shares[i].end = n_ranges * (i + 1) / job.n_shares;
    }
    job_offer(&job, n_threads - 1);
    job_work(&job, 0);
    job_withdraw(&job);

    if (job.message)
        error_set("%s", job.message);
    g_free(job.message);
    return job.status;
}

TenonStatus pool_new(size_t n_threads, bool flushes_subnormals, Pool **out_pool)
{
    Pool *pool = *out_pool = g_new0(Pool, 1);

    pool->flushes_subnormals = flushes_subnormals;
    pool->n_workers = n_threads - 1;
    pool->workers = g_aligned_alloc(pool->n_workers, sizeof(Worker), _Alignof(Worker));

    int error = start_workers(pool);

    if (error == 0)
        return TENON_OK;
    g_clear_pointer(out_pool, pool_free);
    return fail(TENON_LIMIT_EXCEEDED, "cannot start %zu threads: %s", n_threads, g_strerror(error));
}

void pool_free(Pool *pool)
{
    pool->is_closing = true;
    for (size_t i = 0; pool->generation == platform_generation() && i < pool->n_workers; i++) {
        Worker *worker = &pool->workers[i];

        worker_wake(worker);
        if (worker->has_thread)
            pthread_join(worker->thread, NULL);
        pthread_cond_destroy(&worker->wake);
        pthread_mutex_destroy(&worker->lock);
    }
    g_aligned_free(pool->workers);
    g_free(pool);
}
