/* What becomes of a row of raw scores: its winner, and the attribute post_transform. */
#include "ml_ops/scores.h"

#include <math.h>

/* SOFTMAX_ZERO takes a score of at most this size for zero. */
#define NEGLIGIBLE_SCORE 1e-7

double score_logistic(double score)
{
    return 1 / (1 + exp(-score));
}

/* The quantile of the standard normal distribution, by Newton's method on the logarithm of the
 * nearer tail. That is concave and the start lies below the root, so the steps only rise. */
static double score_probit(double p)
{
    double tail = p < 0.5 ? p : 1 - p;

    if (tail == 0)
        return p == 0 ? -INFINITY : INFINITY;

    double x = -sqrt(-2 * log(tail));

    for (int step = 0; step < 6; step++) {
        double mass = erfc(-x * M_SQRT1_2) / 2;
        double density = exp(-x * x / 2) / sqrt(2 * M_PI);

        x -= log(mass / tail) * mass / density;
    }
    return p < 0.5 ? x : -x;
}

static void row_softmax(size_t n, double *row, bool keeps_zeros)
{
    double highest = -INFINITY, sum = 0;

    for (size_t i = 0; i < n; i++) {
        if (keeps_zeros && fabs(row[i]) <= NEGLIGIBLE_SCORE)
            row[i] = -INFINITY;
        highest = row[i] > highest ? row[i] : highest;
    }
    for (size_t i = 0; i < n; i++) {
        row[i] = row[i] == -INFINITY ? 0 : exp(row[i] - highest);
        sum += row[i];
    }
    for (size_t i = 0; i < n; i++)
        row[i] = sum == 0 ? 1.0 / (double)n : row[i] / sum;
}

void scores_transform(Transform transform, size_t n_rows, size_t n_columns, double *scores)
{
    switch (transform) {
    case TRANSFORM_SOFTMAX:
    case TRANSFORM_SOFTMAX_ZERO:
        for (size_t row = 0; row < n_rows; row++)
            row_softmax(n_columns, scores + row * n_columns, transform == TRANSFORM_SOFTMAX_ZERO);
        break;
    case TRANSFORM_LOGISTIC:
    case TRANSFORM_PROBIT:
        for (size_t i = 0; i < n_rows * n_columns; i++)
            scores[i] = (transform == TRANSFORM_PROBIT ? score_probit : score_logistic)(scores[i]);
        break;
    default:
        break;
    }
}

size_t scores_winner(size_t n, const double *scores)
{
    size_t winner = 0;

    for (size_t i = 1; i < n; i++)
        if ((float)scores[i] > (float)scores[winner])
            winner = i;
    return winner;
}
