/* PNG, by libpng. Samples are taken as they are stored, whatever gamma the file states. */
#include <png.h>

#include "image_ops/codecs.h"

static void read_bytes(png_structp png, png_bytep bytes, size_t n_bytes)
{
    if (image_reader_read(png_get_io_ptr(png), bytes, n_bytes) != n_bytes)
        png_longjmp(png, 1);
}

static void give_up(png_structp png, png_const_charp message)
{
    (void)message;
    png_longjmp(png, 1);
}

static void keep_quiet(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

static TenonStatus read_image(TenonCall *call, png_structp png, png_infop info, Image *image)
{
    if (setjmp(png_jmpbuf(png)))
        return TENON_DECLINED;
    png_set_user_limits(png, IMAGE_MAX_PIXELS, IMAGE_MAX_PIXELS);
    /* Text and colour profiles are skipped, and so never inflated. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png, info);
    TENON_TRY(
        image_alloc(call, image, png_get_image_width(png, info), png_get_image_height(png, info)));
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, UINT8_MAX, PNG_FILLER_AFTER);
    for (int n_passes = png_set_interlace_handling(png); n_passes > 0; n_passes--)
        for (size_t row = 0; row < image->height; row++)
            png_read_row(png, image->pixels[row * image->width], NULL);
    png_read_end(png, NULL);
    return TENON_OK;
}

TenonStatus decode_png(TenonCall *call, EncodedImage file, Image *image)
{
    if (!FILE_HAS(file, 0, "\x89PNG"))
        return TENON_DECLINED;

    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, give_up, keep_quiet);
    png_infop info = png_create_info_struct(png);
    ImageReader reader = {file};

    png_set_read_fn(png, &reader, read_bytes);

    TenonStatus status = info ? read_image(call, png, info, image) : TENON_OUT_OF_MEMORY;

    png_destroy_read_struct(&png, &info, NULL);
    return status;
}
