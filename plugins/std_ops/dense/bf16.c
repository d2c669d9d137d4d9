/* Rounding a product's input to bfloat16, and the rewrite that folds the Casts that ask for it. */
#include "std_ops/dense/bf16.h"

#include "common/convert.h"
#include "common/rules.h"
#include "common/util.h"
#include "std_ops/dense/dense.h"
#include "std_ops/elementwise/kernels.h"

/* Shorter runs leave the tiles little to do between their loads and stores. */
enum { MIN_DEPTH = 8 };

bool bf16_can_pair(const TenonCall *call, size_t depth)
{
    return tenon_attr(call, "bf16")->i && depth % 2 == 0 && depth >= MIN_DEPTH &&
           gemm_can_pair(call->isa);
}

TenonStatus bf16_prepare(TenonCall *call, FusedPlan *plan)
{
    const TenonTensor *x = call->inputs[FUSED_X];

    plan->rounds = tenon_attr(call, "bf16")->i && x->n_elements > 0;
    if (!plan->rounds)
        return TENON_OK;
    if (plan->packing.is_paired)
        return tenon_reserve_scratch(call, x->n_elements, sizeof(uint16_t), &plan->x_offset);
    return tenon_reserve_scratch(call, x->n_elements / last_dim(x) * tenon_tensor_pitch(x),
                                 sizeof(float), &plan->x_offset);
}

static void round_floats(const CastKernels *casts, size_t n, const float *x, float *y)
{
    uint16_t narrow[CONVERT_CHUNK];

    for (size_t first = 0; first < n; first += CONVERT_CHUNK) {
        casts->from_f32[TENON_BF16](MIN(n - first, CONVERT_CHUNK), x + first, narrow);
        casts->to_f32[TENON_BF16](MIN(n - first, CONVERT_CHUNK), narrow, y + first);
    }
}

static TenonStatus round_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const FusedPlan *plan = call->plan;
    const CastKernels *casts = cast_kernels(call->isa);
    const TenonTensor *x = call->inputs[FUSED_X];
    size_t width = last_dim(x), pitch = tenon_tensor_pitch(x);
    size_t n_together = pitch == width ? end - begin : 1;
    void *copy = tenon_scratch(call, plan->x_offset);

    (void)worker;
    for (size_t row = begin; row < end; row += n_together) {
        const float *from = (const float *)x->data + row * pitch;

        if (plan->packing.is_paired)
            casts->from_f32[TENON_BF16](n_together * width, from, (uint16_t *)copy + row * width);
        else
            round_floats(casts, n_together * width, from, (float *)copy + row * pitch);
    }
    return TENON_OK;
}

TenonStatus bf16_round_input(Operands *operands)
{
    const TenonCall *call = operands->call;
    const FusedPlan *plan = call->plan;
    const TenonTensor *x = call->inputs[FUSED_X];

    operands->x = tenon_scratch(call, plan->x_offset);
    if (plan->packing.is_paired) {
        operands->x_pitch = last_dim(x) / 2;
        operands->epilogue.scales = fused_input(call, FUSED_SCALE);
    }
    return tenon_parallel_for(call, x->n_elements / last_dim(x), grain_for(last_dim(x)), round_task,
                              (void *)call);
}

/* What a Cast in @node's graph makes @y from, if that is of the type @from. Else NULL. */
static TenonOperand *cast_source(const TenonNode *node, const TenonOperand *y, TenonDType from)
{
    const TenonNode *cast = y->producer;

    return tenon_node_is(cast, "Cast") && cast->graph == node->graph &&
                   cast->inputs[0]->type->dtype == from
               ? cast->inputs[0]
               : NULL;
}

/* Declines unless each of the floats in @w is a bfloat16. */
static TenonStatus require_exact(TenonOperand *w)
{
    const TenonValue *value;
    uint32_t all_bits = 0;

    TENON_TRY(tenon_operand_value(w, &value));
    for (size_t i = 0; i < value->n_elements; i++)
        all_bits |= ((const uint32_t *)value->data)[i];
    return (uint16_t)all_bits ? TENON_DECLINED : TENON_OK;
}

static TenonStatus fuse_rounding(const TenonNode *node, TenonGraph *patch)
{
    if ((!is_float_matmul(node) && !tenon_node_is(node, FUSED_CONV)) ||
        tenon_node_attr(node, "bf16")->i || !node->inputs[FUSED_W]->is_constant ||
        tenon_node_input(node, EXPANSION_W) || tenon_node_input(node, CONV_GATE))
        return TENON_DECLINED;

    const TenonNode *source = tenon_node_sole_source(node, FUSED_X);
    const TenonNode *reader = tenon_node_is(source, "Transpose") ? source : node;
    const TenonOperand *narrow = cast_source(node, reader->inputs[0], TENON_BF16);

    if (!narrow)
        return TENON_DECLINED;
    TENON_TRY(require_exact(node->inputs[FUSED_W]));

    TenonOperand *unrounded = cast_source(node, narrow, TENON_F32);
    TenonNode *fused = product_absorb(node, node, patch);

    tenon_node_set_int(fused, "bf16", 1);
    if (unrounded && reader != node) {
        TenonNode *transpose = tenon_graph_copy_node(patch, reader);

        tenon_node_set_input(transpose, 0, unrounded);
        unrounded = transpose->outputs[0];
    }
    if (unrounded)
        tenon_node_set_input(fused, FUSED_X, unrounded);
    return TENON_OK;
}

const TenonRule *const bf16_rules[] = {RULE(fuse_rounding, NULL, TENON_PHASE_FUSE), NULL};
