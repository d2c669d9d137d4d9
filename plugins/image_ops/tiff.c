/* TIFF, by libtiff: the first page. */
#include <stdio.h>
#include <tiffio.h>

#include "image_ops/codecs.h"

static tmsize_t read_bytes(thandle_t reader, void *bytes, tmsize_t n_bytes)
{
    return (tmsize_t)image_reader_read(reader, bytes, (size_t)n_bytes);
}

static toff_t file_size(thandle_t reader)
{
    return ((ImageReader *)reader)->file.n_bytes;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence)
{
    ImageReader *reader = handle;

    reader->at = offset + (whence == SEEK_CUR   ? reader->at
                           : whence == SEEK_END ? reader->file.n_bytes
                                                : 0);
    return reader->at;
}

static int close_nothing(thandle_t reader)
{
    (void)reader;
    return 0;
}

static int ignore_message(TIFF *tiff, void *context, const char *module, const char *format,
                          va_list arguments)
{
    (void)tiff, (void)context, (void)module, (void)format, (void)arguments;
    return 1;
}

static TIFF *open_quietly(ImageReader *reader)
{
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();

    if (!options)
        return NULL;
    TIFFOpenOptionsSetErrorHandlerExtR(options, ignore_message, NULL);
    TIFFOpenOptionsSetWarningHandlerExtR(options, ignore_message, NULL);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, 4L * IMAGE_MAX_PIXELS);

    /* The library insists on a function to write with, which it does not call in this mode. */
    TIFF *tiff = TIFFClientOpenExt("", "rm", reader, read_bytes, read_bytes, seek, close_nothing,
                                   file_size, NULL, NULL, options);

    TIFFOpenOptionsFree(options);
    return tiff;
}

static void close_tiff(TIFF **tiff)
{
    if (*tiff)
        TIFFClose(*tiff);
}

TenonStatus decode_tiff(TenonCall *call, EncodedImage file, Image *image)
{
    ImageReader reader = {file};
    __attribute__((cleanup(close_tiff))) TIFF *tiff = open_quietly(&reader);
    uint32_t width, height;

    if (!tiff || !TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &width) ||
        !TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &height))
        return TENON_DECLINED;
    TENON_TRY(image_alloc(call, image, width, height));
    /* Its words have red in the lowest byte, which on a little-endian machine comes first. */
    if (!TIFFReadRGBAImageOriented(tiff, width, height, (uint32_t *)image->pixels,
                                   ORIENTATION_TOPLEFT, true))
        return TENON_DECLINED;
    return TENON_OK;
}
