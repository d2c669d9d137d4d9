/* tenon::MulAdd, x * scale + shift and perhaps a Relu in one pass, and the rules that make it. */
#include <math.h>

#include "common/lower.h"
#include "common/rules.h"
#include "std_ops/elementwise/binary.h"
#include "std_ops/elementwise/elementwise.h"
#include "std_ops/families.h"

#define MUL_ADD PRIVATE_DOMAIN "::MulAdd"

typedef struct {
    const TenonCall *call;
    float low;
} Job;

static TenonStatus mul_add_visit(const void *context, const BroadcastRun *run)
{
    const Job *job = context;
    const TenonCall *call = job->call;
    const float *operands[3];

    for (size_t i = 0; i < N_ITEMS(operands); i++)
        operands[i] = (const float *)call->inputs[i]->data + run->at[i];
    binary_kernels(call->isa)->mul_add(run->n, operands, run->step, job->low,
                                       (float *)call->outputs[0]->data + run->output);
    return TENON_OK;
}

static TenonStatus mul_add_run(TenonCall *call)
{
    Job job = {call, tenon_attr(call, "relu")->i ? 0 : -INFINITY};

    return broadcast_walk(call, call->plan, mul_add_visit, &job);
}

static const TenonOp mul_add = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "MulAdd",
    .signature = "x: T in_place, scale: T, shift: T -> y: T",
    .attributes = "relu: int = 0",
    .dtypes = TENON_DTYPES(TENON_F32),
    .traits = ELEMENTWISE_TRAITS,
    .infer = broadcast_infer,
    .prepare = binary_prepare,
    .run = mul_add_run,
};

const TenonOp *const mul_add_ops[] = {&mul_add, NULL};

/* Only with constants: the Add of two results is worth more to the product that makes one. */
static TenonStatus fuse_mul_add(const TenonNode *node, TenonGraph *patch)
{
    size_t shift = node->inputs[1]->is_constant;
    const TenonNode *mul = tenon_node_sole_source(node, 1 - shift);

    if (node->outputs[0]->type->dtype != TENON_F32 || !node->inputs[shift]->is_constant ||
        !tenon_node_is(mul, "Mul"))
        return TENON_DECLINED;

    size_t scale = mul->inputs[1]->is_constant;

    if (!mul->inputs[scale]->is_constant)
        return TENON_DECLINED;
    tenon_graph_replace(
        patch, node->outputs[0],
        APPLY(patch, MUL_ADD, mul->inputs[1 - scale], mul->inputs[scale], node->inputs[shift]));
    return TENON_OK;
}

static TenonStatus mul_add_absorbs_relu(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *source = tenon_node_sole_source(node, 0);

    if (!tenon_node_is(source, MUL_ADD))
        return TENON_DECLINED;

    tenon_node_set_int(node_absorb(source, node, patch), "relu", 1);
    return TENON_OK;
}

const TenonRule *const mul_add_rules[] = {
    RULE(fuse_mul_add, "Add", TENON_PHASE_FUSE),
    RULE(mul_add_absorbs_relu, "Relu", TENON_PHASE_FUSE),
    NULL,
};
