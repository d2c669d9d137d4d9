/* The thread pool behind tenon_parallel_for().
 *
 * A caller offers its job to each idle worker's mailbox, works on it itself, and takes back the
 * offers that nobody has accepted. It never waits for a worker to become free, so loops can nest
 * and sessions can overlap. The job's ranges are dealt into one share a thread: from loop to loop
 * a thread meets the data that its cache holds, and it steals only when its share is done. */
#include "pool.h"

#include <pthread.h> /* not GMutex, whose futexes ThreadSanitizer cannot see */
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
} Job;

typedef struct {
    _Alignas(64) atomic_uintptr_t mailbox;
    atomic_bool is_asleep;
    Pool *pool;
    size_t number;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    GThread *thread;
} Worker;

struct Pool {
    size_t n_workers;
    Worker *workers;
    bool flushes_subnormals;
    atomic_bool is_closing;
};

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

static gpointer worker_main(gpointer data)
{
    Worker *worker = data;

    platform_enter_float_mode(worker->pool->flushes_subnormals);
    while (!worker->pool->is_closing) {
        uintptr_t offer = worker->mailbox;

        if (offer && atomic_compare_exchange_strong(&worker->mailbox, &offer, offer | ACCEPTED)) {
            job_work((Job *)offer, worker->number);
            worker->mailbox = 0;
        } else {
            worker_wait(worker);
        }
    }
    return NULL;
}

static void job_offer(Job *job, Pool *pool, size_t n_helpers)
{
    for (size_t i = 0; i < pool->n_workers && n_helpers > 0; i++) {
        uintptr_t idle = 0;

        if (atomic_compare_exchange_strong(&pool->workers[i].mailbox, &idle, (uintptr_t)job)) {
            worker_wake(&pool->workers[i]);
            n_helpers--;
        }
    }
}

static void job_withdraw(Job *job, Pool *pool)
{
    for (size_t i = 0; i < pool->n_workers; i++) {
        atomic_uintptr_t *mailbox = &pool->workers[i].mailbox;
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

TenonStatus pool_parallel_for(Pool *pool, size_t n, size_t grain, TenonTask task, void *context)
{
    grain = MAX(grain, 1);
    if (n <= grain || pool->n_workers == 0) {
        for (size_t begin = 0, end; begin < n; begin = end) {
            end = begin + MIN(grain, n - begin);
            TENON_TRY(task(context, begin, end, 0));
        }
        return TENON_OK;
    }

    size_t n_ranges = (n - 1) / grain + 1, n_threads = MIN(n_ranges, pool->n_workers + 1);
    Share shares[MAX_SHARES];
    Job job = {task, context, n, grain, MIN(n_threads, MAX_SHARES), .shares = shares};

    for (size_t i = 0; i < job.n_shares; i++) {
        atomic_init(&shares[i].next, n_ranges * i / job.n_shares);
        shares[i].end = n_ranges * (i + 1) / job.n_shares;
    }
    job_offer(&job, pool, n_threads - 1);
    job_work(&job, 0);
    job_withdraw(&job, pool);

    if (job.message)
        error_set("%s", job.message);
    g_free(job.message);
    return job.status;
}

TenonStatus pool_new(size_t n_threads, bool flushes_subnormals, Pool **out_pool)
{
    Pool *pool = *out_pool = g_new0(Pool, 1);

    pool->flushes_subnormals = flushes_subnormals;
    pool->workers = g_aligned_alloc0(n_threads - 1, sizeof(Worker), _Alignof(Worker));
    for (; pool->n_workers < n_threads - 1; pool->n_workers++) {
        Worker *worker = &pool->workers[pool->n_workers];
        g_autoptr(GError) error = NULL;

        worker->pool = pool;
        worker->number = pool->n_workers + 1;
        pthread_mutex_init(&worker->lock, NULL);
        pthread_cond_init(&worker->wake, NULL);
        worker->thread = g_thread_try_new("tenon", worker_main, worker, &error);
        if (!worker->thread) {
            g_clear_pointer(out_pool, pool_free);
            return fail(TENON_LIMIT_EXCEEDED, "cannot start %zu threads: %s", n_threads,
                        error->message);
        }
    }
    return TENON_OK;
}

void pool_free(Pool *pool)
{
    pool->is_closing = true;
    for (size_t i = 0; i < pool->n_workers; i++) {
        Worker *worker = &pool->workers[i];

        worker_wake(worker);
        g_thread_join(worker->thread);
        pthread_cond_destroy(&worker->wake);
        pthread_mutex_destroy(&worker->lock);
    }
    g_aligned_free(pool->workers);
    g_free(pool);
}
