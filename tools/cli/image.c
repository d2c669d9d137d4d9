/* Images as inputs: decoded, then fitted to the input by the `image` transform. */
#include "image.h"

#include <libexif/exif-data.h>

#include "apply.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ExifData, exif_data_unref)

/* A decoded image is RGBA. */
enum { HEIGHT, WIDTH };
enum { MAX_CHANNELS = 4 };

/* Which axis of the input is what; -1 if it has no axis for channels. */
typedef struct {
    int rank, channel, height, width;
} Layout;

/* Cameras store a photo as the sensor lay, and say how to turn it. */
static TenonStatus turn_upright(const Cli *cli, const TenonTensor *file, TenonValue **image)
{
    static const struct {
        bool swaps_axes, starts_at_bottom, starts_at_right;
    } turns[] = {[2] = {0, 0, 1}, {0, 1, 1}, {0, 1, 0}, {1, 0, 0}, {1, 1, 0}, {1, 1, 1}, {1, 0, 1}};
    g_autoptr(ExifData) exif =
        exif_data_new_from_data(file->data, MIN(file->n_elements, G_MAXUINT));
    const ExifEntry *entry =
        exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : NULL;
    size_t code =
        entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(exif)) : 0;

    if (code < 2 || code >= G_N_ELEMENTS(turns))
        return TENON_OK;

    g_autoptr(TenonValue) stored = g_steal_pointer(image);
    int64_t height = stored->dims[HEIGHT], width = stored->dims[WIDTH];
    bool swaps = turns[code].swaps_axes;
    int64_t dims[] = {swaps ? width : height, swaps ? height : width, MAX_CHANNELS};
    TenonValue like = {TENON_VALUE_INIT, .dtype = TENON_U8, .rank = 3, .dims = dims};

    TENON_TRY(tenon_value_new(cli->runtime, &like, image));
    for (int64_t i = 0; i < height * width; i++) {
        int64_t y = turns[code].starts_at_bottom ? height - 1 - i / width : i / width;
        int64_t x = turns[code].starts_at_right ? width - 1 - i % width : i % width;

        ((uint32_t *)(*image)->data)[swaps ? x * height + y : y * width + x] =
            ((const uint32_t *)stored->data)[i];
    }
    return TENON_OK;
}

static TenonStatus decode(const Cli *cli, const char *bytes, size_t n_bytes, TenonValue **out_image)
{
    TenonValue file = {TENON_VALUE_INIT,
                       .dtype = TENON_U8,
                       .rank = 1,
                       .dims = &(int64_t){(int64_t)n_bytes},
                       .n_elements = n_bytes,
                       .data = (void *)bytes};
    g_autoptr(TenonGraph) graph = tenon_graph_new(cli->runtime);
    TenonNode *node = apply_add_node(graph, "ImageDecoder", &file);

    tenon_node_set_string(node, "pixel_format", "RGBA");
    TENON_TRY(apply_run(cli, node, &file, out_image));
    return (*out_image)->n_elements == 0 ? TENON_DECLINED : turn_upright(cli, &file, out_image);
}

static bool counts_channels(int64_t dim)
{
    return dim == 1 || dim == 3 || dim == 4;
}

static bool has_channels_last(int64_t first, int64_t last)
{
    return last < 0 ? first > MAX_CHANNELS : !counts_channels(first) && counts_channels(last);
}

/* Whether @input takes each image as one row, like the 784 pixels of a digit. */
static bool is_flat(const TenonValue *input)
{
    return input->rank == 2 && input->dims[0] <= 1 && input->dims[1] > 0;
}

static bool find_layout(const TenonValue *input, Layout *layout)
{
    int rank = input->rank < 0 ? 4 : input->rank, first = rank - 3;

    if (input->kind != TENON_TENSOR || rank < 2 || rank > 4)
        return false;
    if (rank == 2)
        *layout = (Layout){rank, -1, 0, 1};
    else if (input->rank > 0 && has_channels_last(input->dims[first], input->dims[rank - 1]))
        *layout = (Layout){rank, rank - 1, first, first + 1};
    else if (rank == 3 && input->dims[0] < 0)
        *layout = (Layout){rank, -1, 1, 2}; /* a batch of grey images */
    else
        *layout = (Layout){rank, first, first + 1, first + 2};
    return input->rank < 0 || layout->channel < 0 || input->dims[layout->channel] < 0 ||
           counts_channels(input->dims[layout->channel]);
}

/* The input's dim on @axis, or @own where it leaves that open. */
static int64_t wanted(const TenonValue *input, int axis, int64_t own)
{
    return input->rank > 0 && input->dims[axis] >= 0 ? input->dims[axis] : own;
}

static TenonStatus check_size(const Cli *cli, const TenonTensor *image, int64_t width,
                              int64_t height)
{
    if (image->dims[WIDTH] == width && image->dims[HEIGHT] == height)
        return TENON_OK;
    return tenon_fail(cli->runtime, TENON_SHAPE_MISMATCH,
                      "the image is %" PRId64 "x%" PRId64 ", but the input takes %" PRId64
                      "x%" PRId64
                      ": add --resize, and --mean and --scale if the model does not take "
                      "pixels from 0 to 255",
                      image->dims[WIDTH], image->dims[HEIGHT], width, height);
}

static void add_option(GPtrArray *list, const char *key, const char *value)
{
    if (value)
        g_ptr_array_add(list, g_strconcat(key, "=", value, NULL));
}

/* Makes the empty @graph turn an image into a tensor @like, which has three axes. */
static TenonStatus build(TenonGraph *graph, const TenonTensor *like, bool is_planar,
                         const ImageOptions *options)
{
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func(g_free);
    int64_t n_channels = like->dims[is_planar ? 0 : 2];

    add_option(list, "pixels", "rgba");
    add_option(list, "layout", is_planar ? "nchw" : "nhwc");
    if (options->is_bgr && n_channels > 1)
        add_option(list, "channels", n_channels == MAX_CHANNELS ? "bgra" : "bgr");
    add_option(list, "fit", options->fit);
    add_option(list, "mean", options->mean);
    add_option(list, "scale", options->scale);
    g_ptr_array_add(list, NULL);
    apply_add_node(graph, "Identity", like);
    return tenon_graph_transform(graph, "image", option_list(list));
}

static TenonStatus try_options(const Cli *cli, const ImageOptions *options, int64_t n_channels)
{
    g_autoptr(TenonGraph) graph = tenon_graph_new(cli->runtime);
    TenonValue pixel = {TENON_VALUE_INIT, .dtype = TENON_F32, .rank = 3,
                        .dims = (int64_t[]){1, 1, n_channels}};

    return build(graph, &pixel, false, options);
}

bool image_options_are_valid(const Cli *cli, const ImageOptions *options)
{
    return !(options->fit || options->mean || options->scale) ||
           try_options(cli, options, MAX_CHANNELS) == TENON_OK ||
           try_options(cli, options, 3) == TENON_OK;
}

TenonStatus image_read(const Cli *cli, const char *bytes, size_t n_bytes, const TenonValue *input,
                       const ImageOptions *options, TenonValue **out_tensor)
{
    g_autoptr(TenonValue) image = NULL;
    int64_t dims[] = {1, 1, 1, 1};
    Layout layout;

    TENON_TRY(decode(cli, bytes, n_bytes, &image));
    if (!find_layout(input, &layout))
        return tenon_fail(cli->runtime, TENON_SHAPE_MISMATCH,
                          "it is an image, but the input has no height, width and 1, 3 or 4 "
                          "channels");

    bool is_row = is_flat(input), is_planar = layout.channel < layout.height;
    int64_t n_channels = layout.channel < 0 ? 1 : wanted(input, layout.channel, 3);
    int64_t height =
        is_row ? image->dims[HEIGHT] : wanted(input, layout.height, image->dims[HEIGHT]);
    int64_t width = is_row ? image->dims[WIDTH] : wanted(input, layout.width, image->dims[WIDTH]);
    /* Pixels are rounded for an input of integers. Normalised, they must fit it as they are. */
    bool rounds = tenon_dtype_in(input->dtype, TENON_INTEGERS) && !options->mean && !options->scale;
    TenonValue like = {TENON_VALUE_INIT, .dtype = rounds ? TENON_U8 : TENON_F32, .rank = 3,
                       .dims = is_planar ? (int64_t[]){n_channels, height, width}
                                         : (int64_t[]){height, width, n_channels}};
    g_autoptr(TenonGraph) graph = tenon_graph_new(cli->runtime);
    g_autoptr(TenonValue) arranged = NULL;

    if (!options->resizes && !options->fit)
        TENON_TRY(check_size(cli, image, width, height));
    TENON_TRY(build(graph, &like, is_planar, options));
    TENON_TRY(apply_run(cli, graph->nodes[0], image, &arranged));

    if (layout.channel >= 0)
        dims[layout.channel] = n_channels;
    dims[layout.height] = is_row ? 1 : height;
    dims[layout.width] = is_row ? height * width : width;
    like = (TenonValue){TENON_VALUE_INIT, .dtype = like.dtype,    .rank = layout.rank,
                        .dims = dims,     .data = arranged->data, .owner = arranged->owner};
    return tenon_value_new(cli->runtime, &like, out_tensor);
}
