/* ATAN2, FLOOR_DIV, QUANTIZE and ROPE. */
#include <math.h>

#include "common/broadcast.h"
#include "common/shape.h"
#include "common/simd/lanes.h"
#include "tflite_ops/tflite.h"

static TenonStatus atan2_visit(const void *context, const BroadcastRun *run)
{
    const TenonCall *call = context;
    const void *y = call->inputs[0]->data, *x = call->inputs[1]->data;
    const TenonTensor *angles = call->outputs[0];

    for (size_t k = 0; k < run->n; k++) {
        size_t i = run->at[0] + k * run->step[0], j = run->at[1] + k * run->step[1];

        if (angles->dtype == TENON_F32)
            ((float *)angles->data)[run->output + k] =
                atan2f(((const float *)y)[i], ((const float *)x)[j]);
        else
            ((double *)angles->data)[run->output + k] =
                atan2(((const double *)y)[i], ((const double *)x)[j]);
    }
    return TENON_OK;
}

static TenonStatus atan2_run(TenonCall *call)
{
    Broadcast walk;

    broadcast_plan(call->outputs[0], 2, call->inputs, &walk);
    return broadcast_walk(call, &walk, atan2_visit, call);
}

static const TenonOp atan2_op = {
    TFLITE_OP("ATAN2"),       .signature = "y: T, x: T -> angles: T",
    .dtypes = TENON_FLOATS,   .traits = TENON_PURE | TENON_ELEMENTWISE | TENON_PARTIAL_DIMS,
    .infer = broadcast_infer, .expand = lower_widen,
    .run = atan2_run,
};

static TenonStatus floor_div_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *a = call->node->inputs[0], *b = call->node->inputs[1];
    TenonDType dtype = call->inputs[0]->dtype;

    /* A narrower quotient may round up to a whole number. */
    if (tenon_dtype_in(dtype, TENON_FLOATS & ~TENON_DTYPES(TENON_F64)))
        return lower_retyped(call, patch, TENON_DTYPES(dtype), TENON_F64);

    TenonOperand *quotient = APPLY(patch, "Div", a, b);

    if (dtype == TENON_F64) {
        return lower_to(call, patch, APPLY(patch, "Floor", quotient));
    }

    /* Div cuts towards zero, which is one too many where the two kinds of remainder differ. */
    TenonOperand *rest = APPLY(patch, "Sub", a, APPLY(patch, "Mul", quotient, b));
    TenonOperand *is_over =
        APPLY(patch, "Not", APPLY(patch, "Equal", rest, APPLY(patch, "Mod", a, b)));

    return lower_to(call, patch, APPLY(patch, "Sub", quotient, lower_cast(patch, is_over, dtype)));
}

static const TenonOp floor_div = {
    TFLITE_OP("FLOOR_DIV"), .signature = "a: T, b: T -> y: T", .dtypes = TENON_NUMBERS,
    .traits = TENON_PURE,   .expand = floor_div_expand,
};

static void round_away_span(const void *state, size_t n, const float *x, float *y)
{
    (void)state;
    EACH_VECTOR(i, n_lanes, n, {
        vi32 bits = (vi32)lanes_load_f32(x + i, n_lanes), sign = bits & INT32_MIN;
        vf32 size = (vf32)(bits ^ sign);
        /* The sum has no bits for a fraction, and so rounds to even. */
        vf32 whole = vf32_select(size < 0x1p23F, (size + 0x1p23F) - 0x1p23F, size);

        whole = vf32_select(size - whole == 0.5F, whole + 1, whole);
        lanes_store_f32(y + i, (vf32)((vi32)whole | sign), n_lanes);
    });
}

/* Rounds to whole numbers, ties away from zero. */
static const TenonOp round_away = {
    TENON_OP_INIT,
    .domain = "tenon",
    .name = "RoundAway",
    .dtypes = TENON_DTYPES(TENON_F32),
    .traits = TENON_PURE | TENON_ELEMENTWISE | TENON_IN_PLACE | TENON_PARTIAL_DIMS,
    .infer = tenon_infer_like_input,
    .run = tenon_run_span,
    .span = round_away_span,
};

/* The scales, with as many axes after them as x has after theirs. */
static TenonStatus scales_align(const TenonCall *call, TenonGraph *patch, TenonOperand **out_scales)
{
    int rank = call->inputs[0]->rank, axis;

    *out_scales = call->node->inputs[1];
    if (call->inputs[1]->n_elements == 1) {
        *out_scales = APPLY(patch, "Squeeze", *out_scales);
        return TENON_OK;
    }
    if (rank < 0)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "several scales need an x of known rank");
    TENON_TRY(require_rank(call, 1, "scale", 1));
    TENON_TRY(axis_resolve(call, tenon_attr(call, "axis")->i, rank, &axis));
    TENON_TRY(require_shape(call, 1, "scale", 1, &call->inputs[0]->dims[axis]));
    while (++axis < rank)
        *out_scales = APPLY(patch, "Unsqueeze", *out_scales, INTS(patch, -1));
    return TENON_OK;
}

static TenonStatus quantize_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *const *inputs = call->node->inputs;
    TenonOperand *scales;

    TENON_TRY(scales_align(call, patch, &scales));

    TenonOperand *steps = APPLY(patch, "tenon::RoundAway", APPLY(patch, "Div", inputs[0], scales));
    TenonOperand *ones =
        APPLY(patch, "Expand", lower_scalar(patch, TENON_F32, 1), APPLY(patch, "Shape", inputs[1]));
    TenonOperand *y = APPLY(patch, "QuantizeLinear", steps, ones, inputs[2]);

    tenon_node_set_attr(y->producer, "axis", tenon_attr(call, "axis"));
    return lower_to(call, patch, y);
}

static const TenonOp quantize = {
    TFLITE_OP("QUANTIZE"),
    .signature = "x: float32, scale: float32, zero_point: T -> y: T",
    .attributes = "axis: int = 1",
    .dtypes = TENON_DTYPES(TENON_I4, TENON_U4, TENON_I8, TENON_U8, TENON_I16, TENON_U16, TENON_I32),
    .traits = TENON_PURE,
    .expand = quantize_expand,
};

static TenonStatus rope_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];

    if (x->rank == 0 || last_dim(x) % 2 != 0)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "the last dim of x must be even, but x is %s",
                          tenon_describe(call, x));
    return broadcast_infer(call);
}

static TenonStatus rope_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *const *inputs = call->node->inputs;
    int64_t mode = tenon_attr(call, "mode")->i;

    if (mode != 0)
        return tenon_fail(call, TENON_UNSUPPORTED_OPERATOR,
                          "mode %" PRId64 " is not supported, only 0 (GPT_NEOX)", mode);

    TenonOperand *const *halves = lower_split(patch, inputs[0], -1, 2, NULL);
    TenonOperand *turned = CONCAT_ALONG(patch, -1, APPLY(patch, "Neg", halves[1]), halves[0]);

    return lower_to(call, patch,
                    APPLY(patch, "Add", APPLY(patch, "Mul", inputs[0], inputs[2]),
                          APPLY(patch, "Mul", turned, inputs[1])));
}

static const TenonOp rope = {
    TFLITE_OP("ROPE"),
    .signature = "x: T, sin: T, cos: T -> y: T",
    .attributes = "mode: int = 0",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE,
    .infer = rope_infer,
    .expand = rope_expand,
};

const TenonOp *const tflite_arithmetic_ops[] = {&atan2_op, &floor_div, &round_away,
                                                &quantize, &rope,      NULL};
