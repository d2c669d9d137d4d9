/* Between a quantised tensor's codes and the real numbers that they stand for. */
#include "common/convert.h"
#include "loader.h"

static bool is_ggml(const Tensor *tensor)
{
    return tensor->type == TYPE_GGML_Q4_0 || tensor->type == TYPE_GGML_Q8_0;
}

bool tensor_is_quantized(const Tensor *tensor)
{
    return is_ggml(tensor) || tensor->block_size > 0 ||
           (tensor->scales.n > 0 && tenon_dtype_in(tensor->dtype, QUANTIZED_DTYPES));
}

static int64_t zero_point_at(const Tensor *tensor, size_t channel)
{
    FlatVector zeros = tensor->zero_points;

    return zeros.n > 0 ? flat_int_at(zeros, zeros.n > 1 ? channel : 0) : 0;
}

bool tensors_share_quantization(const Tensor *a, const Tensor *b)
{
    if (!tensor_is_quantized(a) || !tensor_is_quantized(b))
        return tensor_is_quantized(a) == tensor_is_quantized(b);
    return a->dtype == b->dtype && a->scales.n == 1 && b->scales.n == 1 &&
           flat_float_at(a->scales, 0) == flat_float_at(b->scales, 0) &&
           zero_point_at(a, 0) == zero_point_at(b, 0);
}

static TenonOperand *add_factors(TenonGraph *graph, const Tensor *tensor, TenonDType dtype,
                                 const void *data)
{
    int64_t n_channels = (int64_t)tensor->scales.n;
    TenonValue value = {TENON_VALUE_INIT, .dtype = dtype, .rank = n_channels > 1,
                        .dims = &n_channels, .data = (void *)data};

    return tenon_graph_add_constant(graph, NULL, &value);
}

TenonOperand *tensor_scale(TenonGraph *graph, const Tensor *tensor)
{
    return add_factors(graph, tensor, TENON_F32,
                       tensor->scales.n ? (const void *)tensor->scales.bytes : &(float){1});
}

TenonOperand *tensor_zero_point(TenonGraph *graph, const Tensor *tensor)
{
    for (size_t i = 0; i < tensor->scales.n; i++)
        convert_from_integers(tensor->dtype, tensor->scratch, i, 1,
                              &(int64_t){zero_point_at(tensor, i)});
    return add_factors(graph, tensor, tensor->dtype,
                       tensor->scales.n ? (void *)tensor->scratch : &(int64_t){0});
}

static TenonOperand *convert(TenonGraph *graph, const Tensor *tensor, const char *opcode,
                             TenonOperand *x)
{
    TenonOperand *y =
        APPLY(graph, opcode, x, tensor_scale(graph, tensor), tensor_zero_point(graph, tensor));

    if (tensor->scales.n > 1)
        tenon_node_set_int(y->producer, "axis", tensor->axis);
    return y;
}

/* Files give these the shape of the blocks, or none. */
static TenonOperand *block_factors(TenonGraph *graph, const Tensor *factors, TenonDType dtype,
                                   TenonOperand *codes)
{
    TenonOperand *shape = JOIN(graph, lower_dims(graph, codes, 0, -1), INTS(graph, -1));

    return APPLY(graph, "Reshape", lower_cast(graph, factors->constant, dtype), shape);
}

static TenonOperand *dequantize_blocks(TenonGraph *graph, const Tensor *tensor, TenonOperand *codes)
{
    TenonOperand *y = APPLY(graph, "DequantizeLinear", codes,
                            block_factors(graph, tensor->block_scales, TENON_F32, codes));

    if (tensor->block_zero_points)
        tenon_node_set_input(y->producer, 2,
                             block_factors(graph, tensor->block_zero_points, tensor->dtype, codes));
    tenon_node_set_int(y->producer, "axis", -1);
    tenon_node_set_int(y->producer, "block_size", tensor->block_size);
    return y;
}

TenonOperand *tensor_dequantize(TenonGraph *graph, const Tensor *tensor, TenonOperand *codes)
{
    if (tensor->block_size > 0)
        return dequantize_blocks(graph, tensor, codes);
    if (!is_ggml(tensor))
        return convert(graph, tensor, "DequantizeLinear", codes);

    TenonOperand *y = APPLY(graph, "ggml::Dequantize", codes);

    tenon_node_set_string(y->producer, "format", tensor->type == TYPE_GGML_Q4_0 ? "q4_0" : "q8_0");
    return y;
}

TenonOperand *tensor_quantize(TenonGraph *graph, const Tensor *tensor, const char *opcode,
                              TenonOperand *real)
{
    return convert(graph, tensor, opcode, real);
}

void tensor_show_quantization(const Tensor *tensor, TenonOperand *operand)
{
    if (tensor_is_quantized(tensor) && tensor->scales.n == 1)
        tenon_operand_set_quantization(operand, flat_float_at(tensor->scales, 0),
                                       zero_point_at(tensor, 0));
}
