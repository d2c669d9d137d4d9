/* A product's weights and bias as integers, with any BatchNormalization after it folded in. */
#include "common/convert.h"
#include "common/rules.h"
#include "low_precision/quantize.h"
#include "low_precision/rounding.h"

/* A bias starts the 32-bit sum of the products, so it may fill only half of that. */
#define MAX_BIAS_CODE 0x1p30

enum { GAIN, SHIFT, MEAN, VARIANCE, N_STATISTICS };

typedef struct {
    double factor; /* for its weights */
    double bias, largest;
    float scale;
} Channel;

/* The weights as [n_outer, n_channels, n_inner]. */
typedef struct {
    const TenonTensor *weights;
    int axis;
    size_t n_outer, n_channels, n_inner;
    Channel *channels;
    bool has_bias;
} Product;

static bool is_vector_of(const TenonOperand *operand, int64_t length)
{
    return operand_is_f32(operand) && operand_is_literal(operand) && operand->type->rank == 1 &&
           operand->type->dims[0] == length;
}

bool norm_can_fold(const TenonNode *node, const TenonNode *norm)
{
    const TenonValue *weights = node->inputs[1]->type;
    const TenonOperand *bias = tenon_node_input(node, 2);

    if (!tenon_node_is(node, "Conv") || weights->rank < 1 || norm->n_outputs != 1 ||
        node_int(norm, "training_mode", 0) || (bias && !is_vector_of(bias, weights->dims[0])))
        return false;
    for (size_t i = 0; i < N_STATISTICS; i++)
        if (!is_vector_of(tenon_node_input(norm, i + 1), weights->dims[0]))
            return false;
    return true;
}

/* The axis of the weights that has one place for each output channel, or -1. */
static int find_channel_axis(const TenonNode *node, int rank)
{
    if (tenon_node_is(node, "Conv"))
        return 0;
    if (tenon_node_is(node, "ConvTranspose"))
        return node_int(node, "group", 1) == 1 ? 1 : -1;
    return rank == 2 ? !node_int(node, "transB", 0) : -1;
}

static void split_axes(const TenonNode *node, Product *product)
{
    const TenonTensor *weights = product->weights;
    size_t sizes[] = {1, 1, 1};

    product->axis = find_channel_axis(node, weights->rank);
    for (int axis = 0; axis < weights->rank; axis++)
        sizes[(axis >= product->axis) + (axis > product->axis)] *= (size_t)weights->dims[axis];
    product->n_outer = sizes[0];
    product->n_channels = sizes[1];
    product->n_inner = sizes[2];
}

static TenonStatus read_channels(const Layer *layer, Product *product)
{
    const TenonNode *node = layer->node;
    const TenonTensor *bias = NULL, *statistics[N_STATISTICS] = {0};
    double epsilon = layer->norm ? node_float(layer->norm, "epsilon", 1e-5F) : 0;

    if (is_vector_of(tenon_node_input(node, 2), (int64_t)product->n_channels) &&
        node_float(node, "alpha", 1) == 1 && node_float(node, "beta", 1) == 1)
        TENON_TRY(operand_literal(node->inputs[2], &bias));
    for (size_t i = 0; layer->norm && i < N_STATISTICS; i++)
        TENON_TRY(operand_literal(layer->norm->inputs[i + 1], &statistics[i]));
    product->has_bias = bias || layer->norm;

    for (size_t c = 0; c < product->n_channels; c++) {
        double of[N_STATISTICS] = {[GAIN] = 1, [VARIANCE] = 1};
        Channel *channel = &product->channels[c];

        for (size_t i = 0; i < N_STATISTICS && statistics[i]; i++)
            of[i] = ((const float *)statistics[i]->data)[c];
        channel->factor = of[GAIN] / sqrt(of[VARIANCE] + epsilon);
        channel->bias =
            ((bias ? ((const float *)bias->data)[c] : 0) - of[MEAN]) * channel->factor + of[SHIFT];
        if (!isfinite((float)channel->bias))
            return TENON_DECLINED;
    }
    return TENON_OK;
}

static TenonStatus find_largest(const Product *product)
{
    const float *weight = product->weights->data;

    for (size_t row = 0; row < product->n_outer; row++) {
        for (Channel *c = product->channels; c < product->channels + product->n_channels; c++) {
            for (size_t i = 0; i < product->n_inner; i++) {
                double magnitude = fabs(*weight++ * c->factor);

                if (!(magnitude <= FLT_MAX))
                    return TENON_DECLINED;
                c->largest = MAX(c->largest, magnitude);
            }
        }
    }
    return TENON_OK;
}

/* A scale is as fine as the weights allow, unless the bias would then overflow. */
static TenonStatus choose_scales(const Settings *settings, const Layer *layer, float input_scale,
                                 const Product *product)
{
    double max_code = layer->is_raised ? INT16_MAX : INT8_MAX >> settings->reduces_range;
    Channel *end = product->channels + product->n_channels;
    float coarsest = 0;

    for (Channel *c = product->channels; c < end; c++) {
        double for_bias = layer->is_raised ? 0 : fabs(c->bias) / input_scale / MAX_BIAS_CODE;

        c->scale = (float)fmax(c->largest / max_code, for_bias);
        coarsest = MAX(coarsest, c->scale);
    }
    for (Channel *c = product->channels; c < end; c++) {
        if (!settings->is_per_channel || c->scale == 0)
            c->scale = coarsest > 0 ? coarsest : 1;
        c->scale = fmaxf(c->scale, 2 * FLT_MIN / MIN(input_scale, 1));
        if (!isfinite(2 * c->scale * MAX(input_scale, 1)))
            return TENON_DECLINED;
        if (settings->powers == POWERS_FOR_ALL)
            c->scale = power_of_two_above(c->scale);
    }
    return TENON_OK;
}

static TenonStatus vector_new(const TenonNode *node, TenonDType dtype, int rank, size_t length,
                              TenonValue **out_vector)
{
    return tenon_value_new(node,
                           &(TenonValue){TENON_VALUE_INIT, .dtype = dtype, .rank = rank,
                                         .dims = (int64_t[]){(int64_t)length}},
                           out_vector);
}

/* Gives @quantized, which has its values, scales and zero points. */
static TenonStatus make_scales(const Settings *settings, const TenonNode *node,
                               const Product *product, float factor, Quantized *quantized)
{
    bool is_vector = settings->is_per_channel && product->axis >= 0;

    TENON_TRY(vector_new(node, TENON_F32, is_vector, product->n_channels, &quantized->scales));
    for (size_t c = 0; c < quantized->scales->n_elements; c++)
        ((float *)quantized->scales->data)[c] = product->channels[c].scale * factor;
    return vector_new(node, quantized->values->dtype, is_vector, product->n_channels,
                      &quantized->zero_points);
}

/* How many neighbouring weights of a channel meet one input channel. */
static size_t count_taps(const TenonNode *node, const TenonTensor *weights)
{
    size_t n_taps = 1;

    for (int axis = 2; axis < weights->rank && !tenon_node_is(node, "MatMul"); axis++)
        n_taps *= (size_t)weights->dims[axis];
    return n_taps;
}

/* @scratch has three times as many places as the channel has weights. */
static void code_channel(const Product *product, size_t c, double *scratch, const Layer *layer)
{
    size_t n_inner = product->n_inner, n = product->n_outer * n_inner;
    size_t n_taps = count_taps(layer->node, product->weights);
    double factor = product->channels[c].factor / product->channels[c].scale;
    double *exact = scratch, *codes = scratch + n;
    TenonValue *values = layer->weights.values;

    for (size_t row = 0; row < product->n_outer; row++)
        convert_to_doubles(TENON_F32, product->weights->data,
                           (row * product->n_channels + c) * n_inner, n_inner,
                           exact + row * n_inner);
    for (size_t i = 0; i < n; i++)
        exact[i] *= factor;
    round_channel(n / n_taps, n_taps, exact, scratch + 2 * n, codes);
    for (size_t row = 0; row < product->n_outer; row++)
        convert_from_doubles(values->dtype, values->data, (row * product->n_channels + c) * n_inner,
                             n_inner, codes + row * n_inner, (ConvertMode){0});
}

static TenonStatus make_codes(const Product *product, Layer *layer)
{
    const TenonTensor *weights = product->weights;
    TenonValue type = {TENON_VALUE_INIT, .dtype = layer->is_raised ? TENON_I16 : TENON_I8,
                       .rank = weights->rank, .dims = weights->dims};
    g_autoptr(TenonValue) scratch = NULL;

    TENON_TRY(tenon_value_new(layer->node, &type, &layer->weights.values));
    TENON_TRY(
        vector_new(layer->node, TENON_F64, 1, 3 * product->n_outer * product->n_inner, &scratch));
    for (size_t c = 0; c < product->n_channels && weights->n_elements > 0; c++)
        code_channel(product, c, scratch->data, layer);
    return TENON_OK;
}

/* Between two 16-bit factors, 32 bits hold no bias worth having; so there it stays float. */
static TenonStatus make_bias(const Settings *settings, const Product *product, float input_scale,
                             Layer *layer)
{
    TenonDType dtype = layer->is_raised ? TENON_F32 : TENON_I32;

    TENON_TRY(vector_new(layer->node, dtype, 1, product->n_channels, &layer->bias.values));
    for (size_t at = 0; at < product->n_channels; at++) {
        const Channel *c = &product->channels[at];

        element_write(dtype, layer->bias.values->data, at,
                      layer->is_raised ? c->bias : nearbyint(c->bias / (c->scale * input_scale)));
    }
    return layer->is_raised
               ? TENON_OK
               : make_scales(settings, layer->node, product, input_scale, &layer->bias);
}

TenonStatus weights_quantize(const Settings *settings, float input_scale, Layer *layer)
{
    Product product = {0};

    TENON_TRY(operand_literal(layer->node->inputs[1], &product.weights));
    split_axes(layer->node, &product);

    g_autofree Channel *channels = g_try_new0(Channel, product.n_channels + 1);

    if (!channels)
        return tenon_fail(layer->node, TENON_OUT_OF_MEMORY, "there is no memory for %zu channels",
                          product.n_channels);
    product.channels = channels;
    layer->weights.axis = product.axis;
    TENON_TRY(read_channels(layer, &product));
    TENON_TRY(find_largest(&product));
    TENON_TRY(choose_scales(settings, layer, input_scale, &product));
    TENON_TRY(make_codes(&product, layer));
    TENON_TRY(make_scales(settings, layer->node, &product, 1, &layer->weights));
    return product.has_bias ? make_bias(settings, &product, input_scale, layer) : TENON_OK;
}
