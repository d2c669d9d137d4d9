/* The geometry of a MatMul, whose operands may be read transposed. */
#include "std_ops/dense/matrices.h"

#include "common/perm.h"
#include "common/shape.h"
#include "common/util.h"
#include "std_ops/dense/fused.h"

/* A vector is one row as input 0, and one column as input 1. */
static TenonStatus matrices_read(const TenonCall *call, size_t input, Matrices *out)
{
    const TenonTensor *x = call->inputs[input];
    const TenonAttr *perm = tenon_attr(call, input == FUSED_X ? "a_perm" : "b_perm");

    *out = (Matrices){.n_rows = 1, .n_columns = 1, .row_stride = 1, .column_stride = 1};
    if (x->rank == 0)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "input %zu is %s, but needs an axis", input,
                          tenon_describe(call, x));
    if (perm->kind && !attr_is_perm(perm, x->rank))
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "input %zu is %s, but is transposed by %s",
                          input, tenon_describe(call, x),
                          dims_describe(call, perm->n_values, perm->ints));
    if (x->rank == 1) {
        *(input == FUSED_X ? &out->n_columns : &out->n_rows) = x->dims[0];
        return TENON_OK;
    }
    for (int axis = 0; axis < x->rank; axis++) {
        int from = perm->kind ? (int)perm->ints[axis] : axis;

        out->dims[axis] = x->dims[from];
        out->strides[axis] = (size_t)dims_product(x->dims, from + 1, x->rank);
    }
    out->n_batch_axes = x->rank - 2;
    out->n_rows = out->dims[x->rank - 2];
    out->n_columns = out->dims[x->rank - 1];
    out->row_stride = out->strides[x->rank - 2];
    out->column_stride = out->strides[x->rank - 1];
    return TENON_OK;
}

TenonStatus product_read(const TenonCall *call, Product *out)
{
    const TenonAttr *a_perm = tenon_attr(call, "a_perm");
    const TenonTensor *a = call->inputs[0], *b = call->inputs[1];

    TENON_TRY(matrices_read(call, FUSED_X, &out->a));
    TENON_TRY(matrices_read(call, FUSED_W, &out->b));
    if (a_perm->kind && a_perm->ints[a->rank - 1] != a->rank - 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "a_perm %s moves the last axis",
                          dims_describe(call, a_perm->n_values, a_perm->ints));
    if (!dims_agree(out->a.n_columns, out->b.n_rows))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "cannot multiply %s by %s: %" PRId64 " columns meet %" PRId64 " rows",
                          tenon_describe(call, a), tenon_describe(call, b), out->a.n_columns,
                          out->b.n_rows);
    out->rank = 0;
    if (!dims_broadcast(&out->rank, out->dims, out->a.n_batch_axes, out->a.dims) ||
        !dims_broadcast(&out->rank, out->dims, out->b.n_batch_axes, out->b.dims))
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "the batches of %s and %s do not broadcast",
                          tenon_describe(call, a), tenon_describe(call, b));
    out->n_batch_axes = out->rank;
    if (a->rank > 1)
        out->dims[out->rank++] = out->a.n_rows;
    if (b->rank > 1)
        out->dims[out->rank++] = out->b.n_columns;
    return TENON_OK;
}

size_t matrices_count(const Matrices *x)
{
    return (size_t)dims_product(x->dims, 0, x->n_batch_axes);
}

size_t matrices_offset(const Matrices *x, size_t index)
{
    size_t offset = 0;

    for (int axis = x->n_batch_axes - 1; axis >= 0; axis--) {
        offset += index % (size_t)x->dims[axis] * x->strides[axis];
        index /= (size_t)x->dims[axis];
    }
    return offset;
}

size_t matrices_source(const Matrices *x, const Product *product, size_t index)
{
    size_t source = 0, step = 1;

    for (int back = 1; back <= x->n_batch_axes; back++) {
        size_t dim = (size_t)x->dims[x->n_batch_axes - back];
        size_t full_dim = (size_t)product->dims[product->n_batch_axes - back];

        source += dim > 1 ? index % full_dim * step : 0;
        index /= full_dim;
        step *= dim;
    }
    return source;
}
