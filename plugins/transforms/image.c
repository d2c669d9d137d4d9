/* The `image` transform: a model's input becomes the bytes of an image of any size. */
#include <math.h>

#include "common/words.h"
#include "common/yuv.h"
#include "transforms/image_axis.h"
#include "transforms/image_format.h"
#include "transforms/transforms.h"

typedef struct {
    size_t n_values;
    float at[MAX_CHANNELS];
} Numbers;

typedef struct {
    const char *text;
    int position;
} Choice;

typedef struct {
    TenonGraph *graph;
    const char *const *options;
    size_t index;
    TenonValue type; /* the model's input, with a batch if its rank is unknown */
    int first_axis;  /* after the batch */
    bool is_planar;
    Choice source, planes, target, fit, antialias;
    int64_t size[2]; /* 0 where it follows the source */
    Numbers crop_ratio, fill, mean, scale;
} Recipe;

static TenonStatus choose(const Recipe *recipe, const char *key, const char *choices,
                          const char *fallback, Choice *choice)
{
    choice->text = option_or(recipe->options, key, fallback);
    return word_choose(recipe->graph, key, choice->text, choices, &choice->position);
}

/* "0.5" or "1/255". */
static bool parse_number(const char *text, float *out_number)
{
    char *end;
    double number = g_ascii_strtod(text, &end);

    if (end != text && *end == '/')
        number /= g_ascii_strtod(end + 1, &end);
    *out_number = (float)number;
    return end != text && !*end && isfinite(*out_number);
}

static TenonStatus read_numbers(const Recipe *recipe, const char *key, const char *fallback,
                                size_t n_channels, Numbers *numbers)
{
    const char *text = option_or(recipe->options, key, fallback);
    g_auto(GStrv) parts = g_strsplit(text, ",", MAX_CHANNELS);

    for (numbers->n_values = 0; parts[numbers->n_values]; numbers->n_values++)
        if (!parse_number(g_strstrip(parts[numbers->n_values]), &numbers->at[numbers->n_values]))
            return tenon_fail(recipe->graph, TENON_INVALID_ARGUMENT,
                              "%s is '%s', but must be like 0.5, 1/255 or 124,116,104", key, text);
    if (numbers->n_values != 1 && numbers->n_values != n_channels)
        return tenon_fail(recipe->graph, TENON_INVALID_ARGUMENT,
                          "%s is '%s', but takes one value, or one for each of %zu channels", key,
                          text, n_channels);
    return TENON_OK;
}

static bool may_be_image(const TenonValue *type)
{
    return type->kind == TENON_TENSOR && tenon_dtype_in(type->dtype, TENON_NUMBERS) &&
           (type->rank < 0 || type->rank == 3 || type->rank == 4);
}

/* The one that is named, else the only input, else the only one with four axes. */
static TenonStatus choose_input(Recipe *recipe)
{
    const TenonGraph *graph = recipe->graph;
    const char *name = option_or(recipe->options, "input", NULL);
    size_t n_found = 0;

    if (name)
        return end_find(graph, true, name, &recipe->index);
    for (size_t i = 0; i < graph->n_inputs; i++) {
        if (graph->n_inputs == 1 || graph->inputs[i]->type->rank == 4) {
            recipe->index = i;
            n_found++;
        }
    }
    if (n_found != 1)
        return tenon_fail(graph, TENON_INVALID_ARGUMENT,
                          "%zu of the %zu inputs have 4 axes: name the image with input=NAME",
                          n_found, graph->n_inputs);
    return TENON_OK;
}

static bool counts_channels(int64_t dim)
{
    return dim == 1 || dim == 3 || dim == MAX_CHANNELS;
}

static TenonStatus read_channels(Recipe *recipe)
{
    const int64_t *dims = recipe->type.dims + recipe->first_axis;
    bool looks_last = !counts_channels(dims[0]) && counts_channels(dims[2]);
    Choice layout;

    TENON_TRY(choose(recipe, "layout", "nchw|nhwc", looks_last ? "nhwc" : "nchw", &layout));
    recipe->is_planar = layout.position == 0;

    int64_t n_channels = dims[recipe->is_planar ? 0 : 2];
    const char *usual = n_channels == 1 ? "gray" : n_channels == MAX_CHANNELS ? "rgba" : "rgb";

    TENON_TRY(choose(recipe, "pixels", PIXEL_FORMATS "|" YUV_FORMATS, "rgb", &recipe->source));
    TENON_TRY(choose(recipe, "channels", PIXEL_FORMATS, usual, &recipe->target));
    if (n_channels >= 0 && (size_t)n_channels != pixel_formats[recipe->target.position].n_channels)
        return tenon_fail(recipe->graph, TENON_SHAPE_MISMATCH,
                          "as %s, the input %s has %" PRId64 " channels, which cannot be %s",
                          layout.text, tenon_graph_describe(recipe->graph, &recipe->type),
                          n_channels, recipe->target.text);
    return TENON_OK;
}

static bool is_yuv(const Recipe *recipe)
{
    return recipe->source.position >= N_PIXEL_FORMATS;
}

/* What the inputs for the chroma planes add to the image's name, ended by NULL. */
static const char *const *chroma_suffixes(const Recipe *recipe)
{
    static const char *const none[] = {NULL};
    static const char *const separate[][3] = {[YUV_NV12] = {"_uv"}, [YUV_I420] = {"_u", "_v"}};

    return recipe->planes.position == 0 ? none
                                        : separate[recipe->source.position - N_PIXEL_FORMATS];
}

static TenonStatus read_planes(Recipe *recipe)
{
    TENON_TRY(choose(recipe, "planes", "joined|separate", "joined", &recipe->planes));
    if (recipe->planes.position != 0 && !is_yuv(recipe))
        return tenon_fail(recipe->graph, TENON_INVALID_ARGUMENT,
                          "planes=separate needs pixels=" YUV_FORMATS ", not %s",
                          recipe->source.text);
    for (const char *const *suffix = chroma_suffixes(recipe); *suffix; suffix++) {
        g_autofree char *name =
            g_strconcat(recipe->graph->inputs[recipe->index]->name, *suffix, NULL);

        if (tenon_graph_find_operand(recipe->graph, name) ||
            strcmp(name, option_or(recipe->options, "placement", "")) == 0)
            return tenon_fail(recipe->graph, TENON_INVALID_ARGUMENT,
                              "a chroma plane needs the name '%s', which is taken", name);
    }
    return TENON_OK;
}

static TenonStatus read_size(Recipe *recipe)
{
    const int64_t *own = recipe->type.dims + recipe->first_axis + recipe->is_planar;
    const char *text = option_or(recipe->options, "size", NULL);
    g_auto(GStrv) parts = g_strsplit(text ? text : "", "x", -1);

    for (int i = 0; i < 2; i++) {
        recipe->size[i] = MAX(own[i], 0);
        if (text && (g_strv_length(parts) != 2 ||
                     !g_ascii_string_to_signed(parts[i], 10, 1, MAX_SIDE, &recipe->size[i], NULL)))
            return tenon_fail(recipe->graph, TENON_INVALID_ARGUMENT,
                              "size is '%s', but must be a height and a width like 480x640", text);
        if (own[i] == 0 || own[i] > MAX_SIDE || (own[i] > 0 && own[i] != recipe->size[i]))
            return tenon_fail(
                recipe->graph, TENON_SHAPE_MISMATCH, "the input %s cannot take an image of %s",
                tenon_graph_describe(recipe->graph, &recipe->type), text ? text : "any size");
    }
    return TENON_OK;
}

static TenonStatus read_fit(Recipe *recipe)
{
    TENON_TRY(choose(recipe, "fit", FITS, "stretch", &recipe->fit));
    TENON_TRY(choose(recipe, "antialias", "off|on", "on", &recipe->antialias));
    TENON_TRY(read_numbers(recipe, "crop_ratio", "1", 1, &recipe->crop_ratio));

    float ratio = recipe->crop_ratio.at[0];

    if (ratio < MIN_CROP_RATIO || ratio > 1 || (ratio != 1 && recipe->fit.position != CROP))
        return tenon_fail(recipe->graph, TENON_INVALID_ARGUMENT,
                          "crop_ratio %g must be from %g to 1, and needs fit=crop", ratio,
                          MIN_CROP_RATIO);
    if (recipe->fit.position != STRETCH && (recipe->size[0] == 0 || recipe->size[1] == 0))
        return tenon_fail(recipe->graph, TENON_INVALID_ARGUMENT,
                          "fit=%s needs a size like size=480x640, which the input leaves open",
                          recipe->fit.text);
    return TENON_OK;
}

static TenonStatus read_recipe(Recipe *recipe)
{
    static const int64_t open_dims[] = {TENON_UNKNOWN, TENON_UNKNOWN, TENON_UNKNOWN, TENON_UNKNOWN};
    const char *placement = option_or(recipe->options, "placement", NULL);

    TENON_TRY(choose_input(recipe));

    const TenonOperand *input = recipe->graph->inputs[recipe->index];

    if (!may_be_image(input->type))
        return tenon_fail(recipe->graph, TENON_SHAPE_MISMATCH,
                          "input '%s' is %s, but an image has numbers on 3 or 4 axes", input->name,
                          tenon_graph_describe(recipe->graph, input->type));
    if (placement && (!*placement || tenon_graph_find_operand(recipe->graph, placement)))
        return tenon_fail(recipe->graph, TENON_INVALID_ARGUMENT,
                          "placement needs a name that no operand has, not '%s'", placement);
    recipe->type = (TenonValue){TENON_VALUE_INIT, .dtype = input->type->dtype,
                                .rank = input->type->rank == 3 ? 3 : 4,
                                .dims = input->type->rank < 0 ? open_dims : input->type->dims};
    recipe->first_axis = recipe->type.rank - 3;
    TENON_TRY(read_channels(recipe));
    TENON_TRY(read_planes(recipe));
    TENON_TRY(read_size(recipe));
    TENON_TRY(read_fit(recipe));

    size_t n_channels = pixel_formats[recipe->target.position].n_channels;

    TENON_TRY(read_numbers(recipe, "fill", "0", n_channels, &recipe->fill));
    TENON_TRY(read_numbers(recipe, "mean", "0", n_channels, &recipe->mean));
    return read_numbers(recipe, "scale", "1", n_channels, &recipe->scale);
}

static void set_numbers(TenonNode *node, const char *name, const Numbers *numbers)
{
    tenon_node_set_attr(node, name,
                        &(TenonAttr){TENON_ATTR_INIT, .kind = TENON_ATTR_FLOATS,
                                     .n_values = numbers->n_values, .floats = numbers->at});
}

/* The floats that an integer type holds. */
static Numbers range_of(TenonDType dtype)
{
    bool is_signed = tenon_dtype_in(dtype, TENON_SIGNED);
    float beyond = ldexpf(1, (int)tenon_dtype_info(dtype).n_bits - is_signed);

    return (Numbers){2, {is_signed ? -beyond : 0, floorf(nextafterf(beyond, 0))}};
}

static void set_attributes(TenonNode *node, const Recipe *recipe)
{
    tenon_node_set_string(node, "source", recipe->source.text);
    tenon_node_set_string(node, "target", recipe->target.text);
    tenon_node_set_ints(node, "size", 2, recipe->size);
    tenon_node_set_string(node, "fit", recipe->fit.text);
    tenon_node_set_float(node, "crop_ratio", recipe->crop_ratio.at[0]);
    tenon_node_set_int(node, "antialias", recipe->antialias.position);
    set_numbers(node, "fill", &recipe->fill);
    set_numbers(node, "mean", &recipe->mean);
    set_numbers(node, "scale", &recipe->scale);
    if (tenon_dtype_in(recipe->type.dtype, TENON_INTEGERS)) {
        Numbers range = range_of(recipe->type.dtype);

        set_numbers(node, "range", &range);
    }
}

/* Gives the graph its inputs of bytes, and returns how many it has put in @out_planes. */
static size_t add_planes(const Recipe *recipe, TenonOperand **out_planes)
{
    int64_t dims[] = {recipe->type.dims[0], TENON_UNKNOWN, TENON_UNKNOWN,
                      is_yuv(recipe) ? 0
                                     : (int64_t)pixel_formats[recipe->source.position].n_channels};
    TenonValue bytes = {TENON_VALUE_INIT, .dtype = TENON_U8,
                        .rank = recipe->type.rank - is_yuv(recipe),
                        .dims = dims + 1 - recipe->first_axis};
    size_t n_planes = 1;

    out_planes[0] = end_swap_input(recipe->graph, recipe->index, &bytes, "_prepared");
    for (const char *const *suffix = chroma_suffixes(recipe); *suffix; suffix++) {
        g_autofree char *name = g_strconcat(out_planes[0]->name, *suffix, NULL);

        out_planes[n_planes++] = tenon_graph_add_input(recipe->graph, name, &bytes);
    }
    return n_planes;
}

static void build(const Recipe *recipe)
{
    TenonGraph *graph = recipe->graph;
    bool casts = recipe->type.dtype != TENON_F32;
    const char *placement = option_or(recipe->options, "placement", NULL);
    TenonOperand *former = graph->inputs[recipe->index], *planes[3];
    size_t n_planes = add_planes(recipe, planes);
    const char *opcode = is_yuv(recipe) ? "tenon::PrepareYuv" : "tenon::PrepareImage";
    TenonOperand *outputs[] = {
        casts || recipe->is_planar ? tenon_graph_add_operand(graph, NULL) : former,
        placement ? tenon_graph_add_operand(graph, placement) : NULL,
    };
    TenonOperand *y = outputs[0];

    set_attributes(
        tenon_graph_add_node(graph, opcode, 1, NULL, n_planes, planes, placement ? 2 : 1, outputs),
        recipe);
    if (casts) {
        TenonNode *cast = end_add_node(graph, "Cast", y, recipe->is_planar ? NULL : former);

        tenon_node_set_int(cast, "to", recipe->type.dtype);
        y = cast->outputs[0];
    }
    if (recipe->is_planar)
        end_move_channels(graph, recipe->type.rank, recipe->first_axis, false, y, former);
    if (placement)
        tenon_graph_add_output(graph, outputs[1], NULL);
}

static TenonStatus image_apply(TenonGraph *graph, const char *const *options)
{
    Recipe recipe = {graph, options};

    TENON_TRY(read_recipe(&recipe));
    build(&recipe);
    return TENON_OK;
}

const TenonTransform image_transform = {
    TENON_TRANSFORM_INIT,
    .name = "image",
    .summary = "Makes an input take uint8 pixels of any size, and resizes and normalises them",
    .options = "input|pixels|planes|channels|layout|size|fit|crop_ratio|fill|antialias|mean|scale|"
               "placement",
    .apply = image_apply,
};
