/* QuantizeLinear and DequantizeLinear: real = (quantised - zero point) * scale. */
#include <math.h>

#include "common/convert.h"
#include "common/dtypes.h"
#include "common/lower.h"
#include "common/rules.h"
#include "std_ops/compressed/compressed.h"
#include "std_ops/integer/integer.h"
#include "std_ops/quantize/kernels.h"
#include "std_ops/quantize/quantize.h"
#include "std_ops/quantize/scales.h"

#define QUANTIZED_DTYPES                                                                           \
    (BYTE_DTYPES | TENON_DTYPES(TENON_U16, TENON_I16, TENON_I32) | SUB_BYTE_DTYPES |               \
     (FLOAT8_DTYPES & ~TENON_DTYPES(TENON_F8E8M0)))

/* Part of a run, as doubles. */
typedef struct {
    size_t n;
    double x[CONVERT_CHUNK], scale[CONVERT_CHUNK], zero[CONVERT_CHUNK];
} Chunk;

typedef struct {
    TenonDType operands; /* what x and the scale are rounded to, if anything */
    TenonDType quotient;
    double lowest, highest;
    ConvertMode mode;
} QuantizeState;

/* Reads the scales or zero points of @n elements; an input that is left out is all zeros. */
static void parameters_read(const TenonTensor *tensor, size_t at, size_t step, size_t n,
                            double *out_values)
{
    out_values[0] = 0;
    if (tensor)
        convert_to_doubles(tensor->dtype, tensor->data, at, step ? n : 1, out_values);
    for (size_t i = 1; (!tensor || !step) && i < n; i++)
        out_values[i] = out_values[0];
}

static void chunk_read(const TenonCall *call, const ScaleRun *run, size_t n_done, Chunk *out_chunk)
{
    const TenonTensor *x = call->inputs[0];
    size_t n = MIN(run->n - n_done, CONVERT_CHUNK), at = run->at + n_done * run->step;

    out_chunk->n = n;
    convert_to_doubles(x->dtype, x->data, run->first + n_done, n, out_chunk->x);
    parameters_read(call->inputs[SCALE], at, run->step, n, out_chunk->scale);
    parameters_read(tenon_input(call, ZERO_POINT), at, run->step, n, out_chunk->zero);
}

/* Whether a kernel can do @run between these two tensors, and with what. */
static bool byte_scale_read(const TenonCall *call, const ScaleRun *run, const TenonTensor *real,
                            const TenonTensor *quantized, ByteScale *out_scale)
{
    const TenonTensor *scale = call->inputs[SCALE];
    double zero;

    if (run->step != 0 || real->dtype != TENON_F32 || scale->dtype != TENON_F32 ||
        !tenon_dtype_in(quantized->dtype, BYTE_DTYPES))
        return false;
    parameters_read(tenon_input(call, ZERO_POINT), run->at, 0, 1, &zero);
    *out_scale = (ByteScale){((const float *)scale->data)[run->at], (float)zero,
                             quantized->dtype == TENON_I8};
    return true;
}

/* Gives output 0 the type that `output_dtype` names, else @usual. */
static TenonStatus set_output_dtype(TenonCall *call, TenonDType usual, uint64_t allowed,
                                    TenonDType *out_dtype)
{
    int64_t named = tenon_attr(call, "output_dtype")->i;

    TENON_TRY(tenon_set_dtype(call, 0, named ? named : usual));
    *out_dtype = named ? (TenonDType)named : usual;
    if (!tenon_dtype_in(*out_dtype, allowed))
        return tenon_fail(call, TENON_UNSUPPORTED_TYPE, "the output cannot be %s",
                          tenon_dtype_name(*out_dtype));
    return TENON_OK;
}

static TenonStatus quantize_infer_types(TenonCall *call)
{
    const TenonTensor *zero = tenon_input(call, ZERO_POINT);
    int64_t precision = tenon_attr(call, "precision")->i;
    TenonDType dtype;

    TENON_TRY(set_output_dtype(call, zero ? zero->dtype : TENON_U8, QUANTIZED_DTYPES, &dtype));
    if (zero && zero->dtype != dtype)
        return tenon_fail(call, TENON_TYPE_MISMATCH, "output_dtype is %s, but the zero point is %s",
                          tenon_dtype_name(dtype), tenon_dtype_name(zero->dtype));
    if (precision != 0 && (precision < 0 || precision >= N_DTYPES ||
                           !tenon_dtype_in((TenonDType)precision, TENON_FLOATS)))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "precision %" PRId64 " is not a float type of 16 bits or more",
                          precision);
    return TENON_OK;
}

/* The type in which to divide by a scale of type @scale. */
static TenonDType usual_precision(TenonDType scale)
{
    return scale == TENON_I32 ? TENON_F64 : scale == TENON_F8E8M0 ? TENON_F32 : scale;
}

static TenonStatus quantize_create(TenonCall *call)
{
    QuantizeState *state = tenon_alloc(call, 1, sizeof *state);

    if (!state)
        return TENON_OUT_OF_MEMORY;
    state->operands = (TenonDType)tenon_attr(call, "precision")->i;
    state->quotient =
        state->operands ? state->operands : usual_precision(call->inputs[SCALE]->dtype);
    state->mode.overflows = tenon_attr(call, "saturate")->i == 0;
    convert_range(call->outputs[0]->dtype, &state->lowest, &state->highest);
    call->state = state;
    return TENON_OK;
}

static void quantize_chunk(const QuantizeState *state, bool is_integral, Chunk *chunk)
{
    if (state->operands) {
        convert_round(state->operands, chunk->n, chunk->x);
        convert_round(state->operands, chunk->n, chunk->scale);
    }
    for (size_t i = 0; i < chunk->n; i++)
        chunk->x[i] /= chunk->scale[i];
    convert_round(state->quotient, chunk->n, chunk->x);
    for (size_t i = 0; i < chunk->n; i++) {
        double steps = (is_integral ? rint(chunk->x[i]) : chunk->x[i]) + chunk->zero[i];

        chunk->x[i] = is_integral ? MIN(MAX(steps, state->lowest), state->highest) : steps;
    }
}

static void quantize_visit(const TenonCall *call, const ScaleRun *run)
{
    const QuantizeState *state = call->state;
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];
    ByteScale scale;
    Chunk chunk;

    if (state->quotient == TENON_F32 && byte_scale_read(call, run, x, y, &scale)) {
        quantize_kernels(call->isa)->quantize(run->n, (const float *)x->data + run->first, scale,
                                              (uint8_t *)y->data + run->first);
        return;
    }
    for (size_t n_done = 0; n_done < run->n; n_done += chunk.n) {
        chunk_read(call, run, n_done, &chunk);
        quantize_chunk(state, dtype_is_integral(y->dtype), &chunk);
        convert_from_doubles(y->dtype, y->data, run->first + n_done, chunk.n, chunk.x, state->mode);
    }
}

static TenonStatus quantize_run(TenonCall *call)
{
    return scales_walk(call, quantize_visit);
}

static const TenonOp quantize = {
    TENON_OP_INIT,
    .name = "QuantizeLinear",
    .since = 10,
    .signature = "x: floats|int32, scale: floats|int32|float8e8m0, zero_point?: T -> y: U",
    .attributes =
        SCALES_ATTRIBUTES ", output_dtype: int = 0, precision: int = 0, saturate: int = 1",
    .dtypes = QUANTIZED_DTYPES,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer_types = quantize_infer_types,
    .infer = scales_infer,
    .create = quantize_create,
    .prepare = scales_prepare,
    .run = quantize_run,
};

static TenonStatus dequantize_infer_types(TenonCall *call)
{
    TenonDType dtype;

    return set_output_dtype(call, usual_precision(call->inputs[SCALE]->dtype), TENON_FLOATS,
                            &dtype);
}

static void dequantize_visit(const TenonCall *call, const ScaleRun *run)
{
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];
    ByteScale scale;
    Chunk chunk;

    if (byte_scale_read(call, run, y, x, &scale)) {
        quantize_kernels(call->isa)->dequantize(run->n, (const uint8_t *)x->data + run->first,
                                                scale, (float *)y->data + run->first);
        return;
    }
    for (size_t n_done = 0; n_done < run->n; n_done += chunk.n) {
        chunk_read(call, run, n_done, &chunk);
        for (size_t i = 0; i < chunk.n; i++)
            chunk.x[i] = (chunk.x[i] - chunk.zero[i]) * chunk.scale[i];
        convert_from_doubles(y->dtype, y->data, run->first + n_done, chunk.n, chunk.x,
                             (ConvertMode){0});
    }
}

static TenonStatus dequantize_run(TenonCall *call)
{
    return scales_walk(call, dequantize_visit);
}

/* Whether a product takes @x as its weights, as they are or transposed. */
static bool is_weights(const TenonOperand *x)
{
    while (x->n_users == 1 && tenon_node_is(x->users[0], "Transpose") &&
           x->users[0]->n_outputs == 1 && x->users[0]->outputs[0])
        x = x->users[0]->outputs[0];
    for (size_t i = 0; i < x->n_users; i++) {
        const TenonNode *user = x->users[i];

        if (tenon_node_input(user, 1) == x && node_is_among(user, "Conv|MatMul|Gemm|ConvTranspose"))
            return true;
    }
    return false;
}

static TenonStatus dequantize_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonNode *node = call->node;
    const TenonTensor *scale = call->inputs[SCALE], *zero = tenon_input(call, ZERO_POINT);

    for (size_t i = 0; i < node->n_inputs; i++)
        if (node->inputs[i] && !node->inputs[i]->is_constant)
            return TENON_DECLINED;
    if (!tenon_dtype_in(call->inputs[0]->dtype, BYTE_DTYPES) || scale->dtype != TENON_F32 ||
        call->outputs[0]->dtype != TENON_F32 || scale->rank > 1 || (zero && zero->rank > 1) ||
        tenon_attr(call, "block_size")->i != 0 || !is_weights(node->outputs[0]))
        return blocks_hold_linear(call, patch);

    TenonOperand *y = lower_apply(patch, DEQUANTIZE_WEIGHTS, node->n_inputs, node->inputs);

    tenon_node_set_int(y->producer, "axis", tenon_attr(call, "axis")->i);
    return lower_to(call, patch, y);
}

static const TenonOp dequantize = {
    TENON_OP_INIT,
    .name = "DequantizeLinear",
    .since = 10,
    .signature = "x: T, scale: floats|float8e8m0, zero_point?: T -> y: U",
    .attributes = SCALES_ATTRIBUTES ", output_dtype: int = 0",
    .dtypes = QUANTIZED_DTYPES,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer_types = dequantize_infer_types,
    .infer = scales_infer,
    .prepare = scales_prepare,
    .run = dequantize_run,
    .expand = dequantize_expand,
};

static const TenonOp dequantize_weights = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "DequantizeWeights",
    .signature = "x: T, scale: float32, zero_point?: T -> y: float32",
    .attributes = SCALES_ATTRIBUTES,
    .dtypes = BYTE_DTYPES,
    .traits = TENON_PARTIAL_DIMS,
    .infer = scales_infer,
    .prepare = scales_prepare,
    .run = dequantize_run,
};

const TenonOp *const quantize_linear_ops[] = {&quantize, &dequantize, &dequantize_weights, NULL};
