/* Clip, whose bounds are attributes before opset 11 and inputs since. */
#include "common/convert.h"
#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/elementwise/elementwise.h"
#include "std_ops/elementwise/unary.h"

enum { LOWER = 1, UPPER = 2 };

static TenonStatus clip_infer(TenonCall *call)
{
    TENON_TRY(require_scalar(call, LOWER, "min"));
    TENON_TRY(require_scalar(call, UPPER, "max"));
    return tenon_infer_like_input(call);
}

static const TenonAttr *bound_attr(const TenonCall *call, size_t side)
{
    return tenon_attr(call, side == LOWER ? "min" : "max");
}

/* The bound for a node that has no input @side: its attribute, else the end of the type's range. */
static double fixed_bound(const TenonCall *call, size_t side)
{
    const TenonAttr *attr = bound_attr(call, side);
    double lowest, highest;

    if (attr->kind != TENON_ATTR_NONE)
        return attr->f;
    convert_range(call->inputs[0]->dtype, &lowest, &highest);
    return side == LOWER ? lowest : highest;
}

/* In `create`, an input that is no constant has no data; then nothing uses the state. */
static float bound(const TenonCall *call, size_t side)
{
    const TenonTensor *given = tenon_input(call, side);

    if (given && given->data && given->n_elements == 1)
        return *(const float *)given->data;
    return (float)fixed_bound(call, side);
}

static TenonStatus clip_create(TenonCall *call)
{
    return unary_bind(call, &(UnaryFunction){.kernel = KERNEL_CLIP},
                      (UnaryParams){bound(call, LOWER), bound(call, UPPER)});
}

typedef struct {
    const TenonCall *call;
    UnaryParams bounds;
} ClipJob;

static TenonStatus clip_task(void *context, size_t begin, size_t end, size_t worker)
{
    const ClipJob *job = context;
    const float *x = job->call->inputs[0]->data;
    float *y = job->call->outputs[0]->data;

    (void)worker;
    unary_kernels(job->call->isa)->at[KERNEL_CLIP](&job->bounds, end - begin, x + begin, y + begin);
    return TENON_OK;
}

static TenonStatus clip_run(TenonCall *call)
{
    ClipJob job = {call, {bound(call, LOWER), bound(call, UPPER)}};

    return tenon_parallel_for(call, call->inputs[0]->n_elements, grain_for(1), clip_task, &job);
}

static TenonOperand *lower_side(TenonCall *call, TenonGraph *patch, TenonOperand *x, size_t side)
{
    const char *opcode = side == LOWER ? "Max" : "Min";
    TenonOperand *given = tenon_node_input(call->node, side);
    TenonDType dtype = call->inputs[0]->dtype;

    if (given && given->type->rank != 0)
        given = lower_as_scalar(patch, given);
    if (given)
        return APPLY(patch, opcode, x, given);
    /* An integer is within its type's range already, and a double may not hold that range's end. */
    if (dtype_is_integral(dtype) && bound_attr(call, side)->kind == TENON_ATTR_NONE)
        return x;
    return APPLY(patch, opcode, x, lower_scalar(patch, dtype, fixed_bound(call, side)));
}

static TenonStatus clip_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0];

    if (call->inputs[0]->dtype == TENON_F32)
        return TENON_DECLINED;
    if (lower_widen(call, patch) == TENON_DECLINED)
        lower_output(call, patch, 0,
                     lower_side(call, patch, lower_side(call, patch, x, LOWER), UPPER));
    return TENON_OK;
}

static const TenonOp clip = {
    UNARY_OP_INIT,
    .name = "Clip",
    .signature = "x: T, min?: T, max?: T -> y: T",
    .attributes = "min?: float, max?: float",
    .dtypes = TENON_NUMBERS,
    .infer = clip_infer,
    .create = clip_create,
    .run = clip_run,
    .expand = clip_expand,
};

const TenonOp *const clip_ops[] = {&clip, NULL};
