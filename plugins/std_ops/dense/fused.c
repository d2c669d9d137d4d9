/* The weights, bias, residual and activation of the private Conv, ConvTranspose and MatMul. */
#include "std_ops/dense/fused.h"

#include <math.h>
#include <stdio.h>

#include "common/shape.h"
#include "common/util.h"
#include "std_ops/compressed/sparse.h"
#include "std_ops/dense/bf16.h"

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

static const TenonAttr *prefixed_attr(const TenonCall *call, const char *prefix, const char *name)
{
    char full_name[32];

    snprintf(full_name, sizeof full_name, "%s%s", prefix, name);
    return tenon_attr(call, full_name);
}

TenonStatus fused_read_epilogue(TenonCall *call, const char *prefix, Epilogue *out_epilogue)
{
    const TenonAttr *low = prefixed_attr(call, prefix, "low");
    const TenonAttr *high = prefixed_attr(call, prefix, "high");
    const TenonGraph *activation = prefixed_attr(call, prefix, "activation")->graph;

    /* What follows the bias may go into the pack, with w. */
    for (size_t i = FUSED_SCALE; i < MIN(call->n_inputs, CONV_GATE); i++)
        if (i != FUSED_RESIDUAL && call->inputs[i] && !tenon_input_is_constant(call, i))
            return tenon_fail(call, TENON_INVALID_GRAPH, "input %zu must be a constant", i);
    *out_epilogue = (Epilogue){.is_clamped = low->kind || high->kind,
                               .low = low->kind ? low->f : -INFINITY,
                               .high = high->kind ? high->f : INFINITY};
    if (!activation)
        return TENON_OK;
    return tenon_subgraph_span(call, activation, &out_epilogue->span, &out_epilogue->span_state);
}

TenonStatus fused_create(TenonCall *call)
{
    Epilogue *epilogue = tenon_alloc(call, 1, sizeof *epilogue);

    call->state = epilogue;
    return epilogue ? fused_read_epilogue(call, "", epilogue) : TENON_OUT_OF_MEMORY;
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
    TENON_TRY(bf16_prepare(call, out_plan));
    if (!tenon_input_is_constant(call, FUSED_W) || packing.length == 0)
        return tenon_reserve_scratch(call, packing.length, sizeof(float), &out_plan->pack_offset);
    return tenon_pack_checked(call, packing.key, size_times(packing.length, sizeof(float)),
                              packing.fill, packing.check, packing.context, &out_plan->pack);
}

/* Element @index of @tensor, counted as if it were dense. */
static float *element_at(const TenonTensor *tensor, size_t index)
{
    size_t width = tensor->pitch ? (size_t)tensor->dims[tensor->rank - 1] : 0;

    return (float *)tensor->data + (width ? index / width * tensor->pitch + index % width : index);
}

static TenonStatus add_residual(const void *context, const BroadcastRun *run)
{
    const TenonCall *call = context;
    const Epilogue *epilogue = call->state;
    const FusedPlan *plan = call->plan;
    const TenonTensor *residual = call->inputs[FUSED_RESIDUAL], *y = call->outputs[0];
    const float *product = (const float *)tenon_scratch(call, plan->product_offset) + run->at[0];
    size_t n_together = y->pitch ? 1 : run->n;

    for (size_t i = 0; i < run->n; i++) {
        float sum =
            product[i * run->step[0]] + *element_at(residual, run->at[1] + i * run->step[1]);

        *element_at(y, run->output + i) = MIN(epilogue->high, MAX(epilogue->low, sum));
    }
    for (size_t i = 0; epilogue->span && i < run->n; i += n_together)
        epilogue_apply_span(epilogue, 1, n_together, element_at(y, run->output + i), 0);
    return TENON_OK;
}

TenonStatus fused_run(TenonCall *call, FusedProduct product)
{
    const FusedPlan *plan = call->plan;
    const TenonTensor *x = call->inputs[FUSED_X], *residual = tenon_input(call, FUSED_RESIDUAL);
    Operands operands = {call, x->data, plan->pack, .x_pitch = tenon_tensor_pitch(x),
                         .y_pitch = plan->n_channels};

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
        if (call->outputs[0]->pitch)
            operands.y_pitch = call->outputs[0]->pitch;
        if (residual) {
            operands.epilogue.addend = residual->data;
            operands.epilogue.addend_stride = residual->pitch ? residual->pitch : plan->n_channels;
        }
    }
    if (plan->rounds)
        TENON_TRY(bf16_round_input(&operands));
    operands.epilogue.bias = fused_input(call, FUSED_BIAS);
    TENON_TRY(plan->packing.sparse ? sparse_multiply(&operands) : product(&operands));
    return plan->broadcasts ? broadcast_walk(call, &plan->walk, add_residual, call) : TENON_OK;
}
