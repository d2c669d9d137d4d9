/* The forward discrete Fourier transform of any length, in O(n log n).
 *
 * KISS FFT serves the usual case. It comes in single precision only, and is quadratic in a length's
 * large prime factors, so all else is a convolution of a power-of-two length (Bluestein's). */
#include "std_ops/signal/fft.h"

#include <kiss_fft.h>
#include <math.h>

static bool has_only_small_factors(size_t n)
{
    for (size_t factor = 2; factor <= 5; factor++)
        while (n % factor == 0)
            n /= factor;
    return n == 1;
}

static TenonStatus plan_kiss(TenonCall *call, Fft *fft)
{
    size_t n_bytes = 0;

    kiss_fft_alloc((int)fft->n, false, NULL, &n_bytes);

    void *memory = tenon_alloc(call, n_bytes, 1);

    fft->n_room = 2 * fft->n;
    fft->kiss = memory ? kiss_fft_alloc((int)fft->n, false, memory, &n_bytes) : NULL;
    return fft->kiss ? TENON_OK : TENON_OUT_OF_MEMORY;
}

static void run_kiss(const Fft *fft, double complex *data)
{
    kiss_fft_cpx *x = (kiss_fft_cpx *)(data + fft->n), *y = x + fft->n;

    for (size_t i = 0; i < fft->n; i++)
        x[i] = (kiss_fft_cpx){(float)creal(data[i]), (float)cimag(data[i])};
    kiss_fft(fft->kiss, x, y);
    for (size_t i = 0; i < fft->n; i++)
        data[i] = CMPLX(y[i].r, y[i].i);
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

TenonStatus fft_plan(TenonCall *call, size_t n, TenonDType dtype, Fft *out_fft)
{
    bool is_power_of_two = (n & (n - 1)) == 0;

    *out_fft = (Fft){.n = n, .n_room = 1};
    if (dtype == TENON_F32 && n > 1 && has_only_small_factors(n))
        return plan_kiss(call, out_fft);
    while (out_fft->n_room < (is_power_of_two ? n : 2 * n - 1))
        out_fft->n_room *= 2;

    double complex *roots = tenon_alloc(call, out_fft->n_room / 2 + 1, sizeof *roots);

    if (!roots)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < out_fft->n_room / 2; i++)
        roots[i] = turn(i, out_fft->n_room);
    out_fft->roots = roots;
    return is_power_of_two ? TENON_OK : plan_chirp(call, out_fft);
}

void fft_run(const Fft *fft, double complex *data)
{
    if (fft->kiss)
        run_kiss(fft, data);
    else if (fft->chirp)
        run_chirp(fft, data);
    else
        run_radix_2(fft, data);
}
