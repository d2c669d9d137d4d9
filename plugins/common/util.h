/* Small arithmetic and list helpers for the bundled plugins, which do not link GLib. */
#pragma once

#include <tenon/plugin.h>

#define N_ITEMS(array) (sizeof(array) / sizeof *(array))

#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* The bit for an axis, input or output in a mask. */
#define BIT(index) (UINT32_C(1) << (index))

/* A count and an array, for a function that takes the two: `f(LIST(int64_t, 0, 2, 1))`. */
#define LIST(T, ...) N_ITEMS(((T[]){__VA_ARGS__})), ((T[]){__VA_ARGS__})

/* For a function that becomes a kernel of its own for each set of constant arguments, and for its
 * loops that are to unroll into registers. Instrumented, all those copies take minutes to compile.
 */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SPECIALISED static inline
#define UNROLLED_FOR(i, n) for (size_t i = 0; i < (n); i++)
#else
#define SPECIALISED static inline __attribute__((always_inline))
#define UNROLLED_FOR(i, n) _Pragma("GCC unroll 32") for (size_t i = 0; i < (n); i++)
#endif

static inline size_t divide_up(size_t n, size_t divisor)
{
    return n / divisor + (n % divisor != 0);
}

static inline size_t round_up(size_t n, size_t multiple)
{
    return divide_up(n, multiple) * multiple;
}

/* The grain of a tenon_parallel_for() whose items each touch about @item_cost elements: enough
 * work in a task to be worth handing to another thread. */
static inline size_t grain_for(size_t item_cost)
{
    return divide_up(16384, MAX(item_cost, 1));
}
