/* Where the indices of the Gather and Scatter operators point.
 *
 * Each operator pairs the blocks of a dense tensor, a Gather's output or a Scatter's updates, with
 * blocks of its data. Input 0 is the data and input 1 the indices. */
#pragma once

#include "std_ops/movement/movement.h"

/* The most offsets that an IndexResolve yields at once. */
#define INDEX_BATCH 256

typedef struct IndexMap IndexMap;

/* Yields the offset into the data, in blocks, for each of the @n blocks from @first on. Any thread.
 * Fails with INVALID_DATA if an index is out of range. */
typedef TenonStatus (*IndexResolve)(const TenonCall *call, const IndexMap *map, size_t first,
                                    size_t n, size_t *out_offsets);

struct IndexMap {
    IndexResolve resolve;
    size_t n_blocks, block_length;
    int axis;                        /* the first that the indices address */
    size_t n_per_batch;              /* blocks that share their position on the axes before it */
    int64_t strides[TENON_MAX_RANK]; /* of the data, in blocks */
    int n_axes; /* for elements: those before the blocks', with the two below */
    int64_t dims[TENON_MAX_RANK], index_strides[TENON_MAX_RANK];
};

/* A way of indexing, to be an operator's `data`. */
typedef struct {
    /* Checks the node and yields the dims of the dense tensor; a count below 0 if it is unknown. */
    TenonStatus (*infer)(const TenonCall *call, IntList *out_dims);
    TenonCallback prepare;
} Indexing;

/* An index picks a slice across the axis, as in Gather. */
extern const Indexing indexing_of_slices;

/* An index stands in for one coordinate of its own position, as in GatherElements. */
extern const Indexing indexing_of_elements;

/* Likewise, but the indices are first expanded to the shape in the last input. */
extern const Indexing indexing_of_expanded;

/* A row of indices gives the first coordinates, as in GatherND. */
extern const Indexing indexing_by_tuples;

/* A `prepare` that makes an IndexMap the plan. */
TenonStatus indexing_prepare(TenonCall *call);
