/* A whole block-quantised tensor as floats: ggml::Dequantize, and the private form for any. */
#include "common/util.h"
#include "std_ops/compressed/blocks.h"
#include "std_ops/compressed/compressed.h"

static TenonStatus dequantize_infer(TenonCall *call)
{
    Blocks blocks;

    TENON_TRY(blocks_read(call, 0, DEQUANTIZE_BLOCKS_SCALE, &blocks));
    return tenon_set_shape(call, 0, blocks.rank, blocks.dims);
}

typedef struct {
    Blocks blocks;
    float *y;
} DecodeJob;

static TenonStatus decode_task(void *context, size_t begin, size_t end, size_t worker)
{
    const DecodeJob *job = context;

    (void)worker;
    blocks_decode(&job->blocks, begin, end - begin, job->y + begin);
    return TENON_OK;
}

static TenonStatus dequantize_run(TenonCall *call)
{
    DecodeJob job = {.y = call->outputs[0]->data};

    TENON_TRY(blocks_read(call, 0, DEQUANTIZE_BLOCKS_SCALE, &job.blocks));
    TENON_TRY(blocks_check_groups(call, &job.blocks));
    return tenon_parallel_for(call, call->outputs[0]->n_elements, grain_for(1), decode_task, &job);
}

const TenonOp dequantize_ggml = {
    TENON_OP_INIT,
    .domain = "ggml",
    .name = "Dequantize",
    .signature = "blocks: uint8 -> y: float32",
    .attributes = "format: q4_0|q8_0",
    .traits = TENON_PURE,
    .infer = dequantize_infer,
    .run = dequantize_run,
    .expand = blocks_hold_ggml,
};

/* Not TENON_PURE, so that it is not folded before the rules have seen it. */
const TenonOp dequantize_blocks = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "DequantizeBlocks",
    .signature = "codes: T, " BLOCKS_FACTORS " -> y: float32",
    .attributes = BLOCKS_ATTRIBUTES,
    .dtypes = BLOCKS_CODE_DTYPES,
    .infer = dequantize_infer,
    .run = dequantize_run,
};
