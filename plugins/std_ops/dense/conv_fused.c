/* The private Conv and ConvTranspose: float32, channels last, with what fused.h lists. */
#include "common/util.h"
#include "std_ops/compressed/sparse.h"
#include "std_ops/dense/conv_method.h"
#include "std_ops/dense/dense.h"

static TenonStatus conv_infer(TenonCall *call)
{
    ConvShape shape;

    TENON_TRY(conv_shape_read(call, &shape));
    return fused_infer(call, shape.rank, shape.dims, shape.n_out_channels);
}

static TenonStatus conv_create(TenonCall *call)
{
    ConvState *state = tenon_alloc(call, 1, sizeof *state);

    if (!state)
        return TENON_OUT_OF_MEMORY;
    call->state = state;
    TENON_TRY(fused_read_epilogue(call, "", &state->epilogue));
    return fused_read_epilogue(call, "expansion_", &state->expansion);
}

static TenonStatus conv_prepare(TenonCall *call)
{
    /* The last takes whatever is left. */
    static ConvMethod *const methods[] = {conv_scattered, conv_expanded, conv_gated, conv_paired,
                                          conv_depthwise, conv_winograd, conv_direct};
    ConvPlan *plan = tenon_alloc(call, 1, sizeof *plan);
    TenonStatus status = TENON_DECLINED;
    Packing packing;

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(conv_shape_read(call, &plan->shape));
    plan->sizes = conv_sizes(&plan->shape);
    call->plan = plan;
    call->n_flops = conv_n_flops(&plan->shape);
    for (size_t i = 0; i < N_ITEMS(methods) && status == TENON_DECLINED; i++)
        status = methods[i](call, plan, &packing);
    TENON_TRY(status);

    size_t k = plan->sizes.n_in_channels;

    if (pointwise_weights(call->node))
        TENON_TRY(sparse_choose(call, plan->sizes.n_images * plan->sizes.n_out_pixels,
                                (GemmMatrix){NULL, k, plan->sizes.n_out_channels, 1, k}, &packing));
    return fused_prepare(call, plan->shape.rank, plan->shape.dims, plan->sizes.n_out_channels,
                         packing, &plan->fused);
}

static TenonStatus conv_run(TenonCall *call)
{
    const ConvPlan *plan = call->plan;

    return fused_run(call, plan->product);
}

#define FUSED_CONV_INPUTS                                                                          \
    "x: T pitched, w: T packed, bias?: T, scale?: T, residual?: T in_place pitched"

#define FUSED_CONV_OP                                                                              \
    TENON_OP_INIT, .domain = PRIVATE_DOMAIN, .dtypes = TENON_DTYPES(TENON_F32),                    \
                   .traits = TENON_PURE | TENON_PARTIAL_DIMS, .infer = conv_infer,                 \
                   .create = conv_create, .prepare = conv_prepare, .run = conv_run

/* `winograd` allows that method, which rounds differently and spreads a NaN over a whole tile. */
static const TenonOp conv = {
    FUSED_CONV_OP,
    .name = "Conv",
    .signature = FUSED_CONV_INPUTS ", expansion_w?: T packed, expansion_bias?: T, "
                                   "expansion_scale?: T, gate?: T -> y: T pitched",
    .attributes = CONV_ATTRIBUTES ", winograd: int = 0, sparse?: int, bf16?: int, " FUSED_ATTRIBUTES
                                  ", expansion_low?: float, "
                                  "expansion_high?: float, expansion_activation?: graph",
    .data = &(const ConvForm){.is_channels_last = true},
};

static const TenonOp conv_transpose = {
    FUSED_CONV_OP,
    .name = "ConvTranspose",
    .signature = FUSED_CONV_INPUTS " -> y: T pitched",
    .attributes = CONV_TRANSPOSE_ATTRIBUTES ", " FUSED_ATTRIBUTES,
    .data = &(const ConvForm){.is_channels_last = true, .is_transposed = true},
};

const TenonOp *const conv_fused_ops[] = {&conv, &conv_transpose, NULL};
