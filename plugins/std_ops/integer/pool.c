/* Max and average pooling of quantised bytes with channels last, and the rules that lead to it. */
#include <math.h>

#include "common/dtypes.h"
#include "common/lower.h"
#include "common/rules.h"
#include "common/shape.h"
#include "std_ops/integer/quantization.h"

static TenonStatus pool_create(TenonCall *call)
{
    const PoolForm *form = call->op->data;
    BytePixels *state = tenon_alloc(call, 1, sizeof *state);

    if (!state)
        return TENON_OUT_OF_MEMORY;
    state->meaning = byte_meaning(call->inputs[0]->dtype, tenon_attr(call, "x_zero")->i,
                                  tenon_attr(call, "x_scale")->f);
    if (form->kind == POOL_AVERAGE)
        state->codes = codes_read(call->node);
    call->state = state;
    return TENON_OK;
}

static TenonStatus pool_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const PoolForm *form = call->op->data;
    const PoolPlan *plan = call->plan;
    const MapKernels *kernels = integer_kernels(call->isa).map;
    BytePixels pixels = *(const BytePixels *)call->state;

    pixels.n_channels = plan->n_channels;
    pixels.x = call->inputs[0]->data;
    pixels.x_pitch = tenon_tensor_pitch(call->inputs[0]);
    pixels.y_pitch = tenon_tensor_pitch(call->outputs[0]);
    while (begin < end) {
        PoolStrip strip = pool_strip_at(call, begin, end, worker);

        pixels.y = (uint8_t *)call->outputs[0]->data + begin * pixels.y_pitch;
        (form->kind == POOL_MAX ? kernels->max : kernels->average)(&strip, &pixels);
        begin += strip.n_spans;
    }
    return TENON_OK;
}

static TenonStatus pool_run(TenonCall *call)
{
    const PoolPlan *plan = call->plan;
    size_t n_vector_loads = plan->max_taps * divide_up(plan->n_channels, 16);

    return tenon_parallel_for(call, plan->n_out_pixels, grain_for(n_vector_loads), pool_task, call);
}

#define POOL_OP(opcode, kind, is_global, ...)                                                      \
    (&(const TenonOp){TENON_OP_INIT, .domain = PRIVATE_DOMAIN, .name = (opcode),                   \
                      .dtypes = BYTE_DTYPES, .traits = TENON_PURE | TENON_PARTIAL_DIMS,            \
                      .data = POOL_FORM(kind, is_global, true), .infer = pool_infer,               \
                      .create = pool_create, .prepare = pool_prepare, .run = pool_run,             \
                      __VA_ARGS__})

/* `x_scale` is the input's scale over the output's. */
#define AVERAGE_OP(opcode, is_global, window_attributes)                                           \
    POOL_OP(opcode, POOL_AVERAGE, is_global, .infer_types = codes_infer_types,                     \
            .signature = "x: T pitched -> y: int8|uint8 pitched",                                  \
            .attributes = window_attributes "x_zero: int, x_scale: float, " CODES_ATTRIBUTES)

const TenonOp *const integer_pool_ops[] = {
    POOL_OP("IntegerMaxPool", POOL_MAX, false, .signature = "x: T pitched -> y: T pitched",
            .attributes = MAX_POOL_ATTRIBUTES),
    AVERAGE_OP("IntegerAveragePool", false, AVERAGE_POOL_ATTRIBUTES ", "),
    AVERAGE_OP("IntegerGlobalAveragePool", true, ""),
    NULL,
};

/* A MaxPool of bytes has expanded to a float one between two Casts. */
static TenonStatus integer_max_pool(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *pool = tenon_node_sole_source(node, 0);

    if (!tenon_node_is(pool, "MaxPool") || pool->n_outputs > 1 ||
        !tenon_node_is(node_source(pool, 0), "Cast") || pool->inputs[0]->type->dtype != TENON_F32)
        return TENON_DECLINED;

    TenonOperand *x = node_source(pool, 0)->inputs[0];

    if (!tenon_dtype_in(x->type->dtype, BYTE_DTYPES) || x->type->rank < 3 ||
        x->type->dtype != node->outputs[0]->type->dtype)
        return TENON_DECLINED;
    node_replace_channels_last(node, patch, PRIVATE_DOMAIN "::IntegerMaxPool", pool, x,
                               x->type->rank);
    return TENON_OK;
}

/* Declines unless @node quantises the sole result of @average, which reads dequantised bytes. */
static TenonStatus average_read(const TenonNode *node, const TenonNode *average,
                                Quantization *out_x, Quantization *out_y)
{
    if (average->inputs[0]->type->rank < 3)
        return TENON_DECLINED;
    TENON_TRY(quantization_of(node_source(average, 0), "DequantizeLinear", out_x));
    TENON_TRY(quantization_of(node, "QuantizeLinear", out_y));
    return isnormal(out_x->scale / out_y->scale) ? TENON_OK : TENON_DECLINED;
}

static void average_set(TenonNode *average, Quantization x, Quantization y)
{
    tenon_node_set_int(average, "x_zero", x.zero);
    tenon_node_set_float(average, "x_scale", x.scale / y.scale);
    codes_set(average, y);
}

static TenonStatus integer_average_pool(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *pool = tenon_node_sole_source(node, 0);
    bool is_global = tenon_node_is(pool, "GlobalAveragePool");
    Quantization x, y;

    if (!is_global && !tenon_node_is(pool, "AveragePool"))
        return TENON_DECLINED;
    TENON_TRY(average_read(node, pool, &x, &y));

    TenonOperand *codes = node_source(pool, 0)->inputs[0];
    const char *opcode = is_global ? INTEGER_GLOBAL_AVERAGE_POOL : INTEGER_AVERAGE_POOL;

    average_set(node_replace_channels_last(node, patch, opcode, pool, codes, codes->type->rank), x,
                y);
    return TENON_OK;
}

/* Declines unless the constant axes of @mean are those between the batch and the channels. */
static TenonStatus require_spatial_axes(const TenonNode *mean)
{
    const TenonValue *x = mean->inputs[0]->type;
    uint32_t mask = 0;
    IntList axes;

    TENON_TRY(node_axes_read(mean, 1, &axes));
    for (int i = 0; i < axes.n; i++) {
        int64_t axis = axes.at[i];

        if (axis < -x->rank || axis >= x->rank)
            return TENON_DECLINED;
        mask |= BIT(axis < 0 ? axis + x->rank : axis);
    }
    return mask == BIT(x->rank - 1) - 2 ? TENON_OK : TENON_DECLINED;
}

/* Where channels are last already, a global average is a ReduceMean. */
static TenonStatus integer_mean(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *mean = tenon_node_sole_source(node, 0);
    int64_t axes[TENON_MAX_RANK];
    Quantization x, y;

    if (!tenon_node_is(mean, "ReduceMean"))
        return TENON_DECLINED;
    TENON_TRY(average_read(node, mean, &x, &y));
    TENON_TRY(require_spatial_axes(mean));

    TenonOperand *result =
        APPLY(patch, INTEGER_GLOBAL_AVERAGE_POOL, node_source(mean, 0)->inputs[0]);
    size_t n_axes = (size_t)mean->inputs[0]->type->rank - 2;

    average_set(result->producer, x, y);
    for (size_t i = 0; i < n_axes; i++)
        axes[i] = (int64_t)i + 1;
    if (!tenon_node_attr(mean, "keepdims")->i)
        result = APPLY(patch, "Squeeze", result, lower_ints(patch, n_axes, axes));
    tenon_graph_replace(patch, node->outputs[0], result);
    return TENON_OK;
}

const TenonRule *const integer_pool_rules[] = {
    RULE(integer_max_pool, "Cast", TENON_PHASE_SIMPLIFY),
    RULE(integer_average_pool, "QuantizeLinear", TENON_PHASE_SIMPLIFY),
    RULE(integer_mean, "QuantizeLinear", TENON_PHASE_SIMPLIFY),
    NULL,
};
