/* For hosts: running a model.
 *
 * A session serves one thread at a time. While it runs, each function here that returns a status
 * fails with BUSY, except tenon_session_wait(). */
#ifndef TENON_SESSION_H
#define TENON_SESSION_H

#include <tenon/model.h>

typedef struct TenonSession TenonSession;

/* If the inputs' shapes are all known, this plans for them at once; but a plan that fits its
 * allowance only with the inputs counted waits for the first run.
 *
 *   state=INPUT=OUTPUT       what a run leaves in OUTPUT is the next run's INPUT; repeatable
 *   timeout_ms=N             a run that takes longer fails with TIMED_OUT; default: 0, for none
 *   max_threads=N            the most threads that work on a run; 1 is the caller alone
 *   executor=auto|linear|dataflow   `dataflow` runs independent nodes side by side; `auto` times
 *                            both where that may pay, and keeps the faster
 *   reuse=any|equal|none     which operands may share bytes: any, those of equal shapes, or none
 *   max_shape=NAME=8x3x512x512   an input's largest shape: memory is set aside once; repeatable
 *   memory_limit=N[K|M|G]    the most that tenon_session_memory_size() may reach; beyond it a run
 *                            fails with OUT_OF_MEMORY
 *   check=off|nan|nan_or_inf the first node to produce one fails the run with INVALID_DATA */
TENON_API TENON_MUST_USE TenonStatus tenon_session_new(TenonModel *model,
                                                       const char *const *options,
                                                       TenonSession **out_session);

/* Cancels an asynchronous run, and waits for its callback unless that is the caller. */
TENON_API void tenon_session_free(TenonSession *session);

/* Inputs and outputs */

/* Binds @value to input @name, for every run until the next binding. A numeric tensor's data is
 * not copied: it must stay valid through those runs, and may change between them. An output of this
 * session may be bound too. For an input that is state, this is tenon_session_set_state(). Fails
 * with NOT_FOUND, TYPE_MISMATCH or SHAPE_MISMATCH, and the input is then unbound. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_bind(TenonSession *session, const char *name,
                                                        const TenonValue *value);

/* Likewise for a tensor of whole-byte numbers whose neighbours along axis i lie @byte_strides[i]
 * apart, as in NumPy: an image with padded rows, say. A stride may be negative or zero, and NULL
 * means dense. Each run gathers the elements, unless its operators can read them in place. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_bind_strided(TenonSession *session,
                                                                const char *name,
                                                                const TenonTensor *tensor,
                                                                const int64_t *byte_strides);

/* Has every run until the next binding write output @name, a numeric tensor, to @buffer's data;
 * NULL unbinds. Along dims that the model leaves open the buffer may be larger than the result,
 * which then lies dense at its start. After a failed run its content is undefined. Fails as
 * tenon_session_bind() does; a run whose result does not fit fails with SHAPE_MISMATCH. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_bind_output(TenonSession *session,
                                                               const char *name,
                                                               const TenonTensor *buffer);

/* Likewise with strides, as in tenon_session_bind_strided(). The result must have @buffer's very
 * shape, and the bytes between its elements are left alone. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_bind_output_strided(TenonSession *session,
                                                                       const char *name,
                                                                       const TenonTensor *buffer,
                                                                       const int64_t *byte_strides);

/* Output @index of the latest run, good until the next; NULL if there is none. If it went to a
 * buffer that is not dense, this has its shape but no data. */
TENON_API const TenonValue *tenon_session_output(const TenonSession *session, size_t index);

/* Likewise for the output called @name. If none is, tenon_error_message() lists the names. */
TENON_API const TenonValue *tenon_session_find_output(const TenonSession *session,
                                                      const char *name);

/* Running */

/* Runs the model. After a failure there are no outputs, the state is as before, and the session is
 * still usable. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_run(TenonSession *session);

/* Called on the session's own thread, where tenon_error_message() explains a failure. The run is
 * over: the callback may read outputs, bind, start the next run, or free the session. */
typedef void (*TenonCompletion)(void *context, TenonSession *session, TenonStatus status);

/* Starts a run on a thread that the session keeps for this, and returns. @done, which may be NULL,
 * is called once for each run that starts. Fails with BUSY, or LIMIT_EXCEEDED for want of a
 * thread. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_run_async(TenonSession *session,
                                                             TenonCompletion done, void *context);

/* Waits until no asynchronous run or callback is left, and fails as the last such run did. Any
 * thread; in a callback it does not wait. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_wait(TenonSession *session);

/* Makes the run that has been started, if there is one, fail with CANCELLED. Any thread, and safe
 * in a signal handler. */
TENON_API void tenon_session_cancel(TenonSession *session);

/* State: inputs that the `state` option or tenon_graph_add_state() has paired with outputs.
 *
 * Without an initial value, state starts empty or as zeros. An open dim then takes the size of a
 * bound input's dim of the same name, as a batch does; any other is 0, as a cache's length is. */

/* What input @name will be in the next run, good until that run, or until it is set or reset.
 * NULL if @name is not state. */
TENON_API const TenonValue *tenon_session_get_state(const TenonSession *session, const char *name);

/* Copies @value. Fails with NOT_FOUND, TYPE_MISMATCH or SHAPE_MISMATCH, and changes nothing. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_set_state(TenonSession *session,
                                                             const char *name,
                                                             const TenonValue *value);

/* Returns state @name, or with NULL all state, to its initial value. Fails with NOT_FOUND. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_reset_state(TenonSession *session,
                                                               const char *name);

/* Memory */

/* Plans for the inputs that are bound, without running. Fails as a run with those shapes would. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_plan(TenonSession *session);

/* The type of output @index under the latest plan, good until the next; NULL past the last. Its
 * shape is not known if there is no plan, or if it depends on data. */
TENON_API const TenonValue *tenon_session_output_type(const TenonSession *session, size_t index);

/* The bytes that the latest plan, or `max_shape`, sets aside for operands and scratch. Fails with
 * SHAPE_NOT_INFERABLE if there has been no plan yet, as when an input's shape is open. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_arena_size(const TenonSession *session,
                                                              size_t *out_n_bytes);

/* Has runs use @bytes, aligned to 64, as their arena; NULL returns to the session's own. Between
 * runs it holds only the outputs, so sessions that take turns may share one. Drops the outputs.
 * Fails with INVALID_ARGUMENT; a run that needs more fails with OUT_OF_MEMORY. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_set_arena(TenonSession *session, void *bytes,
                                                             size_t n_bytes);

/* The bytes that runs have allocated and that are still held: arenas, state, operands outside the
 * arena and operators' working memory. Not weights, plans or the host's memory. Any thread. */
TENON_API size_t tenon_session_memory_size(const TenonSession *session);

/* Gives back the arenas, plans and outputs. Bindings and state stay. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_trim(TenonSession *session);

/* Seeing inside */

/* A node that has just run. */
typedef struct TenonEvent {
    size_t struct_size;
    /* Its inputs and outputs as the operator sees them: with pitches, and an input perhaps
     * overwritten in place. Under reuse=none all are dense and intact. */
    const TenonCall *call;
    double start_seconds; /* on CLOCK_MONOTONIC */
    double seconds;       /* those of its subgraphs' nodes included */
    size_t thread;        /* 0 for the one that called the run, else a worker's number */
    size_t depth;         /* how many subgraphs enclose it */
} TenonEvent;

/* Called on the node's thread, and for one node of a session at a time. A failure stops the run. */
typedef TenonStatus (*TenonObserver)(void *context, const TenonEvent *event);

/* Sets the observer, or with NULL removes it. Fails with BUSY. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_set_observer(TenonSession *session,
                                                                TenonObserver observer,
                                                                void *context);

/* "linear" or "dataflow": what the latest plan runs on. Under `auto` it settles after some runs. */
TENON_API const char *tenon_session_executor(const TenonSession *session);

#endif
