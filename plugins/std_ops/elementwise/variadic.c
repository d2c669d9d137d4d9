/* Max, Min, Sum and Mean, which take any number of tensors and run as chains of pairs. */
#include <math.h>

#include "common/lower.h"
#include "std_ops/elementwise/binary.h"
#include "std_ops/elementwise/elementwise.h"

#define DEFINE_EXTREMES(tag, T, dtype)                                                             \
    DEFINE_LOOP(max_##tag, T, T, MAX(a, b))                                                        \
    DEFINE_LOOP(min_##tag, T, T, MIN(a, b))
FOR_EACH_INTEGER_TYPE(DEFINE_EXTREMES)
DEFINE_LOOP(max_f64, double, double, isnan(a) ? a : MAX(a, b))
DEFINE_LOOP(min_f64, double, double, isnan(a) ? a : MIN(a, b))

static const BinaryFunction max = {KERNEL_MAX, {INTEGER_LOOPS(max), [TENON_F64] = max_f64}};
static const BinaryFunction min = {KERNEL_MIN, {INTEGER_LOOPS(min), [TENON_F64] = min_f64}};

static TenonOperand *chain(const TenonNode *node, TenonGraph *patch, const char *opcode)
{
    TenonOperand *result = node->inputs[0];

    for (size_t i = 1; i < node->n_inputs; i++)
        result = APPLY(patch, opcode, result, node->inputs[i]);
    return result;
}

static TenonStatus extreme_expand(TenonCall *call, TenonGraph *patch)
{
    if (call->n_inputs == 2)
        return lower_widen(call, patch);
    return lower_to(call, patch, chain(call->node, patch, call->op->name));
}

static TenonStatus sum_expand(TenonCall *call, TenonGraph *patch)
{
    if (lower_widen(call, patch) == TENON_DECLINED)
        lower_output(call, patch, 0, chain(call->node, patch, "Add"));
    return TENON_OK;
}

static TenonStatus mean_expand(TenonCall *call, TenonGraph *patch)
{
    if (lower_widen(call, patch) == TENON_DECLINED) {
        TenonOperand *count = lower_scalar(patch, call->inputs[0]->dtype, (double)call->n_inputs);

        lower_output(call, patch, 0, APPLY(patch, "Div", chain(call->node, patch, "Add"), count));
    }
    return TENON_OK;
}

#define SIGNATURE "first: T in_place, others?...: T -> y: T"

#define EXTREME_OP(opcode, function)                                                               \
    BINARY_OP(opcode, 1, TENON_NUMBERS, function, .signature = SIGNATURE,                          \
              .expand = extreme_expand, .span = binary_span)

#define TOTAL_OP(opcode, types, lowering)                                                          \
    (&(const TenonOp){TENON_OP_INIT, .name = (opcode), .signature = SIGNATURE, .dtypes = (types),  \
                      .traits = ELEMENTWISE_TRAITS, .infer = broadcast_infer,                      \
                      .expand = (lowering)})

const TenonOp *const variadic_ops[] = {
    EXTREME_OP("Max", max),
    EXTREME_OP("Min", min),
    TOTAL_OP("Sum", TENON_NUMBERS, sum_expand),
    TOTAL_OP("Mean", TENON_FLOATS, mean_expand),
    NULL,
};
