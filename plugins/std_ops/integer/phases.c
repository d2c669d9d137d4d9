/* The private SpreadPhases, which integer.h describes. */
#include "common/dtypes.h"
#include "common/shape.h"
#include "common/util.h"
#include "std_ops/integer/integer.h"
#include "std_ops/integer/kernels.h"

static TenonStatus spread_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    const TenonAttr *strides = tenon_attr(call, "strides"), *crops = tenon_attr(call, "crops");
    int64_t n_groups = tenon_attr(call, "group")->i, n_phases = 1, dims[TENON_MAX_RANK];
    size_t n_axes = strides->n_values;

    if (n_axes == 0 || crops->n_values != 2 * n_axes || (size_t)x->rank != n_axes + 2)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "%zu strides and %zu crops do not fit %s",
                          n_axes, crops->n_values, tenon_describe(call, x));
    memcpy(dims, x->dims, (size_t)x->rank * sizeof *dims);
    for (size_t i = 0; i < n_axes; i++) {
        int64_t stride = strides->ints[i], begin = crops->ints[i], end = crops->ints[n_axes + i];
        int64_t *dim = &dims[1 + i];

        if (stride < 1 || begin < 0 || end < 0)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "axis %zu has a stride below 1 or a negative crop", i);
        TENON_TRY(dim_multiply(call, n_phases, stride, &n_phases));
        TENON_TRY(dim_multiply(call, *dim, stride, dim));
        if (*dim >= 0 && *dim - begin < end)
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "crops of %" PRId64 " and %" PRId64 " exceed an output of %" PRId64,
                              begin, end, *dim);
        *dim -= *dim >= 0 ? begin + end : 0;
    }

    int64_t *n_channels = &dims[n_axes + 1];

    if (n_groups < 1 ||
        (*n_channels >= 0 && (*n_channels % n_phases || *n_channels / n_phases % n_groups)))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "%s cannot have %" PRId64 " groups of %" PRId64 " phases",
                          tenon_describe(call, x), n_groups, n_phases);
    *n_channels /= *n_channels >= 0 ? n_phases : 1;
    return tenon_set_shape(call, 0, x->rank, dims);
}

/* An item is a line of the output, along its last spatial axis. */
static TenonStatus spread_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];
    const ProductKernels *kernels = integer_kernels(call->isa).product;
    const int64_t *strides = tenon_attr(call, "strides")->ints;
    const int64_t *crops = tenon_attr(call, "crops")->ints;
    int last = x->rank - 2;
    size_t size = tenon_dtype_size(x->dtype), n_groups = (size_t)tenon_attr(call, "group")->i;
    size_t x_bytes = (size_t)x->dims[last + 1] * size, y_bytes = tenon_tensor_pitch(y) * size;
    size_t group_bytes = (size_t)y->dims[last + 1] / n_groups * size;
    size_t width = (size_t)y->dims[last], stride = (size_t)strides[last - 1];

    (void)worker;
    for (size_t line = begin; line < end; line++) {
        size_t rest = line, pixel = 0, n_pixels = (size_t)x->dims[last];
        size_t phase = 0, n_phases = stride;

        for (int axis = last - 1; axis > 0; axis--) {
            size_t at = rest % (size_t)y->dims[axis] + (size_t)crops[axis - 1];

            pixel += at / (size_t)strides[axis - 1] * n_pixels;
            phase += at % (size_t)strides[axis - 1] * n_phases;
            n_pixels *= (size_t)x->dims[axis];
            n_phases *= (size_t)strides[axis - 1];
            rest /= (size_t)y->dims[axis];
        }
        for (size_t first = 0; first < MIN(stride, width); first++) {
            size_t at = first + (size_t)crops[last - 1];
            RowCopy copy = {
                .n_lines = n_groups,
                .n_rows = divide_up(width - first, stride),
                .n_bytes = group_bytes,
                .from = (const uint8_t *)x->data +
                        (rest * n_pixels + pixel + at / stride) * x_bytes +
                        (phase + at % stride) * group_bytes,
                .from_pitch = x_bytes,
                .from_line_pitch = n_phases * group_bytes,
                .to = (uint8_t *)y->data + (line * width + first) * y_bytes,
                .to_pitch = stride * y_bytes,
                .to_line_pitch = group_bytes,
            };

            kernels->copy_rows(&copy, 0);
        }
    }
    return TENON_OK;
}

static TenonStatus spread_run(TenonCall *call)
{
    const TenonTensor *y = call->outputs[0];
    size_t line_length = (size_t)dims_product(y->dims, y->rank - 2, y->rank);

    return tenon_parallel_for(call, y->n_elements / line_length, grain_for(line_length),
                              spread_task, call);
}

static const TenonOp spread_phases = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "SpreadPhases",
    .signature = "x: T -> y: T pitched",
    .attributes = "strides: ints, crops: ints, group: int = 1",
    .dtypes = BYTE_DTYPES | TENON_DTYPES(TENON_F32),
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = spread_infer,
    .run = spread_run,
};

const TenonOp *const integer_phases_ops[] = {&spread_phases, NULL};
