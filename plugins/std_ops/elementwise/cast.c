/* Changing the element type: Cast and CastLike by value, BitCast by bits. */
#include "common/convert.h"
#include "common/lower.h"
#include "common/rules.h"
#include "std_ops/elementwise/cast_text.h"
#include "std_ops/elementwise/elementwise.h"
#include "std_ops/elementwise/kernels.h"

#define CASTABLE_DTYPES (CONVERTIBLE_DTYPES | TENON_DTYPES(TENON_STRING))
#define MODE_ATTRIBUTES "saturate: int = 1, round_mode: up|down|nearest = up"

typedef struct {
    ConvertMode mode;
    CastKernel kernel;
} CastState;

static TenonStatus cast_infer_types(TenonCall *call)
{
    return tenon_set_dtype(call, 0, tenon_attr(call, "to")->i);
}

static TenonStatus cast_check(TenonCall *call)
{
    TENON_TRY(cast_infer_types(call));

    TenonDType to = (TenonDType)tenon_attr(call, "to")->i;

    if (!tenon_dtype_in(to, CASTABLE_DTYPES))
        return tenon_fail(call, TENON_UNSUPPORTED_TYPE, "nothing can be cast to %s",
                          tenon_dtype_name(to));
    return TENON_OK;
}

static TenonStatus cast_create(TenonCall *call)
{
    TenonDType from = call->inputs[0]->dtype, to = call->outputs[0]->dtype;
    const CastKernels *kernels = cast_kernels(call->isa);
    CastState *state = tenon_alloc(call, 1, sizeof *state);

    if (!state)
        return TENON_OUT_OF_MEMORY;
    state->mode.overflows = tenon_attr(call, "saturate")->i == 0;
    state->mode.rounding = (PowerRounding)tenon_attr(call, "round_mode")->i;
    if (to == TENON_F32)
        state->kernel = kernels->to_f32[from];
    else if (from == TENON_F32)
        state->kernel = kernels->from_f32[to];
    call->state = state;
    return TENON_OK;
}

static TenonStatus cast_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const CastState *state = call->state;
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];

    (void)worker;
    if (state->kernel)
        state->kernel(end - begin, (const char *)x->data + begin * tenon_dtype_size(x->dtype),
                      (char *)y->data + begin * tenon_dtype_size(y->dtype));
    else
        convert_elements(x->dtype, x->data, y->dtype, y->data, begin, end - begin, state->mode);
    return TENON_OK;
}

static TenonStatus copy_bits(TenonCall *call)
{
    memcpy(call->outputs[0]->data, call->inputs[0]->data, tenon_tensor_n_bytes(call->inputs[0]));
    return TENON_OK;
}

static TenonStatus cast_run(TenonCall *call)
{
    const CastState *state = call->state;
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];

    if (x->dtype == y->dtype)
        return copy_bits(call);
    if (x->dtype == TENON_STRING || y->dtype == TENON_STRING)
        return cast_text(call, state->mode);
    return tenon_parallel_for(call, x->n_elements, grain_for(1), cast_task, call);
}

static const TenonOp cast = {
    TENON_OP_INIT,
    .name = "Cast",
    .since = 6,
    .signature = "x: T -> y: U",
    .attributes = "to: int, " MODE_ATTRIBUTES,
    .dtypes = CASTABLE_DTYPES,
    .traits = ELEMENTWISE_TRAITS,
    .infer_types = cast_check,
    .infer = tenon_infer_like_input,
    .create = cast_create,
    .run = cast_run,
};

/* The choices of `to` stand in the order of the types' numbers. */
static TenonStatus named_cast_infer_types(TenonCall *call)
{
    return tenon_set_dtype(call, 0, TENON_F32 + tenon_attr(call, "to")->i);
}

static TenonStatus expand_to_cast(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *y = lower_cast(patch, call->node->inputs[0], call->outputs[0]->dtype);

    for (size_t i = 0; i < call->node->n_attrs; i++)
        if (strcmp(call->node->attrs[i]->name, "to") != 0)
            tenon_node_set_attr(y->producer, call->node->attrs[i]->name, call->node->attrs[i]);
    return lower_to(call, patch, y);
}

static const TenonOp named_cast = {
    TENON_OP_INIT,
    .name = "Cast",
    .until = 5,
    .signature = "x: T -> y: U",
    .attributes = "to: FLOAT|UINT8|INT8|UINT16|INT16|INT32|INT64|STRING|BOOL|FLOAT16|DOUBLE|"
                  "UINT32|UINT64",
    .dtypes = CASTABLE_DTYPES,
    .traits = TENON_PURE,
    .infer_types = named_cast_infer_types,
    .expand = expand_to_cast,
};

static const TenonOp cast_like = {
    TENON_OP_INIT,
    .name = "CastLike",
    .since = 15,
    .signature = "x: T, like: U shape -> y: U",
    .attributes = MODE_ATTRIBUTES,
    .dtypes = CASTABLE_DTYPES,
    .traits = TENON_PURE,
    .expand = expand_to_cast,
};

static TenonStatus bit_cast_check(TenonCall *call)
{
    TENON_TRY(cast_infer_types(call));

    TenonDType to = (TenonDType)tenon_attr(call, "to")->i;
    TenonDTypeInfo x = tenon_dtype_info(call->inputs[0]->dtype), y = tenon_dtype_info(to);

    if (to == TENON_STRING)
        return tenon_fail(call, TENON_UNSUPPORTED_TYPE, "no bits can be read as a string");
    if (x.n_bits != y.n_bits)
        return tenon_fail(call, TENON_TYPE_MISMATCH, "%s has %zu bits, but %s has %zu", x.name,
                          x.n_bits, y.name, y.n_bits);
    return TENON_OK;
}

static TenonStatus bit_cast_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];

    if (y->dtype != TENON_BOOL)
        return copy_bits(call);
    /* Other operators count on a bool being 0 or 1. */
    convert_elements(TENON_U8, x->data, TENON_BOOL, y->data, 0, x->n_elements, (ConvertMode){0});
    return TENON_OK;
}

static const TenonOp bit_cast = {
    TENON_OP_INIT,
    .name = "BitCast",
    .since = 26,
    .signature = "x: T -> y: U",
    .attributes = "to: int",
    .dtypes = TENON_ANY_DTYPE & ~TENON_DTYPES(TENON_STRING),
    .traits = ELEMENTWISE_TRAITS,
    .infer_types = bit_cast_check,
    .infer = tenon_infer_like_input,
    .run = bit_cast_run,
};

const TenonOp *const cast_ops[] = {&cast, &named_cast, &cast_like, &bit_cast, NULL};

static TenonStatus drop_idle_cast(const TenonNode *node, TenonGraph *patch)
{
    if (node->inputs[0]->type->dtype != node->outputs[0]->type->dtype)
        return TENON_DECLINED;
    tenon_graph_replace(patch, node->outputs[0], node->inputs[0]);
    return TENON_OK;
}

const TenonRule *const cast_rules[] = {
    RULE(drop_idle_cast, "Cast", TENON_PHASE_SIMPLIFY),
    NULL,
};
