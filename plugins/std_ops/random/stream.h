/* The random numbers of one run of one node.
 *
 * A number depends only on the node's seed, on how often the session has run the node, and on the
 * number's position, so threads may draw in any order. */
#pragma once

#include "common/convert.h"

extern const TenonOp *const dropout_ops[], *const sample_ops[];

typedef struct {
    uint64_t key, run;
} Stream;

/* In `run`, once. The key is attribute "seed", or else comes from the system, once a session.
 * Fails with OUT_OF_MEMORY, or with INTERNAL if the system has no entropy. */
TENON_MUST_USE TenonStatus stream_next(TenonCall *call, Stream *out_stream);

/* Numbers @first to @first + @n, each one of the 2^53 evenly spaced values in [0, 1). */
void stream_uniform(Stream stream, size_t first, size_t n, double *out_values);

/* Turns @n uniform @values, at most CONVERT_CHUNK, into the elements of output 0 from @first on.
 * @first is even, and there is a value to spare if @n is odd. Any thread. */
typedef void (*Distribution)(const TenonCall *call, size_t first, size_t n, double *values);

/* A `run` that fills output 0 from the node's next stream, on all threads. */
TENON_MUST_USE TenonStatus stream_fill_output(TenonCall *call, Distribution distribution);
