/* The butterflies of a float32 Fourier transform, compiled for each instruction set. A vector's
 * lanes are different signals, so nothing is ever shuffled. */
#include "std_ops/signal/fft_kernels.h"

#include "common/simd/lanes.h"
#include "common/util.h"

typedef struct {
    vf32 re, im;
} Complex;

SPECIALISED Complex plus(Complex a, Complex b)
{
    return (Complex){a.re + b.re, a.im + b.im};
}

SPECIALISED Complex minus(Complex a, Complex b)
{
    return (Complex){a.re - b.re, a.im - b.im};
}

SPECIALISED Complex times_i(Complex a)
{
    return (Complex){-a.im, a.re};
}

SPECIALISED Complex plus_scaled(Complex sum, Complex a, float factor)
{
    return (Complex){sum.re + a.re * factor, sum.im + a.im * factor};
}

/* Up to a vector of the signals, at sample @row of the shorter ones. */
typedef struct {
    const FftPass *pass;
    size_t radix, row, first, n;
} Butterfly;

SPECIALISED Complex load(Butterfly at, size_t leg)
{
    const FftPass *pass = at.pass;
    size_t i = (leg * (pass->length / at.radix) + at.row) * pass->width + at.first;

    return (Complex){lanes_load_f32(pass->x_re + i, at.n), lanes_load_f32(pass->x_im + i, at.n)};
}

SPECIALISED void store(Butterfly at, size_t leg, Complex y)
{
    const FftPass *pass = at.pass;
    size_t i = (at.row * at.radix + leg) * pass->width + at.first;
    FftRoot root = pass->roots[at.row * leg * pass->root_step];

    if (leg > 0)
        y = (Complex){y.re * root.re - y.im * root.im, y.re * root.im + y.im * root.re};
    lanes_store_f32(pass->y_re + i, y.re, at.n);
    lanes_store_f32(pass->y_im + i, y.im, at.n);
}

SPECIALISED void butterfly_2(Butterfly at)
{
    Complex a = load(at, 0), b = load(at, 1);

    store(at, 0, plus(a, b));
    store(at, 1, minus(a, b));
}

SPECIALISED void butterfly_4(Butterfly at)
{
    Complex a = load(at, 0), b = load(at, 1), c = load(at, 2), d = load(at, 3);

    store(at, 0, plus(plus(a, c), plus(b, d)));
    store(at, 1, minus(minus(a, c), times_i(minus(b, d))));
    store(at, 2, minus(plus(a, c), plus(b, d)));
    store(at, 3, plus(minus(a, c), times_i(minus(b, d))));
}

/* Legs that mirror each other have the same cosines and opposite sines. */
SPECIALISED void butterfly_odd(Butterfly at)
{
    size_t n_pairs = at.radix / 2, root_step = at.pass->length / at.radix * at.pass->root_step;
    Complex sums[FFT_MAX_RADIX / 2], differences[FFT_MAX_RADIX / 2];
    Complex first = load(at, 0), total = first;

    for (size_t i = 0; i < n_pairs; i++) {
        Complex a = load(at, 1 + i), b = load(at, at.radix - 1 - i);

        sums[i] = plus(a, b);
        differences[i] = minus(a, b);
        total = plus(total, sums[i]);
    }
    store(at, 0, total);
    for (size_t leg = 1; leg <= n_pairs; leg++) {
        Complex even = first, odd = {0};

        for (size_t i = 0, power = leg; i < n_pairs; i++) {
            FftRoot root = at.pass->roots[power * root_step];

            even = plus_scaled(even, sums[i], root.re);
            odd = plus_scaled(odd, differences[i], root.im);
            power = power + leg < at.radix ? power + leg : power + leg - at.radix;
        }
        store(at, leg, plus(even, times_i(odd)));
        store(at, at.radix - leg, minus(even, times_i(odd)));
    }
}

SPECIALISED void butterfly(Butterfly at)
{
    if (at.radix % 2 == 1)
        butterfly_odd(at);
    else if (at.radix == 2)
        butterfly_2(at);
    else
        butterfly_4(at);
}

SPECIALISED void run_radix(FftPass pass, size_t radix)
{
    for (size_t row = 0; row < pass.length / radix; row++)
        EACH_VECTOR(i, n_lanes, pass.width, butterfly((Butterfly){&pass, radix, row, i, n_lanes}));
}

static void run_pass(const FftPass *pass)
{
    if (pass->radix == 2)
        run_radix(*pass, 2);
    else if (pass->radix == 4)
        run_radix(*pass, 4);
    else
        run_radix(*pass, pass->radix | 1);
}

const FftKernels ISA_NAME(fft_kernels) = {run_pass};
