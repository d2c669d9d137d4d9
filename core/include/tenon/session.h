/* For hosts: running a model. */
#ifndef TENON_SESSION_H
#define TENON_SESSION_H

#include <tenon/model.h>

typedef struct TenonSession TenonSession; /* one thread at a time */

/* If the inputs' shapes are all known, this plans for them at once.
 *
 *   reuse=any|none   `none` gives each operand its own allocation, for memory checkers */
TENON_API TENON_MUST_USE TenonStatus tenon_session_new(TenonModel *model,
                                                       const char *const *options,
                                                       TenonSession **out_session);
TENON_API void tenon_session_free(TenonSession *session);

/* Binds @value to input @name, for every run until the next binding. A numeric tensor's data is
 * not copied: it must stay valid through those runs, and may change between them. An output of this
 * session may be bound too. Fails with NOT_FOUND, TYPE_MISMATCH or SHAPE_MISMATCH. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_bind(TenonSession *session, const char *name,
                                                        const TenonValue *value);

/* Runs the model. After a failure there are no outputs, and the session is still usable. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_run(TenonSession *session);

/* Makes the run in progress, if there is one, fail with CANCELLED. Any thread. */
TENON_API void tenon_session_cancel(TenonSession *session);

/* Output @index of the latest run, good until the next; NULL if there is none. */
TENON_API const TenonValue *tenon_session_output(const TenonSession *session, size_t index);

/* The bytes that the latest plan sets aside for operands and scratch. Fails with
 * SHAPE_NOT_INFERABLE if there has been no plan yet, since an input's shape is open. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_arena_size(const TenonSession *session,
                                                              size_t *out_n_bytes);

/* Called after each node that runs, with the node's inputs and outputs and the time that it took.
 * It sees them as the operator does, pitches included; under reuse=none all are dense.
 * A failure stops the run. */
typedef TenonStatus (*TenonObserver)(void *context, const TenonCall *call, double seconds);

/* Sets the observer, or with NULL removes it. */
TENON_API void tenon_session_observe(TenonSession *session, TenonObserver observer, void *context);

#endif
