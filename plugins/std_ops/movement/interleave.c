/* The private Interleave, which deals the channels of its inputs out in turns: with n inputs,
 * channel c of input i becomes channel c * n + i. Channels are last. */
#include "common/shape.h"
#include "common/strided.h"
#include "common/util.h"
#include "std_ops/families.h"
#include "std_ops/movement/transpose_kernels.h"

static TenonStatus interleave_infer(TenonCall *call)
{
    const TenonTensor *first = call->inputs[0];
    int64_t dims[TENON_MAX_RANK];
    int last;

    TENON_TRY(axis_resolve(call, -1, first->rank, &last));
    for (size_t i = 1; i < call->n_inputs; i++)
        TENON_TRY(require_shape(call, i, "each part", first->rank, first->dims));
    memcpy(dims, first->dims, (size_t)first->rank * sizeof *dims);
    TENON_TRY(dim_multiply(call, dims[last], (int64_t)call->n_inputs, &dims[last]));
    return tenon_set_shape(call, 0, first->rank, dims);
}

/* The items are pixels. */
static TenonStatus interleave_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const TransposeKernels *kernels = transpose_kernels(call->isa);
    size_t n_parts = call->n_inputs, n_channels = last_dim(call->inputs[0]);
    size_t size = tenon_dtype_size(call->outputs[0]->dtype);
    bool zips = size == sizeof(float) && is_zipped(n_parts);
    const float *rows[MAX_ZIPPED];

    (void)worker;
    for (size_t pixel = begin; pixel < end; pixel++) {
        char *y =
            (char *)call->outputs[0]->data + pixel * tenon_tensor_pitch(call->outputs[0]) * size;

        for (size_t i = 0; i < n_parts; i++) {
            const TenonTensor *x = call->inputs[i];
            const void *row = (const char *)x->data + pixel * tenon_tensor_pitch(x) * size;
            StridedAxis spread = {n_channels, (ptrdiff_t)size, (ptrdiff_t)(n_parts * size)};

            if (zips)
                rows[i] = row;
            else
                strided_copy_row(spread, size, row, y + i * size);
        }
        if (zips)
            kernels->zip_32(n_parts, n_channels, rows, (void *)y);
    }
    return TENON_OK;
}

static TenonStatus interleave_run(TenonCall *call)
{
    const TenonTensor *y = call->outputs[0];

    return tenon_parallel_for(call, y->n_elements / last_dim(y), grain_for(last_dim(y)),
                              interleave_task, call);
}

static const TenonOp interleave = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "Interleave",
    .signature = "parts...: T pitched -> y: T pitched",
    .dtypes = TENON_DTYPES(TENON_F32, TENON_I8, TENON_U8),
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = interleave_infer,
    .run = interleave_run,
};

const TenonOp *const interleave_ops[] = {&interleave, NULL};
