/* BMP, by stb_image. It is compiled here because its shared build asserts on some files. */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_ASSERT(condition) ((void)0)
#pragma GCC diagnostic ignored "-Wunused-function"
#include <math.h>
#include <stb_image.h>

#include "image_ops/codecs.h"

enum {
    PIXELS_AT = 10,
    HEADER_SIZE_AT = 14,
    OLD_DEPTH_AT = 24,
    DEPTH_AT = 28,
    OLD_HEADER_SIZE = 12
};

static uint64_t number_at(EncodedImage file, size_t at, size_t n_bytes)
{
    uint64_t number = 0;

    image_reader_read(&(ImageReader){file, at}, &number, n_bytes);
    return number;
}

/* stb_image would make up the missing pixels. The last row may lack its padding. */
static bool holds_pixels(EncodedImage file, int64_t width, int64_t height)
{
    bool is_old = number_at(file, HEADER_SIZE_AT, 4) == OLD_HEADER_SIZE;
    double row_bytes =
        ceil((double)width * (double)number_at(file, is_old ? OLD_DEPTH_AT : DEPTH_AT, 2) / 8);

    return row_bytes > 0 && (double)number_at(file, PIXELS_AT, 4) +
                                    (double)(height - 1) * ceil(row_bytes / 4) * 4 + row_bytes <=
                                (double)file.n_bytes;
}

TenonStatus decode_bmp(TenonCall *call, EncodedImage file, Image *image)
{
    int width, height, n_channels;

    /* A BMP whose rows run from the top states a negative height. */
    if (file.n_bytes > INT_MAX ||
        !stbi_info_from_memory(file.bytes, (int)file.n_bytes, &width, &height, &n_channels) ||
        !holds_pixels(file, width, llabs(height)))
        return TENON_DECLINED;
    TENON_TRY(image_alloc(call, image, width, llabs(height)));

    uint8_t *pixels = stbi_load_from_memory(file.bytes, (int)file.n_bytes, &width, &height,
                                            &n_channels, sizeof *image->pixels);
    bool is_whole = pixels && (size_t)width == image->width && (size_t)height == image->height;

    if (is_whole)
        memcpy(image->pixels, pixels, image->width * image->height * sizeof *image->pixels);
    stbi_image_free(pixels);
    return is_whole ? TENON_OK : TENON_DECLINED;
}
