/* Images as inputs: decoded, then arranged to the input's size and channels. */
#include "image.h"

#include <gdk-pixbuf/gdk-pixbuf.h>

/* Which axis of the input is what; -1 if it has no axis for channels. */
typedef struct {
    int rank, channel, height, width;
} Layout;

static TenonStatus decode(const Cli *cli, const char *bytes, size_t n_bytes, GdkPixbuf **out_image)
{
    g_autoptr(GInputStream) stream =
        g_memory_input_stream_new_from_data(bytes, (gssize)n_bytes, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(GdkPixbuf) stored = gdk_pixbuf_new_from_stream(stream, NULL, &error);

    if (g_error_matches(error, GDK_PIXBUF_ERROR, GDK_PIXBUF_ERROR_UNKNOWN_TYPE))
        return TENON_DECLINED;
    /* Cameras store a photo as the sensor lay, and say how to turn it. */
    *out_image = stored ? gdk_pixbuf_apply_embedded_orientation(stored) : NULL;
    if (!*out_image)
        return tenon_fail(cli->runtime, TENON_INVALID_ARGUMENT, "the image cannot be decoded: %s",
                          error ? error->message : "it is damaged or too large");
    return TENON_OK;
}

static bool counts_channels(int64_t dim)
{
    return dim == 1 || dim == 3 || dim == 4;
}

static bool find_layout(const TenonValue *input, Layout *layout)
{
    int rank = input->rank < 0 ? 4 : input->rank, first = rank - 3;

    if (input->kind != TENON_TENSOR || rank < 2 || rank > 4)
        return false;
    if (rank == 2)
        *layout = (Layout){rank, -1, 0, 1};
    else if (input->rank > 0 && !counts_channels(input->dims[first]) &&
             counts_channels(input->dims[rank - 1]))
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

static double channel_of(const guint8 *pixel, bool has_alpha, size_t channel, size_t n_channels)
{
    if (n_channels == 1) {
        int luma = (299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2] + 500) / 1000; /* BT.601 */

        return luma;
    }
    return channel < 3 || has_alpha ? pixel[channel] : 255;
}

static double for_channel(const PerChannel *values, size_t channel, double otherwise)
{
    return values->n_values == 0 ? otherwise : values->at[values->n_values == 1 ? 0 : channel];
}

static void arrange(const GdkPixbuf *image, const ImageOptions *options, size_t n_channels,
                    bool is_planar, float *elements)
{
    size_t width = (size_t)gdk_pixbuf_get_width(image);
    size_t n_pixels = width * (size_t)gdk_pixbuf_get_height(image);
    size_t pixel_size = (size_t)gdk_pixbuf_get_n_channels(image);
    size_t row_size = (size_t)gdk_pixbuf_get_rowstride(image);
    const guint8 *pixels = gdk_pixbuf_read_pixels(image);

    for (size_t c = 0; c < n_channels; c++) {
        double mean = for_channel(&options->mean, c, 0), scale = for_channel(&options->scale, c, 1);

        for (size_t i = 0; i < n_pixels; i++) {
            const guint8 *pixel = pixels + i / width * row_size + i % width * pixel_size;

            elements[is_planar ? c * n_pixels + i : i * n_channels + c] =
                (float)((channel_of(pixel, pixel_size == 4, c, n_channels) - mean) * scale);
        }
    }
}

static TenonStatus fit_size(const Cli *cli, GdkPixbuf **image, int64_t width, int64_t height,
                            bool resizes)
{
    int own_width = gdk_pixbuf_get_width(*image), own_height = gdk_pixbuf_get_height(*image);

    if (own_width == width && own_height == height)
        return TENON_OK;
    if (!resizes)
        return tenon_fail(cli->runtime, TENON_SHAPE_MISMATCH,
                          "the image is %dx%d, but the input takes %" PRId64 "x%" PRId64
                          ": add --resize, and --mean and --scale if the model does not take "
                          "pixels from 0 to 255",
                          own_width, own_height, width, height);

    g_autoptr(GdkPixbuf) original = g_steal_pointer(image);

    if (width > 0 && width <= G_MAXINT16 && height > 0 && height <= G_MAXINT16)
        *image = gdk_pixbuf_scale_simple(original, (int)width, (int)height, GDK_INTERP_BILINEAR);
    if (!*image)
        return tenon_fail(cli->runtime, TENON_LIMIT_EXCEEDED,
                          "the image cannot be resized to %" PRId64 "x%" PRId64, width, height);
    return TENON_OK;
}

TenonStatus image_read(const Cli *cli, const char *bytes, size_t n_bytes, const TenonValue *input,
                       const ImageOptions *options, TenonValue **out_tensor)
{
    g_autoptr(GdkPixbuf) image = NULL;
    int64_t dims[] = {1, 1, 1, 1};
    Layout layout;

    TENON_TRY(decode(cli, bytes, n_bytes, &image));
    if (!find_layout(input, &layout))
        return tenon_fail(cli->runtime, TENON_SHAPE_MISMATCH,
                          "it is an image, but the input has no height, width and 1, 3 or 4 "
                          "channels");
    if (layout.channel >= 0)
        dims[layout.channel] = wanted(input, layout.channel, 3);
    dims[layout.height] = wanted(input, layout.height, gdk_pixbuf_get_height(image));
    dims[layout.width] = wanted(input, layout.width, gdk_pixbuf_get_width(image));
    TENON_TRY(fit_size(cli, &image, dims[layout.width], dims[layout.height], options->resizes));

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
