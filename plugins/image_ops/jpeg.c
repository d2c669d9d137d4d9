/* JPEG, by libjpeg-turbo, whose smooth chroma upsampling the standard prescribes. */
#include <turbojpeg.h>

#include "image_ops/codecs.h"

static void destroy_handle(tjhandle *handle)
{
    if (*handle)
        tjDestroy(*handle);
}

/* Files store the inks inverted. */
static void convert_cmyk(Image *image)
{
    for (size_t i = 0; i < image->width * image->height; i++) {
        for (int c = 0; c < 3; c++)
            image->pixels[i][c] =
                (uint8_t)((image->pixels[i][c] * image->pixels[i][3] + 127) / 255);
        image->pixels[i][3] = UINT8_MAX;
    }
}

TenonStatus decode_jpeg(TenonCall *call, EncodedImage file, Image *image)
{
    if (!FILE_HAS(file, 0, "\xff\xd8"))
        return TENON_DECLINED;

    __attribute__((cleanup(destroy_handle))) tjhandle handle = tjInitDecompress();
    int width = 0, height = 0, subsampling = 0, colours = 0;

    if (!handle || tjDecompressHeader3(handle, file.bytes, file.n_bytes, &width, &height,
                                       &subsampling, &colours) != 0)
        return TENON_DECLINED;
    TENON_TRY(image_alloc(call, image, width, height));

    bool is_cmyk = colours == TJCS_CMYK || colours == TJCS_YCCK;

    if (tjDecompress2(handle, file.bytes, file.n_bytes, *image->pixels, width, 0, height,
                      is_cmyk ? TJPF_CMYK : TJPF_RGBA,
                      TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS | TJFLAG_STOPONWARNING) != 0)
        return TENON_DECLINED;
    if (is_cmyk)
        convert_cmyk(image);
    return TENON_OK;
}
