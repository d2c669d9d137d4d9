/* Operators that make a tensor from a few numbers: Constant, ConstantOfShape and Range. */
#include <math.h>

#include "common/dtypes.h"
#include "common/reals.h"
#include "std_ops/movement/movement.h"

/* The tensor that an attribute stands for, with room for what it points to. */
typedef struct {
    TenonTensor tensor;
    int64_t length;
    TenonString string;
} Literal;

static const TenonTensor *literal_of(Literal *literal, TenonDType dtype, int rank, const void *data)
{
    literal->tensor = (TenonTensor){TENON_VALUE_INIT, .dtype = dtype, .rank = rank,
                                    .dims = &literal->length, .data = (void *)data};
    return &literal->tensor;
}

/* The value of a Constant that has one attribute; good as long as @literal. */
static const TenonTensor *constant_value(const TenonCall *call, Literal *literal)
{
    const TenonAttr *attr = call->node->attrs[0];

    literal->length = (int64_t)attr->n_values;
    switch (attr->kind) {
    case TENON_ATTR_INT:
        return literal_of(literal, TENON_I64, 0, &attr->i);
    case TENON_ATTR_INTS:
        return literal_of(literal, TENON_I64, 1, attr->ints);
    case TENON_ATTR_FLOAT:
        return literal_of(literal, TENON_F32, 0, &attr->f);
    case TENON_ATTR_FLOATS:
        return literal_of(literal, TENON_F32, 1, attr->floats);
    case TENON_ATTR_STRING:
        literal->string = (TenonString){attr->s, strlen(attr->s)};
        return literal_of(literal, TENON_STRING, 0, &literal->string);
    case TENON_ATTR_STRINGS:
        return literal_of(literal, TENON_STRING, 1, attr->strings);
    default:
        return attr->value;
    }
}

static TenonStatus constant_infer_types(TenonCall *call)
{
    Literal literal;

    if (call->node->n_attrs != 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "needs one value attribute, but has %zu",
                          call->node->n_attrs);
    return tenon_set_dtype(call, 0, constant_value(call, &literal)->dtype);
}

static TenonStatus constant_infer(TenonCall *call)
{
    Literal literal;
    const TenonTensor *value = constant_value(call, &literal);

    return tenon_set_shape(call, 0, value->rank, value->dims);
}

static TenonStatus constant_run(TenonCall *call)
{
    Literal literal;

    return tenon_set_output(call, 0, constant_value(call, &literal));
}

static const TenonOp constant = {
    TENON_OP_INIT,
    .name = "Constant",
    .signature = "-> output: tensor",
    .attributes = "value?: tensor, sparse_value?: tensor, value_int?: int, value_ints?: ints, "
                  "value_float?: float, value_floats?: floats, value_string?: string, "
                  "value_strings?: strings",
    .traits = TENON_PURE,
    .infer_types = constant_infer_types,
    .infer = constant_infer,
    .run = constant_run,
};

static TenonStatus constant_of_shape_infer_types(TenonCall *call)
{
    const TenonTensor *value = tenon_attr(call, "value")->value;

    if (value && value->n_elements != 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "value must have one element, but is %s",
                          tenon_describe(call, value));
    return tenon_set_dtype(call, 0, value ? value->dtype : TENON_F32);
}

static TenonStatus constant_of_shape_infer(TenonCall *call)
{
    IntList dims;

    if (!input_is_settled(call, 0))
        return output_set_rank(call, input_length(call, 0));
    TENON_TRY(dims_read(call, 0, "shape", &dims));
    return tenon_set_shape(call, 0, dims.n, dims.at);
}

/* Fills a tensor whose elements are narrower than a byte, and clears the bits after the last. */
static void packed_fill(const TenonTensor *y, unsigned element)
{
    size_t n_bits = tenon_dtype_info(y->dtype).n_bits, n_bytes = tenon_tensor_n_bytes(y);
    uint8_t *bytes = y->data;

    memset(bytes, (int)(n_bits == 4 ? (element & 0xf) * 0x11 : (element & 3) * 0x55), n_bytes);
    bytes[n_bytes - 1] >>= 8 * n_bytes - n_bits * y->n_elements;
}

static TenonStatus constant_of_shape_run(TenonCall *call)
{
    const TenonTensor *value = tenon_attr(call, "value")->value;

    if (!value || element_size_of(value) > 0)
        return output_fill(call, value ? value->data : NULL);
    packed_fill(call->outputs[0], *(const uint8_t *)value->data);
    return TENON_OK;
}

static const TenonOp constant_of_shape = {
    TENON_OP_INIT,
    .name = "ConstantOfShape",
    .since = 9,
    .signature = "shape: int32|int64 value -> output: tensor",
    .attributes = "value?: tensor",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer_types = constant_of_shape_infer_types,
    .infer = constant_of_shape_infer,
    .run = constant_of_shape_run,
};

static double real_of(const TenonTensor *scalar)
{
    return real_read(scalar->dtype == TENON_F64, scalar->data, 0);
}

static TenonStatus range_count_reals(const TenonCall *call, int64_t *out_count)
{
    double start = real_of(call->inputs[0]), limit = real_of(call->inputs[1]);
    double delta = real_of(call->inputs[2]);
    double span = call->inputs[0]->dtype == TENON_F32 ? (float)(limit - start) : limit - start;
    double count = ceil(span / delta);

    if (delta == 0 || !(count < 0x1p62))
        return tenon_fail(call, TENON_INVALID_DATA, "cannot count from %g to %g in steps of %g",
                          start, limit, delta);
    *out_count = count > 0 ? (int64_t)count : 0;
    return TENON_OK;
}

static TenonStatus range_count_integers(const TenonCall *call, int64_t *out_count)
{
    int64_t start = tensor_int_at(call->inputs[0], 0), limit = tensor_int_at(call->inputs[1], 0);
    int64_t delta = tensor_int_at(call->inputs[2], 0);
    uint64_t count = delta == 0 ? UINT64_MAX : steps_between(start, limit, delta);

    if (count > INT64_MAX)
        return tenon_fail(call, TENON_INVALID_DATA,
                          "cannot count from %" PRId64 " to %" PRId64 " in steps of %" PRId64,
                          start, limit, delta);
    *out_count = (int64_t)count;
    return TENON_OK;
}

static TenonStatus range_infer(TenonCall *call)
{
    static const char *const names[] = {"start", "limit", "delta"};
    TenonDType dtype = call->inputs[0]->dtype;
    bool is_readable = !tenon_dtype_in(dtype, NARROW_FLOATS);
    int64_t count = TENON_UNKNOWN;

    for (size_t i = 0; i < N_ITEMS(names); i++) {
        TENON_TRY(require_scalar(call, i, names[i]));
        is_readable &= input_is_settled(call, i);
    }
    if (is_readable)
        TENON_TRY(tenon_dtype_in(dtype, TENON_FLOATS) ? range_count_reals(call, &count)
                                                      : range_count_integers(call, &count));
    return tenon_set_shape(call, 0, 1, &count);
}

static TenonStatus range_run(TenonCall *call)
{
    const TenonTensor *y = call->outputs[0];

    switch (y->dtype) {
#define COUNT_IN(Wide, T, dtype)                                                                   \
    case dtype: {                                                                                  \
        Wide start = *(const T *)call->inputs[0]->data, delta = *(const T *)call->inputs[2]->data; \
                                                                                                   \
        for (size_t i = 0; i < y->n_elements; i++)                                                 \
            ((T *)y->data)[i] = (T)(start + (Wide)i * delta);                                      \
        break;                                                                                     \
    }
        COUNT_IN(double, float, TENON_F32)
        COUNT_IN(double, double, TENON_F64)
        COUNT_IN(uint64_t, int16_t, TENON_I16)
        COUNT_IN(uint64_t, int32_t, TENON_I32)
        COUNT_IN(uint64_t, int64_t, TENON_I64)
    default:
        break;
    }
    return TENON_OK;
}

/* No element is a running sum, so `stash_type` has no error to keep down. */
static const TenonOp range = {
    TENON_OP_INIT,
    .name = "Range",
    .since = 11,
    .signature = "start: T value, limit: T value, delta: T value -> output: T",
    .attributes = "stash_type: int = 1",
    .dtypes = TENON_FLOATS | TENON_DTYPES(TENON_I16, TENON_I32, TENON_I64),
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = range_infer,
    .run = range_run,
    .expand = lower_widen,
};

const TenonOp *const constant_ops[] = {&constant, &constant_of_shape, &range, NULL};
