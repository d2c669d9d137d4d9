/* ReduceSum, ReduceMean, ReduceMax and their kin. */
#include "std_ops/reduce/reduce.h"
#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/reduce/engine.h"

/* Unlike other operators' axes, these may repeat. */
static TenonStatus reduce_mask(const TenonCall *call, uint32_t *out_mask)
{
    int rank = tenon_input(call, 0)->rank;
    IntList axes;

    TENON_TRY(int_list_read(call, 1, "axes", &axes));
    *out_mask = axes.n > 0 || tenon_attr(call, "noop_with_empty_axes")->i ? 0 : BIT(rank) - 1;
    for (int i = 0; i < axes.n; i++) {
        int axis;

        TENON_TRY(axis_resolve(call, axes.at[i], rank, &axis));
        *out_mask |= BIT(axis);
    }
    return TENON_OK;
}

TenonStatus reduce_set_shape(TenonCall *call, uint32_t mask)
{
    const TenonTensor *x = tenon_input(call, 0);
    bool keeps_dims = tenon_attr(call, "keepdims")->i;
    int64_t dims[TENON_MAX_RANK];
    int rank = 0;

    for (int axis = 0; axis < x->rank; axis++) {
        if (!(mask & BIT(axis)))
            dims[rank++] = x->dims[axis];
        else if (keeps_dims)
            dims[rank++] = 1;
    }
    return tenon_set_shape(call, 0, rank, dims);
}

static TenonStatus reduce_infer(TenonCall *call)
{
    uint32_t mask;

    TENON_TRY(reduce_mask(call, &mask));
    return reduce_set_shape(call, mask);
}

static TenonStatus reduce_prepare(TenonCall *call)
{
    const Reduction *reduction = call->op->data;
    const TenonTensor *x = tenon_input(call, 0);
    uint32_t mask;

    if (reduction->finish == FINISH_MEAN && dtype_is_integral(x->dtype) && x->n_elements == 0)
        return tenon_fail(call, TENON_INVALID_DATA, "the mean of %s divides an integer by zero",
                          tenon_describe(call, x));
    TENON_TRY(reduce_mask(call, &mask));
    return engine_prepare(call, *reduction, mask);
}

/* For the reductions that take a root or logarithm: integers compute in float64. */
static TenonStatus reduce_expand_to_reals(TenonCall *call, TenonGraph *patch)
{
    TenonDType dtype = tenon_input(call, 0)->dtype;

    if (!dtype_is_integral(dtype))
        return lower_widen(call, patch);

    TenonNode *copy = tenon_graph_copy_node(patch, call->node);

    tenon_node_set_input(copy, 0, lower_cast(patch, copy->inputs[0], TENON_F64));
    return lower_to(call, patch, lower_cast(patch, copy->outputs[0], dtype));
}

#define REDUCE_OP(op_name, op_dtypes, fold, finish, op_expand)                                     \
    (&(const TenonOp){                                                                             \
        TENON_OP_INIT,                                                                             \
        .name = op_name,                                                                           \
        .signature = "data: T, axes?: int32|int64 value -> reduced: T",                            \
        .attributes = "axes?: ints, keepdims: int = 1, noop_with_empty_axes: int = 0",             \
        .dtypes = op_dtypes,                                                                       \
        .traits = TENON_PURE | TENON_PARTIAL_DIMS,                                                 \
        .data = &(const Reduction){fold, finish},                                                  \
        .infer = reduce_infer,                                                                     \
        .prepare = reduce_prepare,                                                                 \
        .run = engine_run,                                                                         \
        .expand = op_expand,                                                                       \
    })

#define ORDERED (TENON_NUMBERS | BOOLS)

const TenonOp *const reduce_ops[] = {
    REDUCE_OP("ReduceSum", TENON_NUMBERS, FOLD_SUM, FINISH_NOTHING, lower_widen),
    REDUCE_OP("ReduceMean", TENON_NUMBERS, FOLD_SUM, FINISH_MEAN, lower_widen),
    REDUCE_OP("ReduceProd", TENON_NUMBERS, FOLD_PRODUCT, FINISH_NOTHING, lower_widen),
    REDUCE_OP("ReduceMax", ORDERED, FOLD_MAX, FINISH_NOTHING, lower_widen),
    REDUCE_OP("ReduceMin", ORDERED, FOLD_MIN, FINISH_NOTHING, lower_widen),
    REDUCE_OP("ReduceSumSquare", TENON_NUMBERS, FOLD_SQUARES, FINISH_NOTHING, lower_widen),
    REDUCE_OP("ReduceL1", TENON_NUMBERS, FOLD_ABS, FINISH_NOTHING, lower_widen),
    REDUCE_OP("ReduceL2", TENON_NUMBERS, FOLD_SQUARES, FINISH_SQRT, reduce_expand_to_reals),
    REDUCE_OP("ReduceLogSum", TENON_NUMBERS, FOLD_SUM, FINISH_LOG, reduce_expand_to_reals),
    REDUCE_OP("ReduceLogSumExp", TENON_NUMBERS, FOLD_EXP, FINISH_NOTHING, reduce_expand_to_reals),
    NULL,
};
