/* W and R of a recurrent layer: getting them ready, and multiplying by them in either float. */
#pragma once

#include <tenon/plugin.h>

/* Some rows of the matrix that each direction has in a [directions, rows, columns] input. */
typedef struct {
    size_t input;
    size_t first_row, n_rows;

    /* weights_prepare() sets the rest. */
    size_t n_bytes;   /* for one direction */
    const void *pack; /* or NULL, if they are packed into the scratch memory in each run */
    size_t scratch_offset;
} Weights;

/* y = x weights' + bias, or y += that. The rows of x are dense; the stride counts elements. */
typedef struct {
    const Weights *weights;
    size_t direction;
    size_t n_rows; /* of x and y */
    const void *x;
    void *y;
    size_t y_stride;
    const void *bias; /* or NULL */
    bool accumulates;
    bool uses_all_threads;
    /* Starts with the weights that a product without this reads last, and so leaves in the cache.
     * It changes no result. */
    bool runs_backwards;
} Product;

/* In `prepare`. Fails as tenon_pack() does, or with OVERFLOW. */
TENON_MUST_USE TenonStatus weights_prepare(TenonCall *call, Weights *weights);

/* In `run`, before any product. */
void weights_refresh(const TenonCall *call, const Weights *weights);

/* Any thread. Fails as tenon_parallel_for() does. */
TENON_MUST_USE TenonStatus product_run(const TenonCall *call, const Product *product);
