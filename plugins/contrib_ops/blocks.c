/* The operators that ONNX Runtime's weight-only quantiser leaves in a model. The standard has no
 * form for their packed rows, so they become the private operators of std_ops that read those. */
#include "contrib_ops/contrib.h"

enum { A, B, SCALES, ZERO_POINTS, G_IDX, BIAS };

/* The accuracy_level that lets A be rounded to int8. */
enum { ACCURACY_INT8 = 4 };

static TenonStatus check_blocks(TenonCall *call)
{
    int64_t n_bits = tenon_attr(call, "bits")->i, block_size = tenon_attr(call, "block_size")->i;

    if (n_bits != 2 && n_bits != 4 && n_bits != 8)
        return tenon_fail(call, TENON_UNSUPPORTED_OPERATOR,
                          "bits is %" PRId64 ", but only 2, 4 and 8 are supported", n_bits);
    if (block_size < 16 || (block_size & (block_size - 1)) != 0)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "block_size %" PRId64 " must be a power of 2, and at least 16",
                          block_size);
    return TENON_OK;
}

/* Tells @node that its codes are packed into bytes, and count from the middle of their range. */
static void set_rows(const TenonCall *call, TenonNode *node)
{
    int64_t n_bits = tenon_attr(call, "bits")->i;

    tenon_node_set_string(node, "format", "rows");
    tenon_node_set_int(node, "bits", n_bits);
    tenon_node_set_int(node, "zero", BIT(n_bits - 1));
}

static bool has_constant_weights(const TenonCall *call)
{
    for (size_t i = B; i <= G_IDX; i++)
        if (tenon_input(call, i) && !tenon_input_is_constant(call, i))
            return false;
    return true;
}

static TenonStatus matmul_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonNode *node = call->node;
    const int64_t shape[] = {tenon_attr(call, "N")->i, tenon_attr(call, "K")->i};
    TenonOperand *a = input_as(call, patch, A, TENON_F32);
    TenonOperand *bias = input_as(call, patch, BIAS, TENON_F32);
    TenonOperand *zeros = tenon_node_input(node, ZERO_POINTS);
    TenonOperand *groups = tenon_node_input(node, G_IDX), *y;
    TenonNode *reader;

    if (has_constant_weights(call)) {
        y = APPLY(patch, "tenon::BlockMatMul", a, node->inputs[B], bias, NULL, NULL,
                  node->inputs[SCALES], zeros, groups);
        reader = y->producer;
        tenon_node_set_int(reader, "transposed", 1);
        tenon_node_set_int(reader, "int8", tenon_attr(call, "accuracy_level")->i == ACCURACY_INT8);
    } else {
        TenonOperand *b = APPLY(patch, "tenon::DequantizeBlocks", node->inputs[B],
                                node->inputs[SCALES], zeros, groups);

        reader = b->producer;
        y = APPLY(patch, "tenon::MatMul", a, b, bias);
        tenon_node_set_ints(y->producer, "b_perm", LIST(int64_t, 1, 0));
    }
    set_rows(call, reader);
    tenon_node_set_ints(reader, "shape", N_ITEMS(shape), shape);
    tenon_node_set_attr(reader, "block_size", tenon_attr(call, "block_size"));
    output_from(call, patch, 0, y, TENON_F32);
    return TENON_OK;
}

static const TenonOp matmul_nbits = {
    TENON_OP_INIT,
    .domain = "com.microsoft",
    .name = "MatMulNBits",
    .signature =
        "A: T, B: uint8 packed, scales: T packed, "
        "zero_points?: uint8|float32|float16|bfloat16 packed, g_idx?: int32, bias?: T -> Y: T",
    .attributes = "K: int, N: int, bits: int = 4, block_size: int, accuracy_level: int = 0",
    .dtypes = FLOATS_UP_TO_F32,
    .traits = TENON_PURE,
    .infer_types = check_blocks,
    .expand = matmul_expand,
};

static TenonStatus gather_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonTensor *data = call->inputs[0];
    int64_t axis = tenon_attr(call, "quantize_axis")->i, n_bits = tenon_attr(call, "bits")->i;
    TenonOperand *y =
        lower_apply(patch, "tenon::BlockGather", call->node->n_inputs, call->node->inputs);

    if (data->dtype == TENON_U8) {
        if (axis != -1 && axis != data->rank - 1)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "quantize_axis %" PRId64 " must be the last axis of %s", axis,
                              tenon_describe(call, data));
        set_rows(call, y->producer);
    } else if (n_bits != 4) {
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "bits is %" PRId64 ", but data is %s",
                          n_bits, tenon_describe(call, data));
    }
    tenon_node_set_int(y->producer, "axis", axis);
    tenon_node_set_int(y->producer, "block_size", tenon_attr(call, "block_size")->i);
    tenon_node_set_int(y->producer, "gather_axis", tenon_attr(call, "gather_axis")->i);
    output_from(call, patch, 0, y, TENON_F32);
    return TENON_OK;
}

static const TenonOp gather_block_quantized = {
    TENON_OP_INIT,
    .domain = "com.microsoft",
    .name = "GatherBlockQuantized",
    .signature = "data: Q=int4|uint4|uint8, indices: int32|int64, scales: T, zero_points?: Q "
                 "-> output: T",
    .attributes =
        "bits: int = 4, block_size: int = 128, gather_axis: int = 0, quantize_axis: int = 1",
    .dtypes = FLOATS_UP_TO_F32,
    .traits = TENON_PURE,
    .infer_types = check_blocks,
    .expand = gather_expand,
};

const TenonOp *const contrib_block_ops[] = {&matmul_nbits, &gather_block_quantized, NULL};
