/* Gather from a block-quantised tensor, which decodes only the slices that it picks. */
#include "common/shape.h"
#include "common/util.h"
#include "std_ops/compressed/blocks.h"
#include "std_ops/compressed/compressed.h"

enum { CODES, INDICES };

typedef struct {
    const TenonCall *call;
    Blocks blocks;
    int axis;
    size_t slice_length;
} Gather;

static TenonStatus gather_read(const TenonCall *call, Gather *out)
{
    out->call = call;
    TENON_TRY(blocks_read(call, CODES, BLOCK_GATHER_SCALE, &out->blocks));
    TENON_TRY(axis_resolve(call, tenon_attr(call, "gather_axis")->i, out->blocks.rank, &out->axis));
    out->slice_length = (size_t)dims_product(out->blocks.dims, out->axis + 1, out->blocks.rank);
    return TENON_OK;
}

static TenonStatus gather_infer(TenonCall *call)
{
    const TenonTensor *indices = call->inputs[INDICES];
    IntList dims = {0};
    Gather gather;
    TenonStatus status = gather_read(call, &gather);

    if (status != TENON_OK)
        return status == TENON_DECLINED ? TENON_OK : status;
    for (int axis = 0; axis < gather.blocks.rank; axis++) {
        if (axis != gather.axis)
            dims.at[dims.n++] = gather.blocks.dims[axis];
        for (int i = 0; axis == gather.axis && i < indices->rank; i++)
            dims.at[dims.n++] = indices->dims[i];
    }
    return tenon_set_shape(call, 0, dims.n, dims.at);
}

static TenonStatus gather_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Gather *gather = context;
    const TenonTensor *indices = gather->call->inputs[INDICES];
    int64_t dim = gather->blocks.dims[gather->axis];
    float *y = gather->call->outputs[0]->data;

    (void)worker;
    for (size_t i = begin; i < end; i++) {
        int64_t index = tensor_int_at(indices, i % indices->n_elements);

        if (index < -dim || index >= dim)
            return tenon_fail(
                gather->call, TENON_INVALID_DATA,
                "index %" PRId64 " is out of range for axis %d of %s", index, gather->axis,
                dims_describe(gather->call, (size_t)gather->blocks.rank, gather->blocks.dims));

        size_t slice =
            i / indices->n_elements * (size_t)dim + (size_t)(index < 0 ? index + dim : index);

        blocks_decode(&gather->blocks, slice * gather->slice_length, gather->slice_length,
                      y + i * gather->slice_length);
    }
    return TENON_OK;
}

static TenonStatus gather_run(TenonCall *call)
{
    Gather gather;

    TENON_TRY(gather_read(call, &gather));
    TENON_TRY(blocks_check_groups(call, &gather.blocks));
    return tenon_parallel_for(call, call->outputs[0]->n_elements / gather.slice_length,
                              grain_for(gather.slice_length), gather_task, &gather);
}

const TenonOp block_gather = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "BlockGather",
    .signature = "codes: T, indices: int32|int64, " BLOCKS_FACTORS " -> y: float32",
    .attributes = BLOCKS_ATTRIBUTES ", gather_axis: int = 0",
    .dtypes = BLOCKS_CODE_DTYPES,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = gather_infer,
    .run = gather_run,
};
