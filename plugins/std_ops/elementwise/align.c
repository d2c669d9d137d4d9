/* The private operator behind lower_align(), which waits for ranks that `expand` may not know. */
#include "std_ops/elementwise/align.h"

#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/elementwise/elementwise.h"
#include "std_ops/families.h"

static TenonStatus align_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0], *like = call->inputs[1];
    int64_t dims[TENON_MAX_RANK];
    int axis = 0;

    if (!tenon_shape_is_known(x))
        return TENON_OK;
    if (x->n_elements == 1)
        return tenon_set_shape(call, 0, 0, NULL);
    if (x->rank != like->rank)
        TENON_TRY(axis_resolve(call, tenon_attr(call, "axis")->i, like->rank, &axis));

    int rank = like->rank - axis;
    bool fits = x->rank <= rank;

    for (int i = 0; fits && i < rank; i++) {
        dims[i] = i < x->rank ? x->dims[i] : 1;
        fits = dims[i] == 1 || dims_agree(dims[i], like->dims[axis + i]);
    }
    if (!fits)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "%s does not broadcast at axis %d of %s",
                          dims_describe(call, (size_t)x->rank, x->dims), axis,
                          dims_describe(call, (size_t)like->rank, like->dims));
    return tenon_set_shape(call, 0, rank, dims);
}

static const TenonOp align = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "Align",
    .signature = "x: T, like: tensor shape -> y: T",
    .attributes = "axis: int",
    .traits = TENON_PURE | TENON_VIEW | TENON_PARTIAL_DIMS,
    .infer = align_infer,
};

const TenonOp *const align_ops[] = {&align, NULL};

TenonOperand *lower_align(TenonGraph *patch, TenonOperand *x, TenonOperand *like, int64_t axis)
{
    if (x->type->rank == 0)
        return x;

    TenonOperand *y = APPLY(patch, PRIVATE_DOMAIN "::Align", x, like);

    tenon_node_set_int(y->producer, "axis", axis);
    return y;
}
