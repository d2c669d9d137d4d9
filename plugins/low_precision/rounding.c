/* Rounding an output channel's weights so that their errors cancel.
 *
 * A layer's inputs share a mean, above all after a Relu, and neighbouring pixels are alike. So the
 * sum of a kernel's rounding errors, and that of a channel's, reaches every output. Sending the few
 * weights that lie nearest to a tie the other way brings those sums within half a step, and barely
 * adds to their squares. */
#include "low_precision/rounding.h"

#include <math.h>
#include <stdbool.h>

/* A weight this close to a code keeps it, so zeros stay zero and the largest stays in range. */
#define LEAST_ERROR 0.01

/* Rounds the other way that one of @n weights which adds most to their error @sum in @direction. */
static bool flip_one(size_t n, const double *exact, double *codes, double direction, double *sum)
{
    size_t best = n;
    double largest = LEAST_ERROR;

    for (size_t i = 0; i < n; i++) {
        if ((codes[i] - exact[i]) * direction > largest) {
            largest = (codes[i] - exact[i]) * direction;
            best = i;
        }
    }
    if (best == n)
        return false;
    codes[best] -= direction;
    *sum -= direction;
    return true;
}

/* Chance leaves a sum of sqrt(n / 12). One far beyond that is not worth a search for each step. */
static size_t count_flips(size_t n_weights, double sum)
{
    return (size_t)fmin(nearbyint(fabs(sum)), 2 * sqrt((double)n_weights));
}

static double round_kernel(size_t n_taps, const double *exact, double *codes)
{
    double sum = 0;

    for (size_t i = 0; i < n_taps; i++) {
        codes[i] = nearbyint(exact[i]);
        sum += codes[i] - exact[i];
    }
    for (size_t n_flips = count_flips(n_taps, sum); n_flips > 0; n_flips--)
        flip_one(n_taps, exact, codes, copysign(1, sum), &sum);
    return sum;
}

void round_channel(size_t n_kernels, size_t n_taps, const double *exact, double *sums,
                   double *out_codes)
{
    double total = 0;

    for (size_t k = 0; k < n_kernels; k++) {
        sums[k] = round_kernel(n_taps, exact + k * n_taps, out_codes + k * n_taps);
        total += sums[k];
    }

    double direction = copysign(1, total);

    for (size_t n_flips = count_flips(n_kernels, total); n_flips > 0; n_flips--) {
        size_t worst = 0;

        for (size_t k = 1; k < n_kernels; k++)
            if (sums[k] * direction > sums[worst] * direction)
                worst = k;
        if (!flip_one(n_taps, exact + worst * n_taps, out_codes + worst * n_taps, direction,
                      &sums[worst]))
            return;
    }
}
