/* MaxUnpool. Its indices are flat positions in the output, as MaxPool's are in its input. */
#include "common/shape.h"
#include "common/window.h"

enum { X, INDICES, OUTPUT_SHAPE };

static TenonStatus infer_stated_shape(TenonCall *call)
{
    const TenonTensor *x = call->inputs[X];
    IntList shape;

    TENON_TRY(int_list_read(call, OUTPUT_SHAPE, NULL, &shape));

    bool fits = shape.n == x->rank && dims_agree(shape.at[0], x->dims[0]) &&
                dims_agree(shape.at[1], x->dims[1]);

    if (!fits)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "output_shape is %s, but needs the rank, batch and channels of %s",
                          dims_describe(call, (size_t)shape.n, shape.at), tenon_describe(call, x));
    for (int i = 0; i < shape.n; i++)
        if (shape.at[i] < 0)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "output_shape[%d] is %" PRId64 ", but must not be negative", i,
                              shape.at[i]);
    return tenon_set_shape(call, 0, shape.n, shape.at);
}

static TenonStatus unpool_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[X];
    int64_t dims[TENON_MAX_RANK];
    Window window;

    TENON_TRY(window_read_attrs(call, x->rank - 2, x->dims + 2, NULL, &window));
    TENON_TRY(require_shape(call, INDICES, "I", (size_t)x->rank, x->dims));
    if (tenon_input(call, OUTPUT_SHAPE))
        return infer_stated_shape(call);

    memcpy(dims, x->dims, (size_t)x->rank * sizeof *dims);
    for (int i = 0; i < window.n_axes; i++) {
        const WindowAxis *axis = &window.axis[i];
        int64_t *dim = &dims[i + 2];

        if (axis->n_in <= 0) {
            *dim = axis->n_in < 0 ? TENON_UNKNOWN : 0;
            continue;
        }
        if (__builtin_mul_overflow(axis->n_in - 1, axis->stride, dim) ||
            __builtin_add_overflow(*dim, axis->kernel - axis->pad_begin - axis->pad_end, dim) ||
            *dim < 0)
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "spatial axis %d cannot unpool %" PRId64 " by stride %" PRId64
                              " with pads %" PRId64 " and %" PRId64,
                              i, axis->n_in, axis->stride, axis->pad_begin, axis->pad_end);
    }
    return tenon_set_shape(call, 0, x->rank, dims);
}

static TenonStatus unpool_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[X], *y = call->outputs[0];
    const int64_t *indices = call->inputs[INDICES]->data;
    size_t size = tenon_dtype_size(x->dtype);

    memset(y->data, 0, tenon_tensor_n_bytes(y));
    for (size_t i = 0; i < x->n_elements; i++) {
        if (indices[i] < 0 || (size_t)indices[i] >= y->n_elements)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "index %" PRId64 " is out of range for the output, %s", indices[i],
                              tenon_describe(call, y));
        memcpy((char *)y->data + (size_t)indices[i] * size, (const char *)x->data + i * size, size);
    }
    return TENON_OK;
}

static const TenonOp max_unpool = {
    TENON_OP_INIT,
    .name = "MaxUnpool",
    .since = 9,
    .signature = "X: T, I: int64, output_shape?: int64 value -> output: T",
    .attributes = "kernel_shape: ints, strides?: ints, pads?: ints",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = unpool_infer,
    .run = unpool_run,
};

const TenonOp *const unpool_ops[] = {&max_unpool, NULL};
