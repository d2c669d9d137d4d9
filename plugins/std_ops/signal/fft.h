/* The forward discrete Fourier transform of any length, in O(n log n), of some signals at once. */
#pragma once

#include <complex.h>
#include <tenon/plugin.h>

#include "std_ops/signal/fft_kernels.h"

#define FFT_MAX_LENGTH (1 << 26)
#define FFT_MAX_WIDTH 16

/* Constant once made, so threads may share it. */
typedef struct {
    size_t n;
    size_t width;   /* the signals that fft_run() takes at most */
    size_t n_bytes; /* of the memory that it works in */

    const FftKernels *kernels; /* where float32 serves, with its roots of unity */
    const FftRoot *float_roots;

    size_t n_room;                /* else the length of a transform in float64, a power of two */
    const double complex *roots;  /* of unity, for that */
    const double complex *chirp;  /* NULL if that is n itself */
    const double complex *filter; /* the spectrum to convolve with */
} Fft;

/* Signals in that memory: the parts of sample i of signal k are elements i * step + k. They are
 * float32 if the Fft has kernels, and else float64. */
typedef struct {
    void *re, *im;
    size_t step;
} FftSignals;

/* In `prepare`: plans for 1 <= @n <= FFT_MAX_LENGTH, with results as accurate as @dtype, float32
 * or float64. Fails with OUT_OF_MEMORY. */
TENON_MUST_USE TenonStatus fft_plan(TenonCall *call, size_t n, size_t n_signals, TenonDType dtype,
                                    Fft *out_fft);

/* Where in @memory to put @n_signals for fft_run(), which yields where their spectra are. */
FftSignals fft_signals(const Fft *fft, size_t n_signals, void *memory);
FftSignals fft_run(const Fft *fft, size_t n_signals, void *memory);
