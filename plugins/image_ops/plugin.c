/* The entry of image_ops, and its one operator: ImageDecoder. */
#include <errno.h>

#include "common/shape.h"
#include "common/util.h"
#include "image_ops/codecs.h"

/* RGBA is not in the standard. */
typedef enum { RGB, BGR, GRAYSCALE, RGBA } PixelFormat;

static int64_t n_channels(const TenonCall *call)
{
    int64_t format = tenon_attr(call, "pixel_format")->i;

    return format == GRAYSCALE ? 1 : format == RGBA ? 4 : 3;
}

static TenonStatus decoder_infer(TenonCall *call)
{
    TENON_TRY(require_rank(call, 0, "encoded_stream", 1));
    return tenon_set_shape(call, 0, 3, (int64_t[]){TENON_UNKNOWN, TENON_UNKNOWN, n_channels(call)});
}

/* The weights of ITU-R BT.601, in 16 bits. */
static uint8_t luma(const uint8_t *rgb)
{
    return (uint8_t)((19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16);
}

static TenonStatus write_image(TenonCall *call, Image image)
{
    PixelFormat format = (PixelFormat)tenon_attr(call, "pixel_format")->i;

    TENON_TRY(tenon_alloc_output(
        call, 0, 3, (int64_t[]){(int64_t)image.height, (int64_t)image.width, n_channels(call)}));

    uint8_t *y = call->outputs[0]->data;

    for (size_t i = 0; i < image.width * image.height; i++) {
        if (format == GRAYSCALE) {
            *y++ = luma(image.pixels[i]);
            continue;
        }
        for (int c = 0; c < (format == RGBA ? 4 : 3); c++)
            *y++ = image.pixels[i][format == BGR ? 2 - c : c];
    }
    return TENON_OK;
}

static TenonStatus decoder_run(TenonCall *call)
{
    static Decoder *const decoders[] = {decode_jpeg, decode_jpeg2000, decode_png, decode_bmp,
                                        decode_pnm,  decode_tiff,     decode_webp};
    EncodedImage file = {call->inputs[0]->data, call->inputs[0]->n_elements};

    errno = 0;
    for (size_t i = 0; i < N_ITEMS(decoders); i++) {
        Image image = {0};
        TenonStatus status = decoders[i](call, file, &image);

        if (status != TENON_DECLINED)
            return status == TENON_OK ? write_image(call, image) : status;
    }
    /* The libraries fail alike for a damaged file and for want of memory. */
    if (errno == ENOMEM)
        return tenon_fail(call, TENON_OUT_OF_MEMORY, "there is no memory to decode the image");
    /* The standard asks for an empty image, not an error. */
    return write_image(call, (Image){0});
}

static const TenonOp image_decoder = {
    TENON_OP_INIT,
    .name = "ImageDecoder",
    .since = 20,
    .signature = "encoded_stream: uint8 -> image: uint8",
    .attributes = "pixel_format: RGB|BGR|Grayscale|RGBA = RGB",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = decoder_infer,
    .run = decoder_run,
};

TENON_PLUGIN("image_ops", &image_decoder)
