/* The vector kernels of the elementwise operators. In all of them the output may be an input. */
#pragma once

#include <tenon/plugin.h>

#include "common/dtypes.h"
#include "common/simd/isa.h"

/* What the attributes of a function of one number come to. */
typedef struct {
    float alpha, beta;
} UnaryParams;

typedef enum {
    NO_UNARY_KERNEL,
    KERNEL_ABS,
    KERNEL_CEIL,
    KERNEL_CELU,
    KERNEL_CLIP,
    KERNEL_COS,
    KERNEL_ELU,
    KERNEL_ERF,
    KERNEL_EXP,
    KERNEL_FLOOR,
    KERNEL_GELU,
    KERNEL_GELU_TANH,
    KERNEL_HARD_SIGMOID,
    KERNEL_HARD_SWISH,
    KERNEL_LEAKY_RELU,
    KERNEL_LOG,
    KERNEL_MISH,
    KERNEL_NEG,
    KERNEL_RECIPROCAL,
    KERNEL_RELU,
    KERNEL_ROUND,
    KERNEL_SELU,
    KERNEL_SHRINK,
    KERNEL_SIGMOID,
    KERNEL_SIGN,
    KERNEL_SIN,
    KERNEL_SOFTPLUS,
    KERNEL_SOFTSIGN,
    KERNEL_SQRT,
    KERNEL_SWISH,
    KERNEL_TANH,
    KERNEL_THRESHOLDED_RELU,
    N_UNARY_KERNELS
} UnaryKernel;

typedef struct {
    TenonSpan at[N_UNARY_KERNELS]; /* their state is a UnaryParams */
} UnaryKernels;

ISA_DECLARE(UnaryKernels, unary_kernels)

/* y[i] = f(a[i * a_step], b[i * b_step]) for @n > 0 elements, where a step is 0 or 1. Returns how
 * many it wrote: it stops at an integer division by zero. */
typedef size_t (*BinaryLoop)(size_t n, const void *a, size_t a_step, const void *b, size_t b_step,
                             void *y);

/* AND, OR and XOR take bools; the others take float32. */
typedef enum {
    NO_BINARY_KERNEL,
    KERNEL_ADD,
    KERNEL_SUB,
    KERNEL_MUL,
    KERNEL_DIV,
    KERNEL_POW,
    KERNEL_MAX,
    KERNEL_MIN,
    KERNEL_PRELU,
    KERNEL_EQUAL,
    KERNEL_LESS,
    KERNEL_LESS_OR_EQUAL,
    KERNEL_GREATER,
    KERNEL_GREATER_OR_EQUAL,
    KERNEL_AND,
    KERNEL_OR,
    KERNEL_XOR,
    N_BINARY_KERNELS
} BinaryKernel;

typedef struct {
    BinaryLoop at[N_BINARY_KERNELS];
    /* y[i] = condition[i] ? a[i * a_step] : b[i * b_step], for @n > 0. */
    void (*where)(size_t n, const uint8_t *condition, const float *a, size_t a_step, const float *b,
                  size_t b_step, float *y);
    /* y[i] = max(low, a[i] * b[i] + c[i]) for @n > 0 and three @operands, each with its step.
     * A NaN stays. */
    void (*mul_add)(size_t n, const float *const *operands, const size_t *steps, float low,
                    float *y);
} BinaryKernels;

ISA_DECLARE(BinaryKernels, binary_kernels)

/* Does what convert_elements() does, for one pair of types. */
typedef void (*CastKernel)(size_t n, const void *x, void *y);

typedef struct {
    CastKernel to_f32[N_DTYPES], from_f32[N_DTYPES]; /* NULL for most */
} CastKernels;

ISA_DECLARE(CastKernels, cast_kernels)
