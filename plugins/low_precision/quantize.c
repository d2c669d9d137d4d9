/* The `quantize` transform: writes a plan into its graph, as QuantizeLinear and DequantizeLinear
 * nodes around the layers. A float result keeps its name, so that models can be compared. */
#include "low_precision/quantize.h"

#include "common/convert.h"
#include "common/util.h"
#include "low_precision/opset.h"

typedef struct {
    Plan *plan;
    TenonGraph *graph;
    GHashTable *rounded[2]; /* for 8 and 16 bits: a float operand to its rounded twin */
    GHashTable *weights;    /* float weights to the latest layer that has quantised them */
} Writer;

static TenonOperand *add_constant(const Writer *writer, const TenonOperand *base,
                                  const char *suffix, const TenonValue *value)
{
    return operand_name_after(tenon_graph_add_constant(writer->graph, NULL, value), base, suffix);
}

/* Yields the node's output. The node has no name, since only operands' are made unique on saving.
 */
static TenonOperand *add_node(const Writer *writer, const char *opcode, const TenonOperand *base,
                              const char *suffix, size_t n_inputs, TenonOperand *const *inputs)
{
    TenonNode *node = tenon_graph_add_node(writer->graph, opcode, writer->plan->opset, NULL,
                                           n_inputs, inputs, 1, NULL);

    return operand_name_after(node->outputs[0], base, suffix);
}

/* Quantises and dequantises @x, under names made from @base's. */
static TenonOperand *add_rounding(const Writer *writer, const TenonOperand *base, TenonOperand *x,
                                  Coding coding)
{
    int32_t zero_bytes;

    element_write(coding.dtype, &zero_bytes, 0, coding.zero_point);

    bool is_wide = tenon_dtype_size(coding.dtype) > 1;
    TenonOperand *scale =
        add_constant(writer, base, "_scale",
                     &(TenonValue){TENON_VALUE_INIT, .dtype = TENON_F32, .data = &coding.scale});
    TenonOperand *zero =
        add_constant(writer, base, "_zero_point",
                     &(TenonValue){TENON_VALUE_INIT, .dtype = coding.dtype, .data = &zero_bytes});
    TenonOperand *codes =
        add_node(writer, "QuantizeLinear", base, is_wide ? "_quantized16" : "_quantized",
                 LIST(TenonOperand *, x, scale, zero));
    TenonOperand *y =
        add_node(writer, "DequantizeLinear", base, is_wide ? "_dequantized16" : "_dequantized",
                 LIST(TenonOperand *, codes, scale, zero));

    tenon_operand_set_type(y, base->type);
    return y;
}

static GHashTable *rounded_to(const Writer *writer, TenonDType dtype)
{
    return writer->rounded[tenon_dtype_size(dtype) > 1];
}

static Coding coding_of(const Writer *writer, const TenonOperand *operand, TenonDType dtype)
{
    return coding_for(&writer->plan->settings, dtype, *plan_range(writer->plan, operand));
}

/* Only layers read the twin, so float nodes beside them lose nothing. */
static void write_input(const Writer *writer, const Layer *layer, size_t index)
{
    TenonOperand *x = layer->node->inputs[index];
    TenonOperand *twin = g_hash_table_lookup(rounded_to(writer, layer->dtype), x);

    if (!twin) {
        twin = add_rounding(writer, x, x, coding_of(writer, x, layer->dtype));
        g_hash_table_insert(rounded_to(writer, layer->dtype), x, twin);
    }
    tenon_node_set_input(layer->node, index, twin);
}

static TenonOperand *add_quantized(const Writer *writer, const TenonOperand *base,
                                   const Quantized *quantized)
{
    const TenonValue *scales = quantized->scales;

    if (!scales)
        return add_constant(writer, base, "_folded", quantized->values);

    TenonOperand *inputs[3];

    inputs[0] = add_constant(writer, base, "_quantized", quantized->values);
    inputs[1] = add_constant(writer, base, "_scale", scales);
    inputs[2] = add_constant(writer, base, "_zero_point", quantized->zero_points);

    TenonOperand *y = add_node(writer, "DequantizeLinear", base, "_dequantized", 3, inputs);

    if (scales->rank > 0)
        tenon_node_set_int(y->producer, "axis", quantized->axis);
    return y;
}

static bool tensors_are_equal(const TenonTensor *a, const TenonTensor *b)
{
    return a->dtype == b->dtype && a->rank == b->rank && a->n_elements == b->n_elements &&
           (a->n_elements == 0 || memcmp(a->data, b->data, tenon_tensor_n_bytes(a)) == 0);
}

static void write_weights(const Writer *writer, Layer *layer)
{
    TenonNode *node = layer->node;
    TenonOperand *weights = node->inputs[1], *bias = tenon_node_input(node, 2);
    const Layer *other = g_hash_table_lookup(writer->weights, weights);
    bool is_shared = other && other->weights.axis == layer->weights.axis &&
                     tensors_are_equal(other->weights.scales, layer->weights.scales) &&
                     tensors_are_equal(other->weights.values, layer->weights.values);

    tenon_node_set_input(node, 1,
                         is_shared ? other->node->inputs[1]
                                   : add_quantized(writer, weights, &layer->weights));
    g_hash_table_insert(writer->weights, weights, layer);
    if (layer->bias.values)
        tenon_node_set_input(
            node, 2,
            add_quantized(writer, layer->norm ? layer->norm->inputs[2] : bias, &layer->bias));
}

/* Puts @replacement in the place of the layer's result, under its name. */
static void replace_result(const Writer *writer, Layer *layer, TenonOperand *replacement)
{
    TenonOperand *result = layer->result;

    tenon_graph_replace(writer->graph, result, replacement);
    tenon_operand_set_name(replacement, result->name);
    operand_name_after(result, result, "_unrounded");
    g_hash_table_insert(writer->plan->ranges, replacement,
                        g_memdup2(plan_range(writer->plan, result), sizeof(Range)));
    layer->result = replacement;
}

static void bypass_norm(const Writer *writer, Layer *layer)
{
    if (layer->clip)
        tenon_node_set_input(layer->clip, 0, layer->node->outputs[0]);
    else
        replace_result(writer, layer, layer->node->outputs[0]);
}

/* Runtimes look for a QuantizeLinear right after the layer. Where that saturates at the bounds of
 * the clip, the clip goes; elsewhere it stands between two equal roundings. */
static void write_result(const Writer *writer, Layer *layer)
{
    Coding coding = coding_of(writer, layer->result, layer->result_dtype);
    Range reach = coding_range(coding);
    float slack = coding.scale / 2;
    TenonOperand *source = layer->node->outputs[0];

    if (layer->clip &&
        (reach.min <= layer->bounds.min - slack || reach.max >= layer->bounds.max + slack)) {
        tenon_node_set_input(layer->clip, 0, add_rounding(writer, source, source, coding));
        source = layer->result;
    }

    TenonOperand *y = add_rounding(writer, layer->result, NULL, coding);

    replace_result(writer, layer, y);
    tenon_node_set_input(y->producer->inputs[0]->producer, 0, source);
    g_hash_table_insert(rounded_to(writer, coding.dtype), y, y);
}

void plan_write(Plan *plan)
{
    g_autoptr(GHashTable) narrow = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) wide = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) weights = g_hash_table_new(NULL, NULL);
    Writer writer = {plan, plan->walk->graph, {narrow, wide}, weights};

    FOR_EACH_IN (Layer, layer, plan->layers) {
        for (size_t i = 0, n = layer_n_activations(layer); i < n; i++)
            write_input(&writer, layer, i);
        if (layer->weights.values)
            write_weights(&writer, layer);
        if (layer->norm)
            bypass_norm(&writer, layer);
        if (layer->result_dtype)
            write_result(&writer, layer);
    }
    opset_raise(writer.graph, plan->opset);
}

static TenonStatus quantize_apply(TenonGraph *graph, const char *const *options)
{
    g_auto(Walk) walk = walk_new(graph);
    g_auto(Plan) plan = {0};

    TENON_TRY(plan_make(&plan, &walk, options));
    plan_write(&plan);
    return TENON_OK;
}

const TenonTransform quantize_transform = {
    TENON_TRANSFORM_INIT,
    .name = "quantize",
    .summary = "Quantises weights and activations to integers, by calibrated ranges",
    .files = "cache=ranges",
    .options = "cache|ranges|method|percentile|decay|activations|symmetric|per_channel|"
               "reduce_range|power_of_two|float|int16",
    .needs_types = true,
    .apply = quantize_apply,
};
