/* Images as inputs: decoded, then arranged to the input's size and channels. */
#include "image.h"

#include <libexif/exif-data.h>

#include "apply.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ExifData, exif_data_unref)

/* The axes of a decoded image, and the channels of its pixels. */
enum { HEIGHT, WIDTH };
enum { RED, GREEN, BLUE };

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

static double channel_of(const guint8 *pixel, size_t channel, size_t n_channels)
{
    int luma =
        (299 * pixel[RED] + 587 * pixel[GREEN] + 114 * pixel[BLUE] + 500) / 1000; /* BT.601 */

    return n_channels == 1 ? luma : pixel[channel];
}

static double for_channel(const PerChannel *values, size_t channel, double otherwise)
{
    return values->n_values == 0 ? otherwise : values->at[values->n_values == 1 ? 0 : channel];
}

static void arrange(const TenonTensor *image, const ImageOptions *options, size_t n_channels,
                    bool is_planar, float *elements)
{
    size_t n_pixels = image->n_elements / MAX_CHANNELS;
    const guint8(*pixels)[MAX_CHANNELS] = image->data;

    for (size_t c = 0; c < n_channels; c++) {
        double mean = for_channel(&options->mean, c, 0), scale = for_channel(&options->scale, c, 1);

        for (size_t i = 0; i < n_pixels; i++)
            elements[is_planar ? c * n_pixels + i : i * n_channels + c] =
                (float)((channel_of(pixels[i], c, n_channels) - mean) * scale);
    }
}

static TenonStatus fit_size(const Cli *cli, TenonValue **image, int64_t width, int64_t height,
                            bool resizes)
{
    int64_t own_width = (*image)->dims[WIDTH], own_height = (*image)->dims[HEIGHT];

    if (own_width == width && own_height == height)
        return TENON_OK;
    if (!resizes)
        return tenon_fail(cli->runtime, TENON_SHAPE_MISMATCH,
                          "the image is %" PRId64 "x%" PRId64 ", but the input takes %" PRId64
                          "x%" PRId64
                          ": add --resize, and --mean and --scale if the model does not take "
                          "pixels from 0 to 255",
                          own_width, own_height, width, height);

    g_autoptr(TenonValue) original = g_steal_pointer(image);
    g_autoptr(TenonGraph) graph = tenon_graph_new(cli->runtime);
    TenonNode *node = apply_add_node(graph, "Resize", original);
    int64_t dims[] = {height, width, MAX_CHANNELS};
    TenonValue sizes = {TENON_VALUE_INIT, .dtype = TENON_I64, .rank = 1, .dims = &(int64_t){3},
                        .data = dims};

    /* Pillow's bilinear filter, with which most models were trained. */
    tenon_node_set_string(node, "mode", "linear");
    tenon_node_set_int(node, "antialias", 1);
    tenon_node_set_int(node, "exclude_outside", 1);
    tenon_node_set_input(node, 3, tenon_graph_add_constant(graph, NULL, &sizes));
    return apply_run(cli, node, original, image);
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
    if (layout.channel >= 0)
        dims[layout.channel] = wanted(input, layout.channel, 3);
    if (is_flat(input)) {
        dims[1] = image->dims[HEIGHT] * image->dims[WIDTH];
    } else {
        dims[layout.height] = wanted(input, layout.height, image->dims[HEIGHT]);
        dims[layout.width] = wanted(input, layout.width, image->dims[WIDTH]);
        TENON_TRY(fit_size(cli, &image, dims[layout.width], dims[layout.height], options->resizes));
    }

    size_t n_channels = layout.channel < 0 ? 1 : (size_t)dims[layout.channel];
    TenonValue like = {TENON_VALUE_INIT, .dtype = TENON_F32, .rank = layout.rank, .dims = dims};

    if ((options->mean.n_values > 1 && options->mean.n_values != n_channels) ||
        (options->scale.n_values > 1 && options->scale.n_values != n_channels))
        return tenon_fail(cli->runtime, TENON_INVALID_ARGUMENT,
                          "--mean and --scale take one value, or one for each of %zu channels",
                          n_channels);
    TENON_TRY(tenon_value_new(cli->runtime, &like, out_tensor));
    arrange(image, options, n_channels, layout.channel < layout.height, (*out_tensor)->data);
    return TENON_OK;
}
