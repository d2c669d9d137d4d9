/* The forward discrete Fourier transform of any length, in O(n log n). */
#pragma once

#include <complex.h>
#include <tenon/plugin.h>

/* glibc hides this from Clang. */
#ifndef CMPLX
#define CMPLX(real, imaginary) __builtin_complex((double)(real), (double)(imaginary))
#endif

#define FFT_MAX_LENGTH (1 << 26)

/* Constant once made, so threads may share it. */
typedef struct {
    size_t n;
    size_t n_room;                /* the elements that fft_run() needs */
    void *kiss;                   /* KISS FFT's plan, where that serves; else: */
    const double complex *roots;  /* of unity, for a transform of n_room, a power of two */
    const double complex *chirp;  /* NULL if that is n itself */
    const double complex *filter; /* the spectrum to convolve with */
} Fft;

/* In `prepare`: plans for 1 <= @n <= FFT_MAX_LENGTH, with results as accurate as @dtype, float32
 * or float64. Fails with OUT_OF_MEMORY. */
TENON_MUST_USE TenonStatus fft_plan(TenonCall *call, size_t n, TenonDType dtype, Fft *out_fft);

/* Transforms the first n of the n_room elements of @data in place. */
void fft_run(const Fft *fft, double complex *data);
