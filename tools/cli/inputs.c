/* From the files that people have to a model's inputs. */
#include "inputs.h"

#include "common/lookalikes.h"
#include "elements.h"
#include "image.h"
#include "npy.h"

static char **input_arguments;
static ImageOptions image_options;
static bool has_read_image;

const GOptionEntry input_options[] = {
    {"input", 'i', 0, G_OPTION_ARG_FILENAME_ARRAY, &input_arguments,
     "An input: .npy, ONNX .pb or an image. Unnamed ones go in order", "[NAME=]FILE"},
    {NULL},
};

const GOptionEntry image_input_options[] = {
    {"resize", 0, 0, G_OPTION_ARG_NONE, &image_options.resizes,
     "Stretch images to the input's size", NULL},
    {"fit", 0, 0, G_OPTION_ARG_STRING, &image_options.fit, "Resize them this way",
     "stretch|crop|letterbox"},
    {"bgr", 0, 0, G_OPTION_ARG_NONE, &image_options.is_bgr, "Give the model blue first", NULL},
    {"mean", 0, 0, G_OPTION_ARG_STRING, &image_options.mean,
     "Subtract this from an image's pixels, which run from 0 to 255", "M|R,G,B"},
    {"scale", 0, 0, G_OPTION_ARG_STRING, &image_options.scale,
     "Then multiply them by this, such as 1/255", "S|R,G,B"},
    {NULL},
};

bool input_options_are_valid(const Cli *cli)
{
    return image_options_are_valid(cli, &image_options);
}

bool image_options_went_unused(void)
{
    return !has_read_image && (image_options.resizes || image_options.fit || image_options.is_bgr ||
                               image_options.mean || image_options.scale);
}

TenonStatus find_pb_codec(const Cli *cli, const TenonValueCodec **out_codec)
{
    *out_codec = tenon_runtime_extension(cli->runtime, TENON_ONNX_VALUE_CODEC);
    if (!*out_codec)
        return tenon_fail(cli->runtime, TENON_UNKNOWN_FORMAT, ".pb files need the onnx plugin");
    return TENON_OK;
}

static TenonStatus require_no_lookalike(const Cli *cli, const char *bytes, size_t n_bytes)
{
    const Lookalike *found = lookalike_find(bytes, n_bytes);

    if (!found)
        return TENON_OK;
    return tenon_fail(cli->runtime, TENON_UNKNOWN_FORMAT, "it is %s: %s", found->what,
                      found->is_failed_download
                          ? found->remedy
                          : "unzip or convert it, and give each input as a .npy file of its own");
}

static TenonStatus decode(const Cli *cli, const char *bytes, size_t n_bytes, const TenonValue *type,
                          bool is_yuv, TenonValue **out_value)
{
    const TenonValueCodec *codec;

    if (npy_recognises(bytes, n_bytes))
        return npy_read(cli, bytes, n_bytes, out_value);
    if (n_bytes == 0 && type->kind == TENON_TENSOR)
        return tenon_fail(cli->runtime, TENON_EMPTY_FILE, "the file is empty");
    if (is_yuv && tenon_shape_is_known(type) && n_bytes == type->n_elements)
        return tenon_value_new(cli->runtime,
                               &(TenonValue){TENON_VALUE_INIT, .dtype = TENON_U8,
                                             .rank = type->rank, .dims = type->dims,
                                             .data = (void *)bytes},
                               out_value);
    TENON_TRY(find_pb_codec(cli, &codec));

    /* Protobuf has no magic number, but no image parses as a tensor. */
    TenonStatus as_pb = codec->read(cli->runtime, bytes, n_bytes, type, out_value);

    if (as_pb == TENON_OK)
        return TENON_OK;
    TENON_TRY(require_no_lookalike(cli, bytes, n_bytes));
    if (is_yuv)
        return tenon_fail(cli->runtime, TENON_UNKNOWN_FORMAT,
                          "a YUV frame must be .npy, .pb, or raw with --set shape=NAME=DIMS after "
                          "the transform, for dims that make its %zu bytes",
                          n_bytes);

    g_autofree char *reason = g_strdup(tenon_error_message());
    TenonStatus as_image = image_read(cli, bytes, n_bytes, type, &image_options, out_value);

    has_read_image |= as_image == TENON_OK;
    if (as_image != TENON_DECLINED)
        return as_image;
    return tenon_fail(cli->runtime, TENON_UNKNOWN_FORMAT,
                      "it is damaged, cut short, or none of .npy, PNG, JPEG, BMP, WebP, TIFF, "
                      "JPEG 2000, PNM and .pb (as which: %s)",
                      reason);
}

static TenonStatus file_read(const Cli *cli, const char *path, const TenonValue *type, bool is_yuv,
                             TenonValue **out_value)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *bytes = NULL;
    gsize n_bytes;

    if (!g_file_get_contents(path, &bytes, &n_bytes, &error))
        return tenon_fail(cli->runtime,
                          error->code == G_FILE_ERROR_NOENT ? TENON_FILE_NOT_FOUND
                                                            : TENON_FILE_ERROR,
                          "%s", error->message);
    return cli_context(cli, decode(cli, bytes, n_bytes, type, is_yuv, out_value), path);
}

TenonStatus value_read(const Cli *cli, const char *path, const TenonValue *type,
                       TenonValue **out_value)
{
    return file_read(cli, path, type, false, out_value);
}

TenonStatus value_fit(const Cli *cli, const TenonValue *type, TenonValue **value)
{
    if ((*value)->kind != TENON_TENSOR || type->kind != TENON_TENSOR ||
        (*value)->dtype == type->dtype)
        return TENON_OK;

    g_autoptr(TenonValue) as_stored = g_steal_pointer(value);

    return tensor_convert(cli, as_stored, type->dtype, value);
}

TenonStatus input_bind(const Cli *cli, TenonSession *session, const TenonOperand *input,
                       TenonValue **value)
{
    TENON_TRY(value_fit(cli, input->type, value));
    return tenon_session_bind(session, input->name, *value);
}

static TenonStatus bind_file(const Cli *cli, TenonSession *session, const TenonOperand *input,
                             const char *path, TenonValue **out_value)
{
    bool is_yuv = input->n_users > 0 && tenon_node_is(input->users[0], "tenon::PrepareYuv");

    TENON_TRY(file_read(cli, path, input->type, is_yuv, out_value));
    return cli_context(cli, input_bind(cli, session, input, out_value), path);
}

static bool is_state(const TenonSession *session, const TenonOperand *input)
{
    return tenon_session_get_state(session, input->name) != NULL;
}

/* The input that "NAME=FILE" names, or n_inputs. */
static size_t find_named(const TenonGraph *graph, const char *argument)
{
    size_t index = graph->n_inputs;

    for (size_t i = 0; i < graph->n_inputs; i++)
        if (setting_prefers(argument, graph->inputs[i],
                            index < graph->n_inputs ? graph->inputs[index] : NULL))
            index = i;
    return index;
}

static TenonStatus assign_paths(const Cli *cli, const TenonGraph *graph, TenonSession *session,
                                const char **paths)
{
    g_autoptr(GPtrArray) unnamed = g_ptr_array_new();

    for (char **argument = input_arguments; argument && *argument; argument++) {
        size_t index = find_named(graph, *argument);
        g_autofree char *name = g_strndup(*argument, strcspn(*argument, "="));

        if (index < graph->n_inputs && paths[index])
            return tenon_fail(cli->runtime, TENON_INVALID_ARGUMENT, "input '%s' is given twice",
                              graph->inputs[index]->name);
        if (index < graph->n_inputs)
            paths[index] = *argument + strlen(graph->inputs[index]->name) + 1;
        else if (strchr(*argument, '=') && !g_file_test(*argument, G_FILE_TEST_EXISTS))
            return tenon_session_bind(session, name, NULL); /* fails, listing the real names */
        else
            g_ptr_array_add(unnamed, *argument);
    }
    for (size_t i = 0; i < graph->n_inputs && unnamed->len > 0; i++)
        if (!paths[i] && !is_state(session, graph->inputs[i]))
            paths[i] = g_ptr_array_steal_index(unnamed, 0);
    if (unnamed->len > 0)
        return tenon_fail(cli->runtime, TENON_INVALID_ARGUMENT,
                          "%s is one input too many: the model has %zu",
                          (const char *)unnamed->pdata[0], graph->n_inputs);
    return TENON_OK;
}

TenonStatus inputs_bind(const Cli *cli, const TenonModel *model, TenonSession *session,
                        GPtrArray **out_values)
{
    const TenonGraph *graph = tenon_model_graph(model);
    g_autofree const char **paths = g_new0(const char *, graph->n_inputs);
    GPtrArray *values = *out_values = values_new();

    g_ptr_array_set_size(values, (gint)graph->n_inputs);
    TENON_TRY(assign_paths(cli, graph, session, paths));
    for (size_t i = 0; i < graph->n_inputs; i++)
        if (paths[i])
            TENON_TRY(bind_file(cli, session, graph->inputs[i], paths[i],
                                (TenonValue **)&values->pdata[i]));
    return TENON_OK;
}

static bool is_wanting(const TenonGraph *graph, const TenonSession *session,
                       const GPtrArray *values, size_t index)
{
    const TenonOperand *input = graph->inputs[index];

    return !values->pdata[index] && input->n_users > 0 && !is_state(session, input);
}

TenonStatus inputs_require(const Cli *cli, const TenonGraph *graph, const TenonSession *session,
                           const GPtrArray *values)
{
    for (size_t i = 0; i < graph->n_inputs; i++)
        if (is_wanting(graph, session, values, i))
            return tenon_fail(cli->runtime, TENON_INVALID_ARGUMENT,
                              "input '%s', %s, is missing: give it with -i", graph->inputs[i]->name,
                              tenon_graph_describe(graph, graph->inputs[i]->type));
    return TENON_OK;
}

/* Seeded noise from 0 to 1 for floats. Other types get ones: a full mask, and a valid token. */
static TenonStatus make_input(const Cli *cli, const TenonOperand *input, TenonValue **out_value)
{
    const TenonValue *type = input->type;
    int64_t dims[TENON_MAX_RANK];
    TenonValue like = {TENON_VALUE_INIT, .dtype = TENON_F32, .rank = type->rank, .dims = dims};
    g_autoptr(TenonValue) numbers = NULL;
    g_autoptr(GRand) noise = g_rand_new_with_seed(1);

    if (type->rank < 0 || type->dtype == TENON_STRING)
        return tenon_fail(cli->runtime, TENON_INVALID_ARGUMENT,
                          "input '%s' cannot be made up: give it with -i", input->name);
    for (int axis = 0; axis < type->rank; axis++)
        dims[axis] = type->dims[axis] < 0 ? 1 : type->dims[axis];
    if (!tenon_shape_is_known(type))
        fprintf(stderr, "tenon: warning: an input's open dims are taken as 1; see --shape\n");
    TENON_TRY(tenon_value_new(cli->runtime, &like, &numbers));
    for (size_t i = 0; i < numbers->n_elements; i++)
        ((float *)numbers->data)[i] = dtype_is_float(type->dtype) ? (float)g_rand_double(noise) : 1;
    return tensor_convert(cli, numbers, type->dtype, out_value);
}

TenonStatus inputs_make_up(const Cli *cli, const TenonGraph *graph, TenonSession *session,
                           GPtrArray *values)
{
    for (size_t i = 0; i < graph->n_inputs; i++) {
        if (!is_wanting(graph, session, values, i))
            continue;
        TENON_TRY(make_input(cli, graph->inputs[i], (TenonValue **)&values->pdata[i]));
        TENON_TRY(tenon_session_bind(session, graph->inputs[i]->name, values->pdata[i]));
    }
    return TENON_OK;
}
