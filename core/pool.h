/* The thread pool behind tenon_parallel_for(). */
#pragma once

#include "error.h"

#define MAX_THREADS 1024

typedef struct Pool Pool;

/* Starts @n_threads - 1 workers, since the caller of a loop works too. */
TenonStatus pool_new(size_t n_threads, bool flushes_subnormals, Pool **out_pool);
void pool_free(Pool *pool);

/* As tenon_parallel_for(). Any number of threads may be in it, the pool's own too. */
TenonStatus pool_parallel_for(Pool *pool, size_t n, size_t grain, TenonTask task, void *context);
