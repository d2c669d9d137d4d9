/* The `precision` transform: layers compute in float16 or bfloat16, with a Cast wherever they meet
 * float32. The model's inputs and outputs keep their types. In mixed bfloat16, the products stay
 * float32, and only read operands that have been through bfloat16. */
#include "common/convert.h"
#include "common/rules.h"
#include "common/words.h"
#include "low_precision/opset.h"
#include "low_precision/quantize.h"

/* The first opsets whose Cast takes a number, whose Cast takes bfloat16, and in which all below but
 * Einsum do. */
enum { OPSET_FOR_CAST = 6, OPSET_FOR_BF16_CAST = 13, OPSET_FOR_BF16 = 22 };

/* A convolution with fewer input channels in a group would spend more on rounding than it saves. */
enum { MIN_ROUNDED_CHANNELS = 16 };

/* In mixed precision, unseen inputs may go this far beyond the calibrated ones. */
#define HEADROOM 2

/* Each of these gives all its float inputs and outputs one type, except as noted in is_data(). */

/* These have the weights and do the work. */
#define LEADERS "Conv|ConvTranspose|Gemm|MatMul|Einsum|LSTM|GRU|RNN"
/* In mixed precision, these are narrow only if all that varies in their inputs already is. */
#define FOLLOWERS                                                                                  \
    "Abs|Add|AveragePool|BatchNormalization|Clip|Concat|DepthToSpace|Elu|Erf|Expand|Flatten|"      \
    "Gather|GatherElements|GatherND|Gelu|GlobalAveragePool|GlobalMaxPool|HardSigmoid|HardSwish|"   \
    "Identity|LeakyRelu|Max|MaxPool|Min|Mish|Mul|Neg|PRelu|Pad|ReduceMax|ReduceMin|Relu|Reshape|"  \
    "Resize|Selu|Sigmoid|Slice|SpaceToDepth|Split|Squeeze|Sub|Sum|Tanh|Tile|Transpose|Trilu|"      \
    "Unsqueeze|Where"
/* These overflow, cancel or sum many terms. */
#define SENSITIVE                                                                                  \
    "Cos|Div|Exp|GroupNormalization|InstanceNormalization|LRN|LayerNormalization|Log|"             \
    "LogSoftmax|LpNormalization|Pow|RMSNormalization|Reciprocal|ReduceL1|ReduceL2|"                \
    "ReduceLogSumExp|ReduceMean|ReduceProd|ReduceSum|ReduceSumSquare|Sin|Softmax|Softplus|Sqrt"

static const TenonDType dtypes[] = {TENON_F32, TENON_F16, TENON_BF16};

typedef struct {
    Walk walk;
    TenonDType dtype;
    bool is_mixed;
    GHashTable *chosen, *ranges;
    GHashTable *types;                       /* a narrow node to its type */
    GHashTable *rounded;                     /* the products of mixed bfloat16 */
    GHashTable *constants;                   /* a float32 literal to its content */
    GHashTable *twins[G_N_ELEMENTS(dtypes)]; /* a float32 operand to its copy in each type */
    int opset;
} Conversion;

static void conversion_clear(Conversion *conversion)
{
    walk_clear(&conversion->walk);
    g_clear_pointer(&conversion->chosen, g_hash_table_unref);
    g_clear_pointer(&conversion->ranges, g_hash_table_unref);
    g_hash_table_unref(conversion->types);
    g_hash_table_unref(conversion->rounded);
    g_hash_table_unref(conversion->constants);
    for (size_t i = 1; i < G_N_ELEMENTS(dtypes); i++)
        g_hash_table_unref(conversion->twins[i]);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Conversion, conversion_clear)

/* Whether input @index changes its type with @node. */
static bool is_data(const TenonNode *node, size_t index)
{
    return operand_is_f32(node->inputs[index]) && (index == 0 || !tenon_node_is(node, "Resize"));
}

static bool can_narrow(const TenonNode *node, TenonDType dtype)
{
    if (!node_is_among(node, LEADERS "|" FOLLOWERS "|" SENSITIVE))
        return false;
    if (dtype == TENON_BF16 && tenon_node_is(node, "Einsum"))
        return false;
    /* Statistics have a type of their own. */
    if (g_str_has_suffix(node->opcode, "Normalization") && node->n_outputs > 1)
        return false;
    for (size_t i = 0; i < node->n_inputs; i++)
        if (node->inputs[i] && !node->inputs[i]->type->dtype)
            return false;
    for (size_t i = 0; i < node->n_outputs; i++)
        if (operand_is_f32(node->outputs[i]))
            return true;
    return false;
}

static bool suits(const TenonNode *node, int key)
{
    return dtypes[key] == TENON_F32 || can_narrow(node, dtypes[key]);
}

static TenonDType type_of(const Conversion *conversion, const TenonNode *node)
{
    gpointer dtype = g_hash_table_lookup(conversion->types, node);

    return dtype ? (TenonDType)GPOINTER_TO_INT(dtype) : TENON_F32;
}

static bool varies(const Conversion *conversion, const TenonNode *node)
{
    for (size_t i = 0; i < node->n_inputs; i++)
        if (walk_varies(&conversion->walk, node->inputs[i]))
            return true;
    return false;
}

static bool only_rounds(const Conversion *conversion)
{
    return conversion->is_mixed && conversion->dtype == TENON_BF16;
}

static bool wants_rounding(const Conversion *conversion, const TenonNode *node)
{
    if (!only_rounds(conversion) || !node_is_among(node, "Conv|Gemm|MatMul") ||
        !walk_varies(&conversion->walk, node->inputs[0]))
        return false;

    const TenonOperand *w = node->inputs[1];

    return operand_is_f32(w) && !walk_varies(&conversion->walk, w) &&
           (!tenon_node_is(node, "Conv") ||
            (w->type->rank > 1 && w->type->dims[1] >= MIN_ROUNDED_CHANNELS));
}

/* Arithmetic on shapes stays as it is, since narrow floats skip integers. */
static bool wants_narrow(const Conversion *conversion, const TenonNode *node)
{
    if (only_rounds(conversion) || !can_narrow(node, conversion->dtype) ||
        !varies(conversion, node))
        return false;
    if (!conversion->is_mixed || node_is_among(node, LEADERS))
        return true;
    if (node_is_among(node, SENSITIVE))
        return false;

    bool has_narrow_source = tenon_node_is(node, "Gather");

    for (size_t i = 0; i < node->n_inputs; i++) {
        if (!is_data(node, i) || operand_is_literal(node->inputs[i]))
            continue;
        if (type_of(conversion, node->inputs[i]->producer) != conversion->dtype)
            return false;
        has_narrow_source = true;
    }
    return has_narrow_source;
}

static double largest_of(TenonDType dtype)
{
    double lowest, highest;

    convert_range(dtype, &lowest, &highest);
    return highest;
}

/* A finite number stays finite, lest 0 * mask be NaN; a lone one, like an epsilon, stays off 0. */
static double fit(TenonDType dtype, double largest, const TenonTensor *tensor, size_t index)
{
    double x = ((const float *)tensor->data)[index],
           least = dtype == TENON_F16 ? 0x1p-24 : 0x1p-133;

    if (tensor->n_elements == 1 && x != 0 && fabs(x) < least)
        return copysign(least, x);
    return isfinite(x) ? CLAMP(x, -largest, largest) : x;
}

/* Finds a value of @operand that @dtype cannot hold, or yields 0. */
static double find_misfit(const Conversion *conversion, const TenonOperand *operand,
                          TenonDType dtype)
{
    const TenonTensor *tensor = g_hash_table_lookup(conversion->constants, operand);
    const Range *range =
        conversion->ranges ? g_hash_table_lookup(conversion->ranges, operand) : NULL;
    double largest = largest_of(dtype);

    for (size_t i = 0; tensor && i < tensor->n_elements; i++) {
        float x = ((const float *)tensor->data)[i];

        if (isfinite(x) && fit(dtype, largest, tensor, i) != x)
            return x;
    }
    if (range && range_magnitude(*range) > largest / (conversion->is_mixed ? HEADROOM : 1))
        return range_magnitude(*range);
    return 0;
}

/* Reports the first overflow of @node, and yields whether it has one. */
static bool report_overflow(const Conversion *conversion, const TenonNode *node, TenonDType dtype,
                            bool stays)
{
    for (size_t i = 0; i < node->n_inputs + node->n_outputs; i++) {
        bool is_input = i < node->n_inputs;
        const TenonOperand *operand =
            is_input ? node->inputs[i] : node->outputs[i - node->n_inputs];
        double misfit = !is_input || is_data(node, i) ? find_misfit(conversion, operand, dtype) : 0;

        if (misfit == 0)
            continue;
        tenon_graph_warn(node->graph, "%s '%s': '%s' reaches %g, too %s for %s, so %s",
                         node->opcode, node_label(node), operand->name, misfit,
                         fabs(misfit) < 1 ? "small" : "large", tenon_dtype_name(dtype),
                         stays                         ? "the layer stays float32"
                         : operand_is_literal(operand) ? "the nearest that fits stands in"
                                                       : "it will overflow");
        return true;
    }
    return false;
}

static TenonStatus plan_node(const Conversion *conversion, TenonNode *node)
{
    int choice = node_choice(conversion->chosen, node);
    TenonDType dtype = choice >= 0                      ? dtypes[choice]
                       : wants_narrow(conversion, node) ? conversion->dtype
                                                        : TENON_F32;
    bool may_stay = conversion->is_mixed && choice < 0;
    bool rounds = choice < 0 && wants_rounding(conversion, node);

    if (dtype == TENON_F32 && !rounds)
        return TENON_OK;
    for (size_t i = 0; i < node->n_inputs; i++) {
        const TenonTensor *tensor;

        TENON_TRY(operand_literal(is_data(node, i) ? node->inputs[i] : NULL, &tensor));
        if (tensor)
            g_hash_table_insert(conversion->constants, node->inputs[i], (gpointer)tensor);
    }
    if (rounds)
        g_hash_table_add(conversion->rounded, node);
    else if (!report_overflow(conversion, node, dtype, may_stay) || !may_stay)
        g_hash_table_insert(conversion->types, node, GINT_TO_POINTER(dtype));
    return TENON_OK;
}

static GHashTable *twins_in(const Conversion *conversion, TenonDType dtype)
{
    return conversion->twins[dtype == TENON_F16 ? 1 : 2];
}

static void add_twin(const Conversion *conversion, TenonOperand *operand, TenonDType dtype,
                     TenonOperand *twin)
{
    TenonValue type = {TENON_VALUE_INIT, .dtype = dtype, .rank = operand->type->rank,
                       .dims = operand->type->dims};

    if (!twin->is_constant)
        tenon_operand_set_type(twin, &type);
    operand_name_after(twin, operand, dtype == TENON_F16 ? "_fp16" : "_bf16");
    g_hash_table_insert(twins_in(conversion, dtype), operand, twin);
}

/* Adds constants that nothing reads yet, so a failure leaves the graph as it was. */
static TenonStatus narrow_constants(const Conversion *conversion, const TenonNode *node)
{
    bool rounds = g_hash_table_contains(conversion->rounded, node);
    TenonDType dtype = rounds ? TENON_BF16 : type_of(conversion, node);

    for (size_t i = 0; dtype != TENON_F32 && i < (rounds ? 2 : node->n_inputs); i++) {
        const TenonTensor *tensor = g_hash_table_lookup(conversion->constants, node->inputs[i]);
        g_autoptr(TenonValue) narrow = NULL;
        double largest = largest_of(dtype), numbers[CONVERT_CHUNK];

        if (!tensor || g_hash_table_contains(twins_in(conversion, dtype), node->inputs[i]))
            continue;
        TENON_TRY(tenon_value_new(node,
                                  &(TenonValue){TENON_VALUE_INIT, .dtype = dtype,
                                                .rank = tensor->rank, .dims = tensor->dims},
                                  &narrow));
        for (size_t first = 0; first < tensor->n_elements; first += CONVERT_CHUNK) {
            size_t n = MIN(CONVERT_CHUNK, tensor->n_elements - first);

            for (size_t k = 0; k < n; k++)
                numbers[k] = fit(dtype, largest, tensor, first + k);
            convert_from_doubles(dtype, narrow->data, first, n, numbers, (ConvertMode){0});
        }
        add_twin(conversion, node->inputs[i], dtype,
                 tenon_graph_add_constant(node->graph, NULL, narrow));
    }
    return TENON_OK;
}

/* @y may be NULL for a fresh operand. */
static TenonOperand *add_cast(const Conversion *conversion, TenonOperand *x, TenonDType dtype,
                              TenonOperand *y)
{
    TenonNode *cast = tenon_graph_add_node(conversion->walk.graph, "Cast", conversion->opset, NULL,
                                           1, &x, 1, y ? &y : NULL);

    tenon_node_set_int(cast, "to", dtype);
    return cast->outputs[0];
}

static TenonOperand *twin_of(const Conversion *conversion, TenonOperand *x, TenonDType dtype)
{
    if (!g_hash_table_contains(twins_in(conversion, dtype), x))
        add_twin(conversion, x, dtype, add_cast(conversion, x, dtype, NULL));
    return g_hash_table_lookup(twins_in(conversion, dtype), x);
}

static void round_operands(const Conversion *conversion, TenonNode *product)
{
    for (size_t i = 0; i < 2; i++) {
        TenonOperand *x = product->inputs[i];
        TenonOperand *y = add_cast(conversion, twin_of(conversion, x, TENON_BF16), TENON_F32, NULL);

        tenon_operand_set_type(y, &(TenonValue){TENON_VALUE_INIT, .dtype = TENON_F32,
                                                .rank = x->type->rank, .dims = x->type->dims});
        tenon_node_set_input(product, i, operand_name_after(y, x, "_rounded"));
    }
}

/* Each float32 result is still made, by a Cast, for whoever has not been converted to do without.
 */
static void narrow_node(const Conversion *conversion, TenonNode *node, TenonDType dtype)
{
    TenonNode *copy = tenon_graph_copy_node(node->graph, node);
    g_autofree TenonOperand **outputs = g_memdup2(node->outputs, node->n_outputs * sizeof *outputs);

    tenon_node_remove(node);
    for (size_t i = 0; i < copy->n_inputs; i++)
        if (is_data(copy, i))
            tenon_node_set_input(copy, i, twin_of(conversion, copy->inputs[i], dtype));
    for (size_t i = 0; i < copy->n_outputs; i++) {
        if (operand_is_f32(outputs[i])) {
            add_twin(conversion, outputs[i], dtype, copy->outputs[i]);
            add_cast(conversion, copy->outputs[i], TENON_F32, outputs[i]);
        } else if (outputs[i]) {
            tenon_operand_set_type(copy->outputs[i], outputs[i]->type);
            tenon_graph_replace(copy->graph, outputs[i], copy->outputs[i]);
        }
    }
}

/* Drops the need for a Cast that only Shape nodes read. The twin then takes the result's name, so
 * that models can be compared. */
static void retire_result(TenonOperand *result)
{
    TenonOperand *twin = result->producer->inputs[0];

    for (size_t i = result->n_users; i-- > 0;)
        if (node_is_among(result->users[i], "Shape|Size"))
            tenon_node_set_input(result->users[i], 0, twin);
    if (result->n_users == 0) {
        tenon_operand_set_name(twin, result->name);
        operand_name_after(result, result, "_fp32");
    }
}

static void write_nodes(const Conversion *conversion)
{
    g_autoptr(GPtrArray) results = g_ptr_array_new();

    FOR_EACH_IN (TenonOperand, operand, conversion->walk.activations)
        if (type_of(conversion, operand->producer) != TENON_F32)
            g_ptr_array_add(results, operand);
    FOR_EACH_IN (TenonNode, node, conversion->walk.nodes)
        if (type_of(conversion, node) != TENON_F32)
            narrow_node(conversion, node, type_of(conversion, node));
        else if (g_hash_table_contains(conversion->rounded, node))
            round_operands(conversion, node);
    FOR_EACH_IN (TenonOperand, result, results)
        retire_result(result);
    opset_raise(conversion->walk.graph, conversion->opset);
}

static TenonStatus read_options(Conversion *conversion, const char *const *options)
{
    static const Method extremes = {MINMAX, .is_stated = true, .text = "minmax"};
    static const TenonDType targets[] = {TENON_F32, TENON_F16, TENON_F16, TENON_BF16, TENON_BF16};
    const Walk *walk = &conversion->walk;
    int to;

    TENON_TRY(
        option_choose(walk->graph, options, "to", "fp32|fp16|mixed-fp16|bf16|mixed-bf16", &to));
    conversion->dtype = targets[to];
    conversion->is_mixed = to > 0 && g_str_has_prefix(option_or(options, "to", NULL), "mixed");
    TENON_TRY(nodes_choose(walk, options, "fp32|fp16|bf16", suits, &conversion->chosen));
    return ranges_read(walk, options, &extremes, &conversion->ranges);
}

static TenonStatus precision_apply(TenonGraph *graph, const char *const *options)
{
    g_auto(Conversion) conversion = {
        walk_new(graph),
        .types = g_hash_table_new(NULL, NULL),
        .rounded = g_hash_table_new(NULL, NULL),
        .constants = g_hash_table_new(NULL, NULL),
        .twins = {NULL, g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)},
    };
    int opset = OPSET_FOR_CAST;

    TENON_TRY(read_options(&conversion, options));
    FOR_EACH_IN (TenonNode, node, conversion.walk.nodes) {
        TENON_TRY(plan_node(&conversion, node));
        if (type_of(&conversion, node) == TENON_BF16)
            opset = OPSET_FOR_BF16;
    }
    if (g_hash_table_size(conversion.rounded) > 0) {
        opset = MAX(opset, OPSET_FOR_BF16_CAST);
    } else if (g_hash_table_size(conversion.types) == 0) {
        if (conversion.dtype != TENON_F32)
            tenon_graph_warn(graph, "no layer became %s", tenon_dtype_name(conversion.dtype));
        return TENON_OK;
    }
    TENON_TRY(opset_choose(graph, opset, &conversion.opset));
    FOR_EACH_IN (const TenonNode, node, conversion.walk.nodes)
        TENON_TRY(narrow_constants(&conversion, node));
    write_nodes(&conversion);
    return TENON_OK;
}

const TenonTransform precision_transform = {
    TENON_TRANSFORM_INIT,
    .name = "precision",
    .summary = "Makes layers compute in float16 or bfloat16: all, those that are safe, or some",
    .options = "to|fp32|fp16|bf16|cache|ranges",
    .files = "cache=ranges",
    .needs_types = true,
    .apply = precision_apply,
};
