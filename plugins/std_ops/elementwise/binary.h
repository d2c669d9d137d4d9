/* What the operators that are functions of two broadcast tensors share. */
#pragma once

#include "common/broadcast.h"
#include "std_ops/elementwise/elementwise.h"
#include "std_ops/elementwise/kernels.h"

/* Defines a BinaryLoop from expressions in a and b. It stops at a pair that @divides_by_zero. */
#define DEFINE_CHECKED_LOOP(name, T, Result, divides_by_zero, expression)                          \
    static size_t name(size_t n, const void *as, size_t a_step, const void *bs, size_t b_step,     \
                       void *y)                                                                    \
    {                                                                                              \
        for (size_t i = 0; i < n; i++) {                                                           \
            T a = ((const T *)as)[i * a_step], b = ((const T *)bs)[i * b_step];                    \
                                                                                                   \
            if (divides_by_zero)                                                                   \
                return i;                                                                          \
            ((Result *)y)[i] = (Result)(expression);                                               \
        }                                                                                          \
        return n;                                                                                  \
    }
#define DEFINE_LOOP(name, T, Result, expression)                                                   \
    DEFINE_CHECKED_LOOP(name, T, Result, false, expression)

/* Entries of BinaryFunction's @loops, for those called name_u8, name_i8 and so on. Where a sign
 * makes no difference to the result's bits, the unsigned loops serve both. */
#define SIGNLESS_LOOPS(name) UNSIGNED_LOOPS(name), SIGNED_LOOPS_FROM(name##_u)
#define INTEGER_LOOPS(name) UNSIGNED_LOOPS(name), SIGNED_LOOPS_FROM(name##_i)
#define UNSIGNED_LOOPS(name)                                                                       \
    [TENON_U8] = name##_u8, [TENON_U16] = name##_u16, [TENON_U32] = name##_u32,                    \
    [TENON_U64] = name##_u64
#define SIGNED_LOOPS_FROM(stem)                                                                    \
    [TENON_I8] = stem##8, [TENON_I16] = stem##16, [TENON_I32] = stem##32, [TENON_I64] = stem##64

/* The `data` of such an operator. */
typedef struct {
    BinaryKernel kernel; /* serves the one type that has no loop */
    BinaryLoop loops[N_DTYPES];
} BinaryFunction;

/* Sets call->state, for binary_run() and binary_span(). */
TENON_MUST_USE TenonStatus binary_bind(TenonCall *call, const BinaryFunction *function);

/* A `create` that binds the operator's `data`. */
TenonStatus binary_create(TenonCall *call);

/* Sets call->plan to the Broadcast of all inputs. */
TenonStatus binary_prepare(TenonCall *call);
TenonStatus binary_run(TenonCall *call);
void binary_span(const void *state, size_t n, const float *x, float *y);

#define BINARY_SIGNATURE "a: T in_place, b: T in_place -> y: T"
#define COMPARISON_SIGNATURE "a: T, b: T -> y: bool"

/* The first opset that broadcasts as NumPy does. legacy.c serves those before. */
#define NUMPY_OPSET 7

/* The part of a descriptor that is the same for all. */
#define BINARY_OP_INIT                                                                             \
    TENON_OP_INIT, .traits = ELEMENTWISE_TRAITS, .infer = broadcast_infer,                         \
                   .prepare = binary_prepare, .run = binary_run

/* A whole descriptor, for a list of operators. The last arguments are more of its fields. */
#define BINARY_OP(opcode, first_opset, types, function, ...)                                       \
    (&(const TenonOp){BINARY_OP_INIT, .name = (opcode), .since = (first_opset), .dtypes = (types), \
                      .data = &(function), .create = binary_create, __VA_ARGS__})
