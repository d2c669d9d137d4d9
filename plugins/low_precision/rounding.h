/* Rounding an output channel's weights so that their errors cancel. */
#pragma once

#include <stddef.h>

/* Rounds each of @n_kernels * @n_taps @exact values, up or down, into @out_codes. @sums is scratch
 * for @n_kernels values. */
void round_channel(size_t n_kernels, size_t n_taps, const double *exact, double *sums,
                   double *out_codes);
