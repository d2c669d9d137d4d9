/* JPEG 2000, boxed or as a bare code stream, by OpenJPEG. */
#include <openjpeg.h>

#include "common/util.h"
#include "image_ops/codecs.h"

typedef struct {
    opj_stream_t *stream;
    opj_codec_t *codec;
    opj_image_t *planes;
} Decoding;

static void decoding_clear(Decoding *decoding)
{
    opj_image_destroy(decoding->planes);
    opj_destroy_codec(decoding->codec);
    opj_stream_destroy(decoding->stream);
}

static OPJ_SIZE_T read_bytes(void *bytes, OPJ_SIZE_T n_bytes, void *reader)
{
    size_t n_read = image_reader_read(reader, bytes, n_bytes);

    return n_read > 0 ? n_read : (OPJ_SIZE_T)-1;
}

static OPJ_OFF_T skip(OPJ_OFF_T n_bytes, void *reader)
{
    ((ImageReader *)reader)->at += (size_t)n_bytes;
    return n_bytes;
}

static OPJ_BOOL seek(OPJ_OFF_T offset, void *reader)
{
    ((ImageReader *)reader)->at = (size_t)offset;
    return OPJ_TRUE;
}

/* The sample of @plane, which may be subsampled, at a pixel of @image; from 0 to 255. */
static double sample_at(const opj_image_comp_t *plane, const Image *image, size_t pixel)
{
    size_t x = pixel % image->width * plane->w / image->width;
    size_t y = pixel / image->width * plane->h / image->height;
    double n_levels = (double)(UINT64_C(1) << plane->prec);

    return (plane->data[y * plane->w + x] + (plane->sgnd ? n_levels / 2 : 0)) * 255 /
           (n_levels - 1);
}

static TenonStatus merge_planes(const opj_image_t *planes, Image *image)
{
    bool is_colour = planes->numcomps >= 3;
    size_t n_colours = is_colour ? 3 : 1;
    bool has_alpha = planes->numcomps > n_colours;

    if (planes->color_space == OPJ_CLRSPC_CMYK || planes->color_space == OPJ_CLRSPC_EYCC)
        return TENON_DECLINED;
    for (size_t c = 0; c < n_colours + has_alpha; c++) {
        const opj_image_comp_t *plane = &planes->comps[c];

        if (!plane->data || plane->w == 0 || plane->h == 0 || plane->prec < 1 || plane->prec > 32)
            return TENON_DECLINED;
    }
    for (size_t i = 0; i < image->width * image->height; i++) {
        double rgba[4];

        for (size_t c = 0; c < 3; c++)
            rgba[c] = sample_at(&planes->comps[is_colour ? c : 0], image, i);
        rgba[3] = has_alpha ? sample_at(&planes->comps[n_colours], image, i) : 255;
        if (is_colour && planes->color_space == OPJ_CLRSPC_SYCC) {
            double y = rgba[0], cb = rgba[1] - 128, cr = rgba[2] - 128;

            rgba[0] = y + 1.402 * cr;
            rgba[1] = y - 0.344136 * cb - 0.714136 * cr;
            rgba[2] = y + 1.772 * cb;
        }
        for (size_t c = 0; c < 4; c++)
            image->pixels[i][c] = (uint8_t)(MIN(MAX(rgba[c], 0), 255) + 0.5);
    }
    return TENON_OK;
}

TenonStatus decode_jpeg2000(TenonCall *call, EncodedImage file, Image *image)
{
    bool is_boxed = FILE_HAS(file, 4, "jP  ");

    if (!is_boxed && !FILE_HAS(file, 0, "\xff\x4f\xff\x51"))
        return TENON_DECLINED;

    ImageReader reader = {file};
    opj_dparameters_t parameters;
    __attribute__((cleanup(decoding_clear))) Decoding d = {
        .stream = opj_stream_default_create(OPJ_TRUE),
        .codec = opj_create_decompress(is_boxed ? OPJ_CODEC_JP2 : OPJ_CODEC_J2K),
    };

    if (!d.stream || !d.codec)
        return TENON_DECLINED;
    opj_stream_set_user_data(d.stream, &reader, NULL);
    opj_stream_set_user_data_length(d.stream, file.n_bytes);
    opj_stream_set_read_function(d.stream, read_bytes);
    opj_stream_set_skip_function(d.stream, skip);
    opj_stream_set_seek_function(d.stream, seek);
    opj_set_default_decoder_parameters(&parameters);
    if (!opj_setup_decoder(d.codec, &parameters) || !opj_read_header(d.stream, d.codec, &d.planes))
        return TENON_DECLINED;
    TENON_TRY(image_alloc(call, image, d.planes->x1 - d.planes->x0, d.planes->y1 - d.planes->y0));
    if (!opj_decode(d.codec, d.stream, d.planes) || !opj_end_decompress(d.codec, d.stream))
        return TENON_DECLINED;
    return merge_planes(d.planes, image);
}
