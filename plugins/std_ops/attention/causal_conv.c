/* CausalConvWithState: a depthwise filter over the past, which carries its last inputs onwards. */
#include "common/dtypes.h"
#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/attention/heads.h"
#include "std_ops/attention/row_kernels.h"

enum { X, WEIGHT, BIAS, PAST };
enum { Y, PRESENT };

static TenonStatus causal_conv_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[X];

    TENON_TRY(require_rank(call, X, "input", 3));
    TENON_TRY(require_shape(call, WEIGHT, "weight", LIST(int64_t, x->dims[1], 1, TENON_UNKNOWN)));
    TENON_TRY(require_shape(call, BIAS, "bias", 1, &x->dims[1]));

    int64_t n_taps = call->inputs[WEIGHT]->dims[2];
    int64_t state_dims[] = {x->dims[0], x->dims[1], n_taps < 0 ? TENON_UNKNOWN : n_taps - 1};

    if (n_taps == 0)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "the weight %s has no taps",
                          tenon_describe(call, call->inputs[WEIGHT]));
    TENON_TRY(require_shape(call, PAST, "past_state", 3, state_dims));
    TENON_TRY(tenon_set_shape(call, PRESENT, 3, state_dims));
    return tenon_infer_like_input(call);
}

/* Of one channel's past and input together, rounded up to keep workers' lines apart. */
static size_t line_length(const TenonCall *call)
{
    return round_up((size_t)(call->inputs[WEIGHT]->dims[2] + call->inputs[X]->dims[2]), 16);
}

static TenonStatus causal_conv_prepare(TenonCall *call)
{
    return tenon_reserve_scratch(call, line_length(call), call->n_workers * sizeof(float), NULL);
}

static TenonStatus causal_conv_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const RowKernels *kernels = row_kernels(call->isa);
    const TenonTensor *x = call->inputs[X], *weight = call->inputs[WEIGHT];
    const TenonTensor *bias = tenon_input(call, BIAS), *past = tenon_input(call, PAST);
    size_t length = (size_t)x->dims[2], n_taps = (size_t)weight->dims[2], n_past = n_taps - 1;
    float *line = (float *)call->scratch + worker * line_length(call);

    for (size_t i = begin; i < end; i++) {
        size_t channel = i % (size_t)x->dims[1];
        float *y = (float *)call->outputs[Y]->data + i * length;

        for (size_t j = 0; j < n_past; j++)
            line[j] = past ? ((const float *)past->data)[i * n_past + j] : 0;
        memcpy(line + n_past, (const float *)x->data + i * length, length * sizeof *line);
        memcpy((float *)call->outputs[PRESENT]->data + i * n_past, line + length,
               n_past * sizeof *line);
        /* Each tap weighs the line one step further on. */
        kernels->sum_rows(&(Rows){line, n_taps, length, 1},
                          (const float *)weight->data + channel * n_taps, y);
        if (bias)
            kernels->affine(length, 1, ((const float *)bias->data)[channel], y);
    }
    return TENON_OK;
}

static TenonStatus causal_conv_run(TenonCall *call)
{
    const int64_t *dims = call->inputs[X]->dims;

    return tenon_parallel_for(call, (size_t)(dims[0] * dims[1]), grain_for(line_length(call)),
                              causal_conv_task, call);
}

static TenonStatus causal_conv_expand(TenonCall *call, TenonGraph *patch)
{
    if (call->inputs[X]->dtype != TENON_F32 || tenon_attr(call, "activation")->i == 0)
        return lower_widen(call, patch);

    TenonNode *plain = tenon_graph_copy_node(patch, call->node);

    tenon_node_set_string(plain, "activation", "none");
    lower_output(call, patch, Y, APPLY(patch, "Swish", plain->outputs[Y]));
    lower_output(call, patch, PRESENT, plain->outputs[PRESENT]);
    return TENON_OK;
}

static const TenonOp causal_conv_with_state = {
    TENON_OP_INIT,
    .name = "CausalConvWithState",
    .since = 27,
    .signature = "input: T, weight: T, bias?: T, past_state?: T -> output: T, present_state: T",
    .attributes = "activation: none|silu|swish = none",
    .dtypes = FLOATS_UP_TO_F32,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = causal_conv_infer,
    .prepare = causal_conv_prepare,
    .run = causal_conv_run,
    .expand = causal_conv_expand,
};

const TenonOp *const causal_conv_ops[] = {&causal_conv_with_state, NULL};
