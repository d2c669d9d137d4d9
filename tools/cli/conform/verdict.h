/* Doing a piece of work in a child process, so that a crash or a hang is one more way to fail. */
#pragma once

#include <stdatomic.h>

#include "cli.h"

enum { MAX_SAMPLES = 48 };

/* What a child tells its parent, in memory that they share. */
typedef struct {
    atomic_bool has_failed;
    bool has_ended, applies;
    char message[1024];
    char circumstances[512]; /* what was being tried */
    const char
        *_Atomic culprit; /* the operator or rule under test that was entered last, or NULL */
    const char *rule;     /* the one under test that applied last, or NULL */
    size_t n_samples;
    guint32 samples[MAX_SAMPLES]; /* the generated nodes that an operator took */
} Verdict;

extern Verdict *verdict;

/* Zeroed memory that later children share, and that lasts as long as the process. */
void *shared_alloc(size_t n_bytes);

/* Fails the work in hand, whatever that then returns. The first message stands. Any thread. */
void verdict_fail(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Calls @work and fills in the verdict, all but its samples. The work declines if it does not
 * apply. With @timeout_seconds at 0 there is no child. */
void verdict_reach(TenonStatus (*work)(const void *context), const void *context,
                   unsigned timeout_seconds);
