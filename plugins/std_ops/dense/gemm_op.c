/* Gemm, as a MatMul, a Mul and an Add that the rewrites fold into one node again. */
#include <math.h>

#include "common/dtypes.h"
#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/dense/dense.h"

static TenonStatus gemm_infer(TenonCall *call)
{
    const TenonTensor *a = call->inputs[0], *b = call->inputs[1], *c = tenon_input(call, 2);
    int a_inner = !tenon_attr(call, "transA")->i, b_outer = !tenon_attr(call, "transB")->i;

    TENON_TRY(require_rank(call, 0, "A", 2));
    TENON_TRY(require_rank(call, 1, "B", 2));
    if (!dims_agree(a->dims[a_inner], b->dims[!b_outer]))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "cannot multiply %s by %s: %" PRId64 " columns meet %" PRId64 " rows",
                          tenon_describe(call, a), tenon_describe(call, b), a->dims[a_inner],
                          b->dims[!b_outer]);

    int64_t dims[] = {a->dims[!a_inner], b->dims[b_outer]};

    for (int back = 1; c && back <= c->rank; back++) {
        int64_t dim = c->dims[c->rank - back];

        if (back > 2 || (dim != 1 && !dims_agree(dim, dims[2 - back])))
            return tenon_fail(call, TENON_SHAPE_MISMATCH, "C is %s and does not broadcast to %s",
                              tenon_describe(call, c), dims_describe(call, 2, dims));
    }
    return tenon_set_shape(call, 0, 2, dims);
}

static TenonOperand *gemm_product(const TenonCall *call, TenonGraph *patch)
{
    static const int64_t perms[2][2] = {{0, 1}, {1, 0}};
    const int64_t *b_perm = perms[tenon_attr(call, "transB")->i != 0];
    TenonOperand *a = call->node->inputs[0], *b = call->node->inputs[1];

    /* A Transpose that moves nothing still checks a rank that is not known yet. */
    if (tenon_attr(call, "transA")->i || a->type->rank < 0)
        a = lower_transpose(patch, a, 2, perms[tenon_attr(call, "transA")->i != 0]);
    if (b->type->dtype != TENON_F32)
        return APPLY(patch, "MatMul", a, lower_transpose(patch, b, 2, b_perm));

    /* Packing transposes the weights anyway, which saves a copy of them. */
    TenonOperand *y = APPLY(patch, FUSED_MATMUL, a, b);

    tenon_node_set_ints(y->producer, "b_perm", 2, b_perm);
    return y;
}

static TenonOperand *times(TenonGraph *patch, TenonOperand *x, TenonDType dtype, float factor)
{
    return factor == 1 ? x : APPLY(patch, "Mul", x, lower_scalar(patch, dtype, factor));
}

static TenonStatus gemm_expand(TenonCall *call, TenonGraph *patch)
{
    TenonDType dtype = call->inputs[0]->dtype;
    TenonOperand *c = tenon_node_input(call->node, 2);
    float alpha = tenon_attr(call, "alpha")->f, beta = tenon_attr(call, "beta")->f;
    bool is_signed = tenon_dtype_in(dtype, TENON_SIGNED);

    if (tenon_dtype_in(dtype, NARROW_FLOATS))
        return lower_widen(call, patch);
    /* Integers stay exact unless a factor is not one of them. */
    if (tenon_dtype_in(dtype, TENON_INTEGERS) &&
        (alpha != truncf(alpha) || beta != truncf(beta) || (!is_signed && MIN(alpha, beta) < 0)))
        return lower_retyped(call, patch, TENON_INTEGERS, TENON_F64);

    TenonOperand *y = times(patch, gemm_product(call, patch), dtype, alpha);

    if (c && beta != 0)
        y = APPLY(patch, "Add", y, times(patch, c, dtype, beta));
    return lower_to(call, patch, y);
}

static const TenonOp gemm = {
    TENON_OP_INIT,
    .name = "Gemm",
    .signature = "a: T, b: T packed, c?: T -> y: T",
    .attributes = "alpha: float = 1, beta: float = 1, transA: int = 0, transB: int = 0, "
                  "broadcast?: int",
    .dtypes = TENON_FLOATS | PLAIN_MATMUL_DTYPES,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = gemm_infer,
    .expand = gemm_expand,
};

const TenonOp *const gemm_ops[] = {&gemm, NULL};
