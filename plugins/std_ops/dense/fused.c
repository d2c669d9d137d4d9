/* The weights, bias, residual and activation of the private Conv, ConvTranspose and MatMul. */
#include "std_ops/dense/fused.h"

#include <math.h>

#include "common/shape.h"
#include "common/util.h"

TenonStatus fused_infer(TenonCall *call, int rank, const int64_t *dims, int64_t n_channels)
{
    const TenonTensor *residual = tenon_input(call, FUSED_RESIDUAL);
    int64_t y_dims[TENON_MAX_RANK];
    int y_rank = rank;

    TENON_TRY(require_shape(call, FUSED_BIAS, "the bias", 1, &n_channels));
    TENON_TRY(require_shape(call, FUSED_SCALE, "the scale", 1, &n_channels));
    memcpy(y_dims, dims, (size_t)rank * sizeof *dims);
    if (residual && !dims_broadcast(&y_rank, y_dims, residual->rank, residual->dims))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the product's shape %s does not broadcast with the %s added to it",
                          dims_describe(call, (size_t)rank, dims), tenon_describe(call, residual));
    return tenon_set_shape(call, 0, y_rank, y_dims);
}

TenonStatus fused_create(TenonCall *call)
{
    const TenonAttr *low = tenon_attr(call, "low"), *high = tenon_attr(call, "high");
    const TenonGraph *activation = tenon_attr(call, "activation")->graph;
    Epilogue *epilogue = tenon_alloc(call, 1, sizeof *epilogue);

    if (!epilogue)
        return TENON_OUT_OF_MEMORY;
    if (tenon_input(call, FUSED_SCALE) && !tenon_input_is_constant(call, FUSED_SCALE))
        return tenon_fail(call, TENON_INVALID_GRAPH, "the scale (input %d) must be a constant",
                          FUSED_SCALE);
    call->state = epilogue;
    epilogue->is_clamped = low->kind || high->kind;
    epilogue->low = low->kind ? low->f : -INFINITY;
    epilogue->high = high->kind ? high->f : INFINITY;
    if (!activation)
        return TENON_OK;
    return tenon_subgraph_span(call, activation, &epilogue->span, &epilogue->span_state);
}

TenonStatus fused_prepare(TenonCall *call, int rank, const int64_t *dims, size_t n_channels,
                          Packing packing, FusedPlan *out_plan)
{
    const TenonTensor *residual = tenon_input(call, FUSED_RESIDUAL), *y = call->outputs[0];
    size_t n_products = (size_t)dims_product(dims, 0, rank);

    *out_plan = (FusedPlan){.n_channels = n_channels, .packing = packing};
    if (residual && (residual->n_elements != y->n_elements || n_products != y->n_elements)) {
        TenonTensor product = {TENON_VALUE_INIT, .rank = rank, .dims = dims};

        out_plan->broadcasts = true;
        broadcast_plan(y, LIST(const TenonTensor *, &product, residual), &out_plan->walk);
        TENON_TRY(
            tenon_reserve_scratch(call, n_products, sizeof(float), &out_plan->product_offset));
    }
    if (!tenon_input_is_constant(call, FUSED_W) || packing.length == 0)
        return tenon_reserve_scratch(call, packing.length, sizeof(float), &out_plan->pack_offset);
    return tenon_pack(call, packing.key, size_times(packing.length, sizeof(float)), packing.fill,
                      packing.context, &out_plan->pack);
}

static TenonStatus add_residual(const void *context, const BroadcastRun *run)
{
    const TenonCall *call = context;
    const Epilogue *epilogue = call->state;
    const FusedPlan *plan = call->plan;
    const float *product = (const float *)tenon_scratch(call, plan->product_offset) + run->at[0];
    const float *residual = fused_input(call, FUSED_RESIDUAL) + run->at[1];
    float *y = (float *)call->outputs[0]->data + run->output;

    for (size_t i = 0; i < run->n; i++) {
        float sum = product[i * run->step[0]] + residual[i * run->step[1]];

        y[i] = MIN(epilogue->high, MAX(epilogue->low, sum));
    }
    if (epilogue->span)
        epilogue->span(epilogue->span_state, run->n, y, y);
    return TENON_OK;
}

TenonStatus fused_run(TenonCall *call, FusedProduct product)
{
    const FusedPlan *plan = call->plan;
    Operands operands = {.call = call, .x = fused_input(call, FUSED_X), .w = plan->pack};

    if (!plan->pack) {
        float *packed = tenon_scratch(call, plan->pack_offset);

        if (plan->packing.length > 0)
            TENON_TRY(plan->packing.fill(call, plan->packing.context, packed));
        operands.w = packed;
    }
    if (plan->broadcasts) {
        operands.y = tenon_scratch(call, plan->product_offset);
    } else {
        operands.y = call->outputs[0]->data;
        operands.epilogue = *(const Epilogue *)call->state;
        operands.epilogue.addend = fused_input(call, FUSED_RESIDUAL);
        operands.epilogue.addend_stride = plan->n_channels;
    }
    operands.epilogue.bias = fused_input(call, FUSED_BIAS);
    TENON_TRY(product(&operands));
    return plan->broadcasts ? broadcast_walk(call, &plan->walk, add_residual, call) : TENON_OK;
}
