/* Float32 max and average pooling with channels last, and the rules that lead to it. */
#include <stdio.h>

#include "common/lower.h"
#include "common/rules.h"
#include "std_ops/families.h"
#include "std_ops/pooling/pool_kernels.h"

/* With fewer output pixels than this, threads share out blocks of channels too. */
enum { FEW_PIXELS = 16, CHANNEL_BLOCK = 64 };

static size_t channels_per_block(const PoolPlan *plan)
{
    return plan->n_out_pixels < FEW_PIXELS ? CHANNEL_BLOCK : plan->n_channels;
}

/* The items are the output pixels of each block of channels in turn. */
static TenonStatus pool_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const PoolForm *form = call->op->data;
    const PoolPlan *plan = call->plan;
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];
    const PoolKernels *kernels = pool_kernels(call->isa);
    PoolKernel kernel = form->kind == POOL_MAX ? kernels->max : kernels->average;
    size_t block = channels_per_block(plan);

    while (begin < end) {
        size_t channel = begin / plan->n_out_pixels * block, pixel = begin % plan->n_out_pixels;
        PoolStrip strip = pool_strip_at(call, pixel, pixel + end - begin, worker);
        PoolChannels channels = {
            .n_channels = MIN(block, plan->n_channels - channel),
            .x = (const float *)x->data + channel,
            .x_pitch = tenon_tensor_pitch(x),
            .y = (float *)y->data + pixel * tenon_tensor_pitch(y) + channel,
            .y_pitch = tenon_tensor_pitch(y),
        };

        kernel(&strip, &channels);
        begin += strip.n_spans;
    }
    return TENON_OK;
}

static TenonStatus pool_run(TenonCall *call)
{
    const PoolPlan *plan = call->plan;
    size_t block = channels_per_block(plan);
    size_t n_vector_loads = plan->max_taps * divide_up(block, 8);

    return tenon_parallel_for(call, plan->n_out_pixels * divide_up(plan->n_channels, block),
                              grain_for(n_vector_loads), pool_task, call);
}

#define CHANNELS_LAST_OP(opcode, attribute_list, kind, is_global)                                  \
    (&(const TenonOp){TENON_OP_INIT, .domain = PRIVATE_DOMAIN, .name = opcode "ChannelsLast",      \
                      .signature = "x: T pitched -> y: T pitched", .attributes = attribute_list,   \
                      .dtypes = TENON_DTYPES(TENON_F32),                                           \
                      .traits = TENON_PURE | TENON_PARTIAL_DIMS,                                   \
                      .data = POOL_FORM(kind, is_global, true), .infer = pool_infer,               \
                      .prepare = pool_prepare, .run = pool_run})

const TenonOp *const pool_channels_last_ops[] = {
    CHANNELS_LAST_OP("MaxPool", MAX_POOL_ATTRIBUTES, POOL_MAX, false),
    CHANNELS_LAST_OP("AveragePool", AVERAGE_POOL_ATTRIBUTES, POOL_AVERAGE, false),
    CHANNELS_LAST_OP("GlobalMaxPool", NULL, POOL_MAX, true),
    CHANNELS_LAST_OP("GlobalAveragePool", NULL, POOL_AVERAGE, true),
    NULL,
};

static TenonStatus pool_between_transposes(const TenonNode *node, TenonGraph *patch, size_t rank)
{
    char opcode[64];

    if (node->inputs[0]->type->dtype != TENON_F32 || node_output_is_read(node, 1) || rank < 3 ||
        rank > TENON_MAX_RANK)
        return TENON_DECLINED;
    snprintf(opcode, sizeof opcode, PRIVATE_DOMAIN "::%sChannelsLast", node->opcode);
    node_replace_channels_last(node, patch, opcode, node, node->inputs[0], (int)rank);
    return TENON_OK;
}

static TenonStatus move_windowed(const TenonNode *node, TenonGraph *patch)
{
    return pool_between_transposes(node, patch,
                                   tenon_node_attr(node, "kernel_shape")->n_values + 2);
}

/* A global pooling reads each element once, so it moves only if that undoes a Transpose. */
static TenonStatus move_global(const TenonNode *node, TenonGraph *patch)
{
    Perm perm;

    if (!comes_from_channels_last(node, 0, &perm))
        return TENON_DECLINED;
    return pool_between_transposes(node, patch, (size_t)perm.rank);
}

/* One that stays channels-first is a reduction over trailing axes, which has its own kernels. */
static TenonStatus reduce_global(const TenonNode *node, TenonGraph *patch)
{
    const PoolForm *form = node->op->data;
    int rank = node->inputs[0]->type->rank;
    int64_t axes[TENON_MAX_RANK];

    if (rank < 3)
        return TENON_DECLINED;
    for (int i = 2; i < rank; i++)
        axes[i - 2] = i;
    tenon_graph_replace(patch, node->outputs[0],
                        APPLY(patch, form->kind == POOL_MAX ? "ReduceMax" : "ReduceMean",
                              node->inputs[0], lower_ints(patch, (size_t)rank - 2, axes)));
    return TENON_OK;
}

const TenonRule *const pool_rules[] = {
    NAMED_RULE("max_pool_channels_last", move_windowed, "MaxPool", TENON_PHASE_LAYOUT),
    NAMED_RULE("average_pool_channels_last", move_windowed, "AveragePool", TENON_PHASE_LAYOUT),
    NAMED_RULE("global_max_channels_last", move_global, "GlobalMaxPool", TENON_PHASE_LAYOUT),
    NAMED_RULE("global_average_channels_last", move_global, "GlobalAveragePool",
               TENON_PHASE_LAYOUT),
    NAMED_RULE("global_max_as_reduction", reduce_global, "GlobalMaxPool", TENON_PHASE_FUSE),
    NAMED_RULE("global_average_as_reduction", reduce_global, "GlobalAveragePool", TENON_PHASE_FUSE),
    NULL,
};
