/* Decoders of image files, one for each library. They print nothing and keep no state. */
#pragma once

#include <tenon/plugin.h>

/* A file that claims more is taken as corrupt. */
#define IMAGE_MAX_PIXELS (1 << 28)

typedef struct {
    const uint8_t *bytes;
    size_t n_bytes;
} EncodedImage;

/* Rows from the top. A pixel is red, green, blue and alpha, which is 255 if the file has none. */
typedef struct {
    size_t width, height;
    uint8_t (*pixels)[4];
} Image;

/* Each fills the empty @image, or declines a file that is corrupt or not of its format, or fails
 * with OUT_OF_MEMORY. The pixels last until the callback returns. */
typedef TenonStatus Decoder(TenonCall *call, EncodedImage file, Image *image);

Decoder decode_bmp, decode_jpeg, decode_jpeg2000, decode_png, decode_pnm, decode_tiff, decode_webp;

/* For decoders: gives @image its size and pixels, or declines the size. */
TENON_MUST_USE static inline TenonStatus image_alloc(TenonCall *call, Image *image, int64_t width,
                                                     int64_t height)
{
    if (width < 1 || height < 1 || width > IMAGE_MAX_PIXELS / height)
        return TENON_DECLINED;
    image->width = (size_t)width;
    image->height = (size_t)height;
    image->pixels = tenon_alloc(call, image->width * image->height, sizeof *image->pixels);
    return image->pixels ? TENON_OK : TENON_OUT_OF_MEMORY;
}

/* Whether @file has the string literal @magic at @offset. */
#define FILE_HAS(file, offset, magic)                                                              \
    ((file).n_bytes >= (offset) + sizeof(magic) - 1 &&                                             \
     memcmp((file).bytes + (offset), magic, sizeof(magic) - 1) == 0)

/* For libraries that read through callbacks. */
typedef struct {
    EncodedImage file;
    size_t at; /* may lie beyond the end */
} ImageReader;

/* Reads up to @n_bytes, and returns how many there were. */
static inline size_t image_reader_read(ImageReader *reader, void *out_bytes, size_t n_bytes)
{
    if (reader->at >= reader->file.n_bytes)
        return 0;
    if (n_bytes > reader->file.n_bytes - reader->at)
        n_bytes = reader->file.n_bytes - reader->at;
    memcpy(out_bytes, reader->file.bytes + reader->at, n_bytes);
    reader->at += n_bytes;
    return n_bytes;
}
