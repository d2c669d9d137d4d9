/* Operators that read where indices say: Gather, GatherElements and GatherND. */
#include "std_ops/families.h"
#include "std_ops/movement/indices.h"
#include "std_ops/movement/shape_lists.h"

static TenonStatus gather_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const IndexMap *map = call->plan;
    size_t block_size = map->block_length * element_size_of(call->inputs[0]);
    const char *src = call->inputs[0]->data;
    char *dst = call->outputs[0]->data;

    (void)worker;
    for (; begin < end; begin += INDEX_BATCH) {
        size_t n = MIN(INDEX_BATCH, end - begin), offsets[INDEX_BATCH];

        TENON_TRY(map->resolve(call, map, begin, n, offsets));
        for (size_t i = 0; i < n; i++)
            element_copy(dst + (begin + i) * block_size, src + offsets[i] * block_size, block_size);
    }
    return TENON_OK;
}

static TenonStatus gather_run(TenonCall *call)
{
    const IndexMap *map = call->plan;

    return tenon_parallel_for(call, map->n_blocks, grain_for(map->block_length), gather_task, call);
}

static TenonStatus gather_infer(TenonCall *call)
{
    const Indexing *indexing = call->op->data;
    IntList dims;

    TENON_TRY(indexing->infer(call, &dims));
    return dims.n < 0 ? TENON_OK : tenon_set_shape(call, 0, dims.n, dims.at);
}

static TenonStatus gather_expand(TenonCall *call, TenonGraph *patch)
{
    return call->inputs[0]->dtype == TENON_I64 ? expand_known_dims(call, patch)
                                               : lower_unpack(call, patch);
}

#define GATHER_OP(indexing, ...)                                                                   \
    {                                                                                              \
        TENON_OP_INIT, .signature = "data: T, indices: int32|int64 -> output: T",                  \
                       .traits = TENON_PURE | TENON_PARTIAL_DIMS, .data = &(indexing),             \
                       .infer = gather_infer, .prepare = indexing_prepare, .run = gather_run,      \
                       .expand = gather_expand, __VA_ARGS__                                        \
    }

static const TenonOp gather =
    GATHER_OP(indexing_of_slices, .name = "Gather", .attributes = "axis: int = 0");

static const TenonOp gather_elements = GATHER_OP(indexing_of_elements, .name = "GatherElements",
                                                 .since = 11, .attributes = "axis: int = 0");

static const TenonOp gather_nd = GATHER_OP(indexing_by_tuples, .name = "GatherND", .since = 11,
                                           .attributes = "batch_dims: int = 0");

static const TenonOp gather_expanded = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "GatherElementsExpanded",
    .signature = "data: T, indices: int32|int64, shape: int32|int64 value -> output: T",
    .attributes = "axis: int = 0",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .data = &indexing_of_expanded,
    .infer = gather_infer,
    .prepare = indexing_prepare,
    .run = gather_run,
    .expand = lower_unpack,
};

const TenonOp *const gather_ops[] = {&gather, &gather_elements, &gather_expanded, &gather_nd, NULL};
