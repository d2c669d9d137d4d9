/* The `float_ends` transform: float32 for the host, where the model has quantised integers. Values
 * convert as they do on an edge between models. */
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

static TenonStatus check_ends(const TenonGraph *graph, const char *const *options, bool are_inputs)
{
    TenonOperand *const *ends = are_inputs ? graph->inputs : graph->outputs;
    const char *key = are_inputs ? "input" : "output", *name;

    for (size_t i = 0, at; (name = tenon_option(options, key, i)); i++) {
        TENON_TRY(end_find(graph, are_inputs, name, &at));
        if (ends[at]->scale == 0)
            return tenon_fail(graph, TENON_TYPE_MISMATCH, "%s '%s' has no scale", key, name);
    }
    for (size_t i = 0; i < (are_inputs ? graph->n_inputs : graph->n_outputs); i++)
        if (is_chosen(options, key, ends[i]))
            TENON_TRY(edge_check_codes(graph, ends[i]));
    return TENON_OK;
}

static TenonValue float_like(const TenonOperand *codes)
{
    return (TenonValue){TENON_VALUE_INIT, .dtype = TENON_F32, .rank = codes->type->rank,
                        .dims = codes->type->dims};
}

static TenonStatus float_ends_apply(TenonGraph *graph, const char *const *options)
{
    TENON_TRY(check_ends(graph, options, true));
    TENON_TRY(check_ends(graph, options, false));

    /* Outputs first, while one that is an input too still has its name. */
    for (size_t i = 0; i < graph->n_outputs; i++) {
        TenonOperand *codes = graph->outputs[i];
        TenonValue type = float_like(codes);

        if (is_chosen(options, "output", codes)) {
            TenonOperand *real = tenon_graph_add_operand(graph, NULL);

            tenon_operand_set_type(real, &type);
            end_swap_output(graph, i, real, "_quantized");
            edge_build(graph, codes, real);
        }
    }
    for (size_t i = 0; i < graph->n_inputs; i++) {
        TenonOperand *codes = graph->inputs[i];
        TenonValue type = float_like(codes);

        if (is_chosen(options, "input", codes))
            edge_build(graph, end_swap_input(graph, i, &type, "_quantized"), codes);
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
