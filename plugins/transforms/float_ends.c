/* The `float_ends` transform: float32 for the host, where the model has quantised integers. */
#include "common/convert.h"
#include "transforms/transforms.h"

static bool is_named(const char *const *options, const char *key, const char *name)
{
    for (size_t i = 0; tenon_option(options, key, i); i++)
        if (strcmp(tenon_option(options, key, i), name) == 0)
            return true;
    return false;
}

static bool is_chosen(const char *const *options, const char *key, const TenonOperand *end)
{
    return end->scale > 0 && (!*options || is_named(options, key, end->name));
}

static TenonStatus check_named(const TenonGraph *graph, const char *const *options, bool are_inputs)
{
    const char *key = are_inputs ? "input" : "output", *name;

    for (size_t i = 0, at; (name = tenon_option(options, key, i)); i++) {
        TENON_TRY(end_find(graph, are_inputs, name, &at));
        if ((are_inputs ? graph->inputs : graph->outputs)[at]->scale == 0)
            return tenon_fail(graph, TENON_TYPE_MISMATCH, "%s '%s' has no scale", key, name);
    }
    return TENON_OK;
}

/* Gives the conversion @node the scale and the zero point of @codes. */
static void give_quantization(TenonNode *node, const TenonOperand *codes)
{
    int64_t zero = 0;
    TenonValue scale = {TENON_VALUE_INIT, .dtype = TENON_F32, .data = (void *)&codes->scale};
    TenonValue zero_point = {TENON_VALUE_INIT, .dtype = codes->type->dtype, .data = &zero};

    if (dtype_is_integral(zero_point.dtype))
        convert_from_integers(zero_point.dtype, &zero, 0, 1, &codes->zero_point);
    else
        zero_point.dtype = TENON_I64; /* which the conversion refuses */
    tenon_node_set_input(node, 1, tenon_graph_add_constant(node->graph, NULL, &scale));
    tenon_node_set_input(node, 2, tenon_graph_add_constant(node->graph, NULL, &zero_point));
}

static TenonValue float_like(const TenonOperand *codes)
{
    return (TenonValue){TENON_VALUE_INIT, .dtype = TENON_F32, .rank = codes->type->rank,
                        .dims = codes->type->dims};
}

static TenonStatus float_ends_apply(TenonGraph *graph, const char *const *options)
{
    TENON_TRY(check_named(graph, options, true));
    TENON_TRY(check_named(graph, options, false));

    /* Outputs first, while one that is an input too still has its name. */
    for (size_t i = 0; i < graph->n_outputs; i++) {
        TenonOperand *codes = graph->outputs[i];
        TenonValue type = float_like(codes);

        if (is_chosen(options, "output", codes)) {
            TenonNode *node = end_add_node(graph, "DequantizeLinear", codes, NULL);

            give_quantization(node, codes);
            tenon_operand_set_type(node->outputs[0], &type);
            end_swap_output(graph, i, node->outputs[0], "_quantized");
        }
    }
    for (size_t i = 0; i < graph->n_inputs; i++) {
        TenonOperand *codes = graph->inputs[i];
        TenonValue type = float_like(codes);

        if (is_chosen(options, "input", codes)) {
            TenonOperand *real = end_swap_input(graph, i, &type, "_quantized");

            give_quantization(end_add_node(graph, "QuantizeLinear", real, codes), codes);
        }
    }
    return TENON_OK;
}

const TenonTransform float_ends_transform = {
    TENON_TRANSFORM_INIT,
    .name = "float_ends",
    .summary = "Makes float32 of the inputs and outputs that have a scale and a zero point",
    .options = "input|output",
    .needs_types = true,
    .apply = float_ends_apply,
};
