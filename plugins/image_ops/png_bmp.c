/* PNG and BMP, by stb_image. It is compiled here because its shared build asserts on some files. */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_ASSERT(condition) ((void)0)
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb_image.h>

#include "image_ops/codecs.h"

/* stb_image would make up the missing pixels. */
static bool is_cut_bmp(EncodedImage file)
{
    const uint8_t *size = file.bytes + 2;

    return FILE_HAS(file, 0, "BM") && file.n_bytes >= 6 &&
           (size[0] | size[1] << 8 | size[2] << 16 | (size_t)size[3] << 24) > file.n_bytes;
}

TenonStatus decode_png_or_bmp(TenonCall *call, EncodedImage file, Image *image)
{
    int width, height, n_channels;

    if (file.n_bytes > INT_MAX || is_cut_bmp(file) ||
        !stbi_info_from_memory(file.bytes, (int)file.n_bytes, &width, &height, &n_channels))
        return TENON_DECLINED;
    /* A BMP whose rows run from the top states a negative height. */
    TENON_TRY(image_alloc(call, image, width, llabs(height)));

    uint8_t *pixels = stbi_load_from_memory(file.bytes, (int)file.n_bytes, &width, &height,
                                            &n_channels, sizeof *image->pixels);
    bool is_whole = pixels && (size_t)width == image->width && (size_t)height == image->height;

    if (is_whole)
        memcpy(image->pixels, pixels, image->width * image->height * sizeof *image->pixels);
    stbi_image_free(pixels);
    return is_whole ? TENON_OK : TENON_DECLINED;
}
