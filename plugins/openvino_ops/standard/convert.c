/* Changing the element type: Convert, ConvertLike, ConvertPromoteTypes and FakeConvert. */
#include "common/convert.h"
#include "openvino_ops/standard/standard.h"
#include "openvino_ops/standard/weights.h"

static TenonStatus convert_infer_types(TenonCall *call)
{
    return element_type_set(call, 0, "destination_type");
}

/* Converts each input to the type of the output in its place. */
static TenonStatus convert_expand(TenonCall *call, TenonGraph *patch)
{
    for (size_t i = 0; i < call->n_outputs; i++) {
        TenonOperand *x = call->node->inputs[i];
        TenonDType dtype = call->outputs[i]->dtype;

        if (x->is_constant && tenon_dtype_in(x->type->dtype, CODE_DTYPES))
            x = weights_hold(patch, x, call->node->outputs[i]);
        lower_output(call, patch, i,
                     call->inputs[i]->dtype == dtype ? APPLY(patch, "Identity", x)
                                                     : lower_cast(patch, x, dtype));
    }
    return TENON_OK;
}

static size_t n_bits_of(TenonDType dtype)
{
    return tenon_dtype_info(dtype).n_bits;
}

/* The signed type that holds all of an unsigned one. */
static TenonDType signed_above(const TenonCall *call, TenonDType dtype)
{
    if (dtype == TENON_U64)
        return element_type_find(tenon_attr(call, "u64_integer_promotion_target")->s);
    return dtype == TENON_U32 ? TENON_I64 : dtype == TENON_U16 ? TENON_I32 : TENON_I16;
}

static TenonDType promoted(const TenonCall *call, const TenonTensor *a, const TenonTensor *b)
{
    TenonDType wider = n_bits_of(a->dtype) > n_bits_of(b->dtype) ? a->dtype : b->dtype;
    TenonDType other = wider == a->dtype ? b->dtype : a->dtype;
    bool is_wider = n_bits_of(wider) > n_bits_of(other);

    if (a->dtype == b->dtype || a->dtype == TENON_BOOL || b->dtype == TENON_BOOL)
        return a->dtype == TENON_BOOL ? b->dtype : a->dtype;
    if (dtype_is_integral(a->dtype) != dtype_is_integral(b->dtype))
        return dtype_is_integral(a->dtype) ? b->dtype : a->dtype;
    if (tenon_attr(call, "pytorch_scalar_promotion")->i && (a->rank == 0) != (b->rank == 0))
        return a->rank == 0 ? b->dtype : a->dtype;
    if (!dtype_is_integral(wider))
        return is_wider ? wider : TENON_F32;
    if (tenon_dtype_in(wider, TENON_SIGNED))
        return is_wider ? wider : signed_above(call, other);
    return tenon_dtype_in(other, TENON_SIGNED) ? signed_above(call, wider) : wider;
}

static TenonStatus promote_infer_types(TenonCall *call)
{
    TenonDType dtype = promoted(call, call->inputs[0], call->inputs[1]);

    TENON_TRY(tenon_set_dtype(call, 0, dtype));
    return tenon_set_dtype(call, 1, dtype);
}

/* OpenVINO rounds twice: to float16, and then to float8. */
static TenonStatus fake_convert_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *scale = call->node->inputs[1], *shift = tenon_node_input(call->node, 2);
    TenonOperand *y = APPLY(patch, "Mul", call->node->inputs[0], scale);

    y = lower_cast(patch, shift ? APPLY(patch, "Sub", y, shift) : y, TENON_F16);
    y = lower_cast(patch, y, element_type_find(tenon_attr(call, "destination_type")->s));
    y = lower_cast(patch, y, call->inputs[0]->dtype);
    return lower_to(call, patch,
                    APPLY(patch, "Div", shift ? APPLY(patch, "Add", y, shift) : y, scale));
}

const TenonOp *const standard_convert_ops[] = {
    LAYER("Convert", convert_expand, .signature = "x: T packed -> y: U",
          .attributes = "destination_type: string", .dtypes = CONVERTIBLE_DTYPES,
          .infer_types = convert_infer_types),
    LAYER("ConvertLike", convert_expand, .signature = "x: T packed, like: U shape -> y: U",
          .dtypes = CONVERTIBLE_DTYPES),
    LAYER("ConvertPromoteTypes", convert_expand,
          .signature =
              "a: numbers|bool, b: numbers|bool -> a_out: numbers|bool, b_out: numbers|bool",
          .attributes = "promote_unsafe: int = 0, pytorch_scalar_promotion: int = 0, "
                        "u64_integer_promotion_target: string = f32",
          .infer_types = promote_infer_types),
    LAYER("FakeConvert", fake_convert_expand, .signature = "x: T, scale: T, shift?: T -> y: T",
          .attributes = "destination_type: f8e4m3|f8e5m2 = f8e4m3", .dtypes = TENON_FLOATS),
    NULL,
};
