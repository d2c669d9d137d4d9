/* WebP, by libwebp. */
#include <webp/decode.h>

#include "image_ops/codecs.h"

TenonStatus decode_webp(TenonCall *call, EncodedImage file, Image *image)
{
    int width, height;

    if (!FILE_HAS(file, 8, "WEBP") || !WebPGetInfo(file.bytes, file.n_bytes, &width, &height))
        return TENON_DECLINED;
    TENON_TRY(image_alloc(call, image, width, height));
    if (!WebPDecodeRGBAInto(file.bytes, file.n_bytes, *image->pixels,
                            image->width * image->height * sizeof *image->pixels,
                            width * (int)sizeof *image->pixels))
        return TENON_DECLINED;
    return TENON_OK;
}
