/* Which nodes are quantised, and how. Products are; what lies between them is if it can stay in
 * integers from one to the next. So masks, norms and softmax stay float with no rule of their own.
 */
#include "common/rules.h"
#include "common/words.h"
#include "low_precision/opset.h"
#include "low_precision/quantize.h"

/* The first opsets with a scale for each channel, and with 16-bit codes. */
enum { OPSET_FOR_CHANNELS = 13, OPSET_FOR_16_BITS = 21 };

/* Below it, products of scales would be subnormal. */
#define LEAST_MAGNITUDE 1e-20F

Role role_of(const TenonNode *node)
{
    if (node->n_outputs != 1 || !operand_is_f32(node->outputs[0]) ||
        !operand_is_f32(tenon_node_input(node, 0)))
        return NO_LAYER;
    if (node_is_among(node, "Conv|ConvTranspose|Gemm|MatMul"))
        return PRODUCT;
    if (node_is_among(node, "Add|Mul|Concat|AveragePool|GlobalAveragePool"))
        return COMBINER;
    return node_is_among(node, "MaxPool|Reshape|Flatten|Transpose|Squeeze|Unsqueeze") ? MOVER
                                                                                      : NO_LAYER;
}

size_t layer_n_activations(const Layer *layer)
{
    if (layer->role == PRODUCT)
        return operand_is_literal(layer->node->inputs[1]) ? 1 : 2;
    return layer->role == COMBINER ? layer->node->n_inputs : 1;
}

static void quantized_clear(Quantized *quantized)
{
    tenon_value_free(quantized->values);
    tenon_value_free(quantized->scales);
    tenon_value_free(quantized->zero_points);
}

static void layer_free(gpointer data)
{
    Layer *layer = data;

    quantized_clear(&layer->weights);
    quantized_clear(&layer->bias);
    g_free(layer);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layer, layer_free)

static bool is_kept_float(const Plan *plan, const TenonNode *node)
{
    return node_choice(plan->settings.chosen, node) == CHOSEN_FLOAT;
}

/* Why @operand cannot have a coding, or NULL. */
static const char *range_fault(const Plan *plan, const TenonOperand *operand)
{
    Range range = *plan_range(plan, operand);

    if (range_is_huge(range))
        return "holds huge values, infinities or NaN";
    return range_magnitude(range) < LEAST_MAGNITUDE ? "is zero in every sample" : NULL;
}

static TenonStatus decline(const Plan *plan, const TenonNode *node, const TenonOperand *operand,
                           const char *fault)
{
    if (!plan->is_quiet)
        tenon_graph_warn(plan->walk->graph, "%s '%s' stays float, since '%s' %s", node->opcode,
                         node_label(node), operand->name, fault);
    return TENON_DECLINED;
}

/* The one node that reads @layer's result so far, if it is among @opcodes and may join @layer. */
static TenonNode *find_sequel(const Plan *plan, const Layer *layer, const char *opcodes)
{
    TenonNode *user = layer->result->n_users == 1 ? layer->result->users[0] : NULL;

    return user && node_is_among(user, opcodes) && user->inputs[0] == layer->result &&
                   plan_range(plan, user->outputs[0]) && !is_kept_float(plan, user)
               ? user
               : NULL;
}

static TenonStatus join_clip(const Plan *plan, Layer *layer)
{
    TenonNode *clip = find_sequel(plan, layer, "Relu|Clip");

    if (!clip)
        return TENON_OK;

    float bounds[] = {node_float(clip, "min", tenon_node_is(clip, "Relu") ? 0 : -INFINITY),
                      node_float(clip, "max", INFINITY)};

    for (size_t i = 0; i < G_N_ELEMENTS(bounds); i++) {
        const TenonTensor *bound;

        TENON_TRY(operand_literal(tenon_node_input(clip, i + 1), &bound));
        if (bound && bound->n_elements == 1)
            bounds[i] = *(const float *)bound->data;
        else if (tenon_node_input(clip, i + 1))
            return TENON_OK;
    }
    layer->clip = clip;
    layer->bounds = (Range){bounds[0], bounds[1]};
    layer->result = clip->outputs[0];
    return TENON_OK;
}

static TenonStatus plan_product(const Plan *plan, Layer *layer)
{
    const TenonNode *node = layer->node;
    const TenonOperand *weights = node->inputs[1];
    TenonNode *norm = find_sequel(plan, layer, "BatchNormalization");

    if (walk_varies(plan->walk, weights) || tenon_node_is(weights->producer, "DequantizeLinear"))
        return TENON_DECLINED;
    for (size_t i = 0; i < layer_n_activations(layer); i++)
        if (range_fault(plan, node->inputs[i]))
            return decline(plan, node, node->inputs[i], range_fault(plan, node->inputs[i]));
    if (!operand_is_literal(weights))
        return TENON_OK;
    if (norm && norm_can_fold(node, norm)) {
        layer->norm = norm;
        layer->result = norm->outputs[0];
    }

    Coding input = coding_for(&plan->settings, layer->dtype, *plan_range(plan, node->inputs[0]));
    TenonStatus status = weights_quantize(&plan->settings, input.scale, layer);

    return status == TENON_DECLINED ? decline(plan, node, weights, "or its bias is not finite")
                                    : status;
}

/* Declines unless the layer's node can be quantised, given the operands that are @coded. */
static TenonStatus plan_layer(const Plan *plan, Layer *layer, GHashTable *coded)
{
    if (layer->role == PRODUCT) {
        TENON_TRY(plan_product(plan, layer));
        return join_clip(plan, layer);
    }
    for (size_t i = 0; i < layer_n_activations(layer); i++)
        if (!g_hash_table_contains(coded, layer->node->inputs[i]))
            return TENON_DECLINED;
    if (layer->role == MOVER)
        *plan_range(plan, layer->result) = *plan_range(plan, layer->node->inputs[0]);
    else
        TENON_TRY(join_clip(plan, layer));
    return range_fault(plan, layer->result) ? TENON_DECLINED : TENON_OK;
}

static TenonStatus find_layers(Plan *plan)
{
    g_autoptr(GHashTable) coded = g_hash_table_new(NULL, NULL);

    FOR_EACH_IN (TenonNode, node, plan->walk->nodes) {
        if (role_of(node) == NO_LAYER || is_kept_float(plan, node) ||
            !walk_varies(plan->walk, node->inputs[0]))
            continue;

        bool is_raised = node_choice(plan->settings.chosen, node) == CHOSEN_INT16;
        g_autoptr(Layer) layer = g_new(Layer, 1);

        *layer = (Layer){node, role_of(node),
                         is_raised ? plan->settings.wide_dtype : plan->settings.dtype,
                         .is_raised = is_raised, .result = node->outputs[0]};

        TenonStatus status = plan_layer(plan, layer, coded);

        if (status == TENON_DECLINED)
            continue;
        TENON_TRY(status);
        g_hash_table_add(coded, node->inputs[0]);
        if (!range_fault(plan, layer->result))
            g_hash_table_add(coded, layer->result);
        g_ptr_array_add(plan->layers, g_steal_pointer(&layer));
    }
    return TENON_OK;
}

/* A result is coded if a layer reads it, as widely as any does. A convolution's is also for other
 * readers, since runtimes compute it in integers only then. A model's output never is. */
static TenonDType choose_result_dtype(const Plan *plan, const Layer *layer, GHashTable *readers)
{
    TenonDType dtype = layer->dtype;
    bool is_wanted = false;

    for (size_t i = 0; i < layer->result->n_users; i++) {
        const TenonNode *user = layer->result->users[i];
        const Layer *reader = g_hash_table_lookup(readers, user);

        if (!*user->opcode)
            return TENON_NO_DTYPE;
        if (reader && reader->dtype == plan->settings.wide_dtype)
            dtype = reader->dtype;
        is_wanted |= reader || (tenon_node_is(layer->node, "Conv") && !is_kept_float(plan, user));
    }
    return is_wanted && !range_fault(plan, layer->result) ? dtype : TENON_NO_DTYPE;
}

/* From the last layer to the first. Drops those that only float nodes would read. */
static void settle_results(Plan *plan)
{
    g_autoptr(GHashTable) readers = g_hash_table_new(NULL, NULL);

    for (guint i = plan->layers->len; i-- > 0;) {
        Layer *layer = plan->layers->pdata[i];

        layer->result_dtype = choose_result_dtype(plan, layer, readers);
        if (layer->role == MOVER)
            layer->dtype = layer->result_dtype;
        if (layer->role == PRODUCT || layer->result_dtype)
            g_hash_table_insert(readers, layer->node, layer);
        else
            g_ptr_array_remove_index(plan->layers, i);
    }
}

static size_t count_products(const TenonGraph *graph, bool counts_own)
{
    size_t n_products = 0;

    for (size_t at = 0; at < graph->n_nodes; at++) {
        const TenonNode *node = graph->nodes[at];

        n_products += counts_own && node_is_among(node, "Conv|ConvTranspose|Gemm|MatMul");
        for (size_t i = 0; i < node->n_attrs; i++)
            n_products += node->attrs[i]->graph ? count_products(node->attrs[i]->graph, true) : 0;
    }
    for (size_t i = 0; i < graph->n_functions; i++)
        n_products += count_products(graph->functions[i], true);
    return n_products;
}

TenonStatus plan_make(Plan *plan, const Walk *walk, const char *const *options)
{
    const TenonGraph *graph = walk->graph;
    size_t n_nested = count_products(graph, false);
    int opset = OPSET_FOR_CHANNELS;
    bool raises_any = false;
    Method method;

    plan->walk = walk;
    plan->layers = g_ptr_array_new_with_free_func(layer_free);
    TENON_TRY(settings_read(walk, options, &plan->settings));
    TENON_TRY(method_read(graph, options, &method));
    TENON_TRY(ranges_read(walk, options, &method, &plan->ranges));
    if (!plan->ranges)
        return tenon_fail(graph, TENON_INVALID_ARGUMENT,
                          "it needs a calibration, as cache=FILE or ranges=TEXT");
    TENON_TRY(find_layers(plan));
    settle_results(plan);
    if (n_nested > 0 && !plan->is_quiet)
        tenon_graph_warn(graph, "%zu products stay float, since they lie in subgraphs or functions",
                         n_nested);
    if (plan->layers->len == 0)
        return tenon_fail(graph, TENON_INVALID_ARGUMENT,
                          "there is nothing to quantise: no Conv, ConvTranspose, Gemm or MatMul "
                          "with constant float32 weights is left");
    FOR_EACH_IN (const Layer, layer, plan->layers) {
        raises_any |= layer->is_raised;
        if (layer->dtype == plan->settings.wide_dtype)
            opset = OPSET_FOR_16_BITS;
    }
    if (option_or(options, "int16", NULL) && !raises_any)
        return tenon_fail(graph, TENON_NOT_FOUND, "'int16=%s' matches only layers that stay float",
                          option_or(options, "int16", NULL));
    return opset_choose(graph, opset, &plan->opset);
}

void plan_clear(Plan *plan)
{
    settings_clear(&plan->settings);
    g_clear_pointer(&plan->ranges, g_hash_table_unref);
    g_clear_pointer(&plan->layers, g_ptr_array_unref);
}
