/* The forward discrete Fourier transform of any length, in O(n log n).
 *
 * In float32, a length with only small factors takes a vectorised pass for each. All else is done
 * in float64: as it is if the length is a power of two, or else as a convolution (Bluestein's). */
#include "std_ops/signal/fft.h"

#include <math.h>

#include "common/util.h"

/* glibc hides this from Clang. */
#ifndef CMPLX
#define CMPLX(real, imaginary) __builtin_complex((double)(real), (double)(imaginary))
#endif

/* Signals are taken together while their samples stay in the second-level cache. */
#define MAX_GROUP_SAMPLES 32768

/* The factor of @n > 1 to take next, a small one if there is any. With the odd ones first, the
 * middle bin needs no rotation, and that of a real signal is exactly real. */
static size_t radix_of(size_t n)
{
    size_t odd = n >> __builtin_ctzll(n);

    for (size_t radix = 3; radix <= MIN(odd, FFT_MAX_RADIX); radix += 2)
        if (odd % radix == 0)
            return radix;
    return odd > 1 ? odd : MIN(n, 4);
}

static bool has_only_small_factors(size_t n)
{
    while (n > 1 && radix_of(n) <= FFT_MAX_RADIX)
        n /= radix_of(n);
    return n == 1;
}

/* The memory has four arrays of floats, so far apart that they fall into different cache sets. */
static size_t array_length(const Fft *fft)
{
    return round_up(fft->n * fft->width, 16) + 80;
}

static FftSignals run_passes(const Fft *fft, size_t n_signals, float *memory)
{
    size_t gap = array_length(fft);
    float *x = memory, *y = memory + 2 * gap;

    for (size_t length = fft->n, radix; length > 1; length /= radix) {
        size_t n_parts = fft->n / length;
        float *spare = x;

        radix = radix_of(length);
        fft->kernels->run_pass(&(FftPass){radix, length, n_signals * n_parts, fft->float_roots,
                                          n_parts, x, x + gap, y, y + gap});
        x = y;
        y = spare;
    }
    return fft_signals(fft, n_signals, x);
}

/* Transforms all n_room elements. */
static void run_radix_2(const Fft *fft, double complex *data)
{
    size_t n = fft->n_room;

    for (size_t i = 1, reversed = 0; i < n; i++) {
        double complex held = data[i];

        reversed ^= n - (n >> __builtin_ffsll((long long)i));
        if (i < reversed) {
            data[i] = data[reversed];
            data[reversed] = held;
        }
    }
    for (size_t half = 1, step = n / 2; half < n; half *= 2, step /= 2) {
        for (double complex *even = data; even < data + n; even += 2 * half) {
            for (size_t i = 0; i < half; i++) {
                double complex odd = even[half + i] * fft->roots[i * step];

                even[half + i] = even[i] - odd;
                even[i] += odd;
            }
        }
    }
}

/* The point @part / @whole of the way round the unit circle, clockwise. */
static double complex turn(size_t part, size_t whole)
{
    double angle = -2 * M_PI * (double)part / (double)whole;

    return CMPLX(cos(angle), sin(angle));
}

static TenonStatus plan_chirp(TenonCall *call, Fft *fft)
{
    double complex *chirp = tenon_alloc(call, fft->n, sizeof *chirp);
    double complex *filter = tenon_alloc(call, fft->n_room, sizeof *filter);

    if (!chirp || !filter)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < fft->n; i++) {
        chirp[i] = turn(i * i % (2 * fft->n), 2 * fft->n);
        filter[i] = filter[i ? fft->n_room - i : 0] = conj(chirp[i]) / (double)fft->n_room;
    }
    run_radix_2(fft, filter);
    fft->chirp = chirp;
    fft->filter = filter;
    return TENON_OK;
}

static void run_chirp(const Fft *fft, double complex *data)
{
    for (size_t i = 0; i < fft->n_room; i++)
        data[i] = i < fft->n ? data[i] * fft->chirp[i] : 0;
    run_radix_2(fft, data);
    /* Between two conjugations, the forward transform is the inverse. */
    for (size_t i = 0; i < fft->n_room; i++)
        data[i] = conj(data[i] * fft->filter[i]);
    run_radix_2(fft, data);
    for (size_t i = 0; i < fft->n; i++)
        data[i] = conj(data[i]) * fft->chirp[i];
}

static TenonStatus plan_passes(TenonCall *call, size_t n_signals, Fft *fft)
{
    FftRoot *roots = tenon_alloc(call, fft->n, sizeof *roots);

    if (!roots)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < fft->n; i++) {
        double complex root = turn(i, fft->n);

        roots[i] = (FftRoot){(float)creal(root), (float)cimag(root)};
    }
    fft->kernels = fft_kernels(call->isa);
    fft->float_roots = roots;
    while (fft->width < MIN(n_signals, FFT_MAX_WIDTH) && fft->n * fft->width < MAX_GROUP_SAMPLES)
        fft->width *= 2;
    fft->n_bytes = 4 * array_length(fft) * sizeof(float);
    return TENON_OK;
}

TenonStatus fft_plan(TenonCall *call, size_t n, size_t n_signals, TenonDType dtype, Fft *out_fft)
{
    bool is_power_of_two = (n & (n - 1)) == 0;

    *out_fft = (Fft){.n = n, .width = 1, .n_room = 1};
    if (dtype == TENON_F32 && has_only_small_factors(n))
        return plan_passes(call, n_signals, out_fft);
    while (out_fft->n_room < (is_power_of_two ? n : 2 * n - 1))
        out_fft->n_room *= 2;
    out_fft->n_bytes = out_fft->n_room * sizeof(double complex);

    double complex *roots = tenon_alloc(call, out_fft->n_room / 2 + 1, sizeof *roots);

    if (!roots)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < out_fft->n_room / 2; i++)
        roots[i] = turn(i, out_fft->n_room);
    out_fft->roots = roots;
    return is_power_of_two ? TENON_OK : plan_chirp(call, out_fft);
}

FftSignals fft_signals(const Fft *fft, size_t n_signals, void *memory)
{
    if (fft->kernels)
        return (FftSignals){memory, (float *)memory + array_length(fft), n_signals};
    return (FftSignals){memory, (double *)memory + 1, 2};
}

FftSignals fft_run(const Fft *fft, size_t n_signals, void *memory)
{
    if (fft->kernels)
        return run_passes(fft, n_signals, memory);
    if (fft->chirp)
        run_chirp(fft, memory);
    else
        run_radix_2(fft, memory);
    return fft_signals(fft, n_signals, memory);
}
