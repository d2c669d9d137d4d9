/* What becomes of a row of raw scores: its winner, and the attribute post_transform. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Numbered as TreeEnsemble numbers them. */
typedef enum {
    TRANSFORM_NONE,
    TRANSFORM_SOFTMAX,
    TRANSFORM_LOGISTIC,
    TRANSFORM_SOFTMAX_ZERO,
    TRANSFORM_PROBIT,
    N_TRANSFORMS
} Transform;

#define TRANSFORM_ATTRIBUTE "post_transform: NONE|SOFTMAX|LOGISTIC|SOFTMAX_ZERO|PROBIT = NONE"

/* Whether @transform takes scores to probabilities, so that those it is given are margins. */
static inline bool transform_takes_margins(Transform transform)
{
    return transform != TRANSFORM_NONE && transform != TRANSFORM_PROBIT;
}

double score_logistic(double score);

/* Transforms @n_rows rows of @n_columns scores in place. */
void scores_transform(Transform transform, size_t n_rows, size_t n_columns, double *scores);

/* The first of the highest among @n scores, compared as the float32 that a classifier gives. */
size_t scores_winner(size_t n, const double *scores);

/* Makes the scores of two classes from that of the second, a probability or else a margin. */
static inline void scores_pair(double second, bool is_probability, double out_pair[2])
{
    out_pair[0] = is_probability ? 1 - second : -second;
    out_pair[1] = second;
}
