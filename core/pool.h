/* The thread pool behind tenon_parallel_for(). */
#pragma once

#include "error.h"

#define MAX_THREADS 1024

typedef struct Pool Pool;

/* Starts @n_threads - 1 workers, since the caller of a loop works too. */
TenonStatus pool_new(size_t n_threads, bool flushes_subnormals, Pool **out_pool);
void pool_free(Pool *pool);

/* The workers that may help a caller: @n_helpers neighbours, counted round from @first. */
typedef struct {
    Pool *pool;
    size_t first, n_helpers;
} Team;

/* A team that makes at most @max_threads with its caller. Teams overlap as little as they can. */
Team pool_team(Pool *pool, size_t max_threads);

/* From 1 up on a pool's own threads; else 0. */
size_t pool_worker_number(void);

/* As tenon_parallel_for(). Any number of threads may be in it, the pool's own too. */
TenonStatus pool_parallel_for(const Team *team, size_t n, size_t grain, TenonTask task,
                              void *context);
