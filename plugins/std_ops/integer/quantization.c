/* One scale and zero point for a tensor of bytes, in the graph and in attributes. */
#include "std_ops/integer/quantization.h"

#include <math.h>

#include "common/dtypes.h"
#include "common/shape.h"
#include "std_ops/quantize/scales.h"

static bool is_one_or_none(const TenonOperand *x)
{
    return !x || (x->type->n_elements == 1 && x->type->rank <= 1);
}

bool quantization_is_per_tensor(const TenonNode *node, const char *opcode)
{
    return tenon_node_is(node, opcode) && is_one_or_none(node->inputs[SCALE]) &&
           is_one_or_none(tenon_node_input(node, ZERO_POINT)) &&
           tenon_node_attr(node, "block_size")->i == 0;
}

TenonStatus quantization_of(const TenonNode *node, const char *opcode,
                            Quantization *out_quantization)
{
    if (!quantization_is_per_tensor(node, opcode))
        return TENON_DECLINED;

    TenonOperand *scale = node->inputs[SCALE], *zero = tenon_node_input(node, ZERO_POINT);
    TenonDType from = node->inputs[0]->type->dtype, to = node->outputs[0]->type->dtype;
    TenonDType codes = from == TENON_F32 ? to : to == TENON_F32 ? from : TENON_NO_DTYPE;
    int64_t precision = tenon_node_attr(node, "precision")->i;
    const TenonValue *value;

    if (!tenon_dtype_in(codes, BYTE_DTYPES) || (precision != 0 && precision != TENON_F32) ||
        !scale->is_constant || scale->type->dtype != TENON_F32 || (zero && !zero->is_constant))
        return TENON_DECLINED;
    TENON_TRY(tenon_operand_value(scale, &value));
    *out_quantization = (Quantization){codes, *(const float *)value->data};
    if (zero) {
        TENON_TRY(tenon_operand_value(zero, &value));
        out_quantization->zero = (int32_t)tensor_int_at(value, 0);
    }
    return isnormal(out_quantization->scale) && out_quantization->scale > 0 ? TENON_OK
                                                                            : TENON_DECLINED;
}

bool dequantizes_bytes(const TenonNode *node)
{
    return quantization_is_per_tensor(node, "DequantizeLinear") &&
           tenon_dtype_in(node->inputs[0]->type->dtype, BYTE_DTYPES) &&
           node->inputs[SCALE]->type->dtype == TENON_F32;
}

int64_t scale_axis(const TenonNode *node)
{
    int64_t axis = tenon_node_attr(node, "axis")->i;

    if (node->inputs[SCALE]->type->n_elements == 1)
        return -1;
    return axis < 0 ? axis + node->inputs[0]->type->rank : axis;
}

void codes_set(TenonNode *node, Quantization quantization)
{
    tenon_node_set_int(node, "to", quantization.dtype);
    tenon_node_set_int(node, "zero", quantization.zero);
}

static int32_t lowest_code(const TenonNode *node)
{
    return tenon_node_attr(node, "to")->i == TENON_I8 ? INT8_MIN : 0;
}

TenonStatus codes_infer_types(TenonCall *call)
{
    static const char *const names[] = {"zero", "low", "high"};
    int32_t lowest = lowest_code(call->node);

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        int64_t code = tenon_attr(call, names[i])->i;

        if (code < lowest || code > lowest + UINT8_MAX)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "%s is %" PRId64 ", but must be from %d to %d", names[i], code,
                              lowest, lowest + UINT8_MAX);
    }
    return tenon_set_dtype(call, 0, tenon_attr(call, "to")->i);
}

CodeRange codes_read(const TenonNode *node)
{
    const TenonAttr *low = tenon_node_attr(node, "low"), *high = tenon_node_attr(node, "high");

    return (CodeRange){
        .zero = (int32_t)tenon_node_attr(node, "zero")->i,
        .low = low->kind ? (int32_t)low->i : lowest_code(node),
        .high = high->kind ? (int32_t)high->i : lowest_code(node) + UINT8_MAX,
    };
}
