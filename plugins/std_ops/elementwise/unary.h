/* What the operators that are functions of one number share. */
#pragma once

#include "std_ops/elementwise/elementwise.h"
#include "std_ops/elementwise/kernels.h"

typedef double (*UnaryFormula)(double x, double alpha, double beta);

/* Defines a UnaryFormula from an expression in x, alpha and beta. */
#define DEFINE_FORMULA(name, expression)                                                           \
    static double name(double x, double alpha, double beta)                                        \
    {                                                                                              \
        (void)alpha, (void)beta;                                                                   \
        return expression;                                                                         \
    }

/* The `data` of such an operator. */
typedef struct {
    UnaryFormula formula;
    UnaryKernel kernel;       /* serves float32 in place of @formula */
    const char *alpha, *beta; /* the float attributes that give those parameters */
    /* Serves integers in place of @formula, which is exact only up to 2^53. */
    TenonOperand *(*lower_integers)(TenonGraph *patch, TenonOperand *x, TenonDType dtype);
} UnaryFunction;

/* Sets call->state, for unary_run() and unary_span(). */
TENON_MUST_USE TenonStatus unary_bind(TenonCall *call, const UnaryFunction *function,
                                      UnaryParams params);

/* A `create` that binds the operator's `data` to the node's attributes. */
TenonStatus unary_create(TenonCall *call);
TenonStatus unary_run(TenonCall *call);
TenonStatus unary_expand(TenonCall *call, TenonGraph *patch);
void unary_span(const void *state, size_t n, const float *x, float *y);

/* The part of a descriptor that is the same for all. */
#define UNARY_OP_INIT                                                                              \
    TENON_OP_INIT, .traits = ELEMENTWISE_TRAITS | TENON_IN_PLACE, .span = unary_span

/* A whole descriptor, for a list of operators. The last arguments fill in a UnaryFunction. */
#define UNARY_OP(opcode, first_opset, types, attrs, ...)                                           \
    (&(const TenonOp){UNARY_OP_INIT, .name = (opcode), .since = (first_opset), .dtypes = (types),  \
                      .attributes = (attrs), .data = &(const UnaryFunction){__VA_ARGS__},          \
                      .infer = tenon_infer_like_input, .create = unary_create, .run = unary_run,   \
                      .expand = unary_expand})
