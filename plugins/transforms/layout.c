/* The `layout` transform: inputs and outputs with their channels where the host has them. */
#include "common/words.h"
#include "transforms/transforms.h"

#define CHANNEL_AXIS 1

typedef struct {
    bool is_channels_last; /* for the host; the model has the other layout */
    bool *is_chosen;       /* for each input, then each output */
    size_t n_inputs, n_ends;
} Request;

static const TenonOperand *end_at(const TenonGraph *graph, const Request *request, size_t at)
{
    return at < request->n_inputs ? graph->inputs[at] : graph->outputs[at - request->n_inputs];
}

static TenonStatus choose_named(const TenonGraph *graph, const char *const *options,
                                bool are_inputs, Request *request)
{
    const char *key = are_inputs ? "input" : "output", *name;

    for (size_t i = 0, at; (name = tenon_option(options, key, i)); i++) {
        TENON_TRY(end_find(graph, are_inputs, name, &at));
        at += are_inputs ? 0 : request->n_inputs;

        const TenonValue *type = end_at(graph, request, at)->type;

        if (type->kind != TENON_TENSOR || type->rank < 3)
            return tenon_fail(
                graph, TENON_SHAPE_MISMATCH,
                "%s '%s' is %s, but needs a batch, channels and at least one more axis", key, name,
                tenon_graph_describe(graph, type));
        request->is_chosen[at] = true;
    }
    return TENON_OK;
}

static TenonStatus choose_images(const TenonGraph *graph, Request *request)
{
    bool has_any = false;

    for (size_t at = 0; at < request->n_ends; at++) {
        const TenonValue *type = end_at(graph, request, at)->type;

        request->is_chosen[at] = type->kind == TENON_TENSOR && type->rank == 4;
        has_any |= request->is_chosen[at];
    }
    if (!has_any)
        return tenon_fail(graph, TENON_SHAPE_MISMATCH,
                          "no input or output is known to have 4 axes");
    return TENON_OK;
}

/* @model's type as the host sees it; its dims go in @dims. */
static TenonValue host_type(const TenonValue *model, bool is_channels_last, int64_t *dims)
{
    int rank = model->rank;

    dims[0] = model->dims[0];
    for (int axis = CHANNEL_AXIS; axis < rank; axis++) {
        int last = axis == CHANNEL_AXIS ? rank - 1 : axis - 1;

        dims[is_channels_last ? last : axis] = model->dims[is_channels_last ? axis : last];
    }
    return (TenonValue){TENON_VALUE_INIT, .dtype = model->dtype, .rank = rank, .dims = dims};
}

static void turn_end(TenonGraph *graph, const Request *request, size_t at)
{
    bool is_last = request->is_channels_last;
    const char *suffix = is_last ? "_nchw" : "_nhwc";
    TenonOperand *old = (TenonOperand *)end_at(graph, request, at), *new;
    int64_t dims[TENON_MAX_RANK];
    TenonValue type = host_type(old->type, is_last, dims);

    if (at < request->n_inputs) {
        new = end_swap_input(graph, at, &type, suffix);
        end_move_channels(graph, type.rank, CHANNEL_AXIS, !is_last, new, old);
    } else {
        new = end_move_channels(graph, type.rank, CHANNEL_AXIS, is_last, old, NULL)->outputs[0];
        tenon_operand_set_type(new, &type);
        end_swap_output(graph, at - request->n_inputs, new, suffix);
    }
    tenon_operand_set_quantization(new, old->scale, old->zero_point);
}

static TenonStatus turn_ends(TenonGraph *graph, const char *const *options, Request *request)
{
    TENON_TRY(choose_named(graph, options, true, request));
    TENON_TRY(choose_named(graph, options, false, request));
    if (!tenon_option(options, "input", 0) && !tenon_option(options, "output", 0))
        TENON_TRY(choose_images(graph, request));

    /* An operand that is an output twice is turned at its first place, for both. */
    for (size_t at = request->n_inputs; at < request->n_ends; at++)
        for (size_t earlier = request->n_inputs; earlier < at; earlier++)
            request->is_chosen[at] &= end_at(graph, request, at) != end_at(graph, request, earlier);
    /* Outputs first, while one that is an input too still has its name. */
    for (size_t at = request->n_ends; at-- > 0;)
        if (request->is_chosen[at])
            turn_end(graph, request, at);
    return TENON_OK;
}

static TenonStatus layout_apply(TenonGraph *graph, const char *const *options)
{
    enum { NHWC, NCHW };
    size_t n_ends = graph->n_inputs + graph->n_outputs;
    g_autofree bool *is_chosen = g_new0(bool, n_ends);
    int host;

    TENON_TRY(word_choose(graph, "host", option_or(options, "host", ""), "nhwc|nchw", &host));
    return turn_ends(graph, options, &(Request){host == NHWC, is_chosen, graph->n_inputs, n_ends});
}

const TenonTransform layout_transform = {
    TENON_TRANSFORM_INIT,
    .name = "layout",
    .summary = "Moves the channels of inputs and outputs last (NHWC) or first (NCHW)",
    .options = "host|input|output",
    .needs_types = true,
    .apply = layout_apply,
};
