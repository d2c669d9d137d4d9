/* The portable formats P1 to P6: bitmaps, grey maps and pixmaps, as text and then as bytes.
 * They are read here because libnetpbm reads only from files and prints or exits on errors. */
#include "image_ops/codecs.h"

typedef struct {
    const uint8_t *at, *end;
    bool is_text, is_bitmap;
    int64_t max_value;
} Pnm;

static bool at_digit(const Pnm *pnm)
{
    return pnm->at < pnm->end && *pnm->at >= '0' && *pnm->at <= '9';
}

/* Skips blanks and comments, and reads up to @max_digits. Returns -1 if there are none. */
static int64_t read_number(Pnm *pnm, int max_digits)
{
    int64_t number = 0;

    for (bool in_comment = false; pnm->at < pnm->end; pnm->at++) {
        in_comment = *pnm->at == '#' || (in_comment && *pnm->at != '\n' && *pnm->at != '\r');
        if (!in_comment && *pnm->at > ' ')
            break;
    }
    if (!at_digit(pnm))
        return -1;
    while (max_digits-- > 0 && at_digit(pnm))
        number = number * 10 + (*pnm->at++ - '0');
    return number;
}

/* The next sample, which is in column @x of @width. Returns -1 if there is none. */
static int64_t read_sample(Pnm *pnm, size_t x, size_t width)
{
    size_t n_bytes = pnm->max_value > UINT8_MAX ? 2 : 1;
    const uint8_t *bytes = pnm->at;

    if (pnm->is_text)
        return read_number(pnm, pnm->is_bitmap ? 1 : 18);
    if ((size_t)(pnm->end - pnm->at) < n_bytes)
        return -1;
    if (pnm->is_bitmap) {
        pnm->at += x % 8 == 7 || x == width - 1;
        return bytes[0] >> (7 - x % 8) & 1;
    }
    pnm->at += n_bytes;
    return n_bytes == 2 ? bytes[0] << 8 | bytes[1] : bytes[0];
}

TenonStatus decode_pnm(TenonCall *call, EncodedImage file, Image *image)
{
    if (file.n_bytes < 2 || file.bytes[0] != 'P' || file.bytes[1] < '1' || file.bytes[1] > '6')
        return TENON_DECLINED;

    int kind = file.bytes[1] - '0';
    Pnm pnm = {file.bytes + 2, file.bytes + file.n_bytes, kind <= 3, kind % 3 == 1};
    int64_t width = read_number(&pnm, 18), height = read_number(&pnm, 18), sample = 0;

    pnm.max_value = pnm.is_bitmap ? 1 : read_number(&pnm, 18);
    if (pnm.max_value < 1 || pnm.max_value > UINT16_MAX || pnm.at == pnm.end)
        return TENON_DECLINED;
    /* One blank ends the header. */
    pnm.at += !pnm.is_text;
    TENON_TRY(image_alloc(call, image, width, height));
    for (size_t i = 0; i < image->width * image->height; i++) {
        image->pixels[i][3] = UINT8_MAX;
        for (int c = 0; c < 3; c++) {
            if (c == 0 || kind % 3 == 0)
                sample = read_sample(&pnm, i % image->width, image->width);
            if (sample < 0 || sample > pnm.max_value)
                return TENON_DECLINED;
            /* In a bitmap, 1 is black. */
            image->pixels[i][c] =
                (uint8_t)(((pnm.is_bitmap ? !sample : sample) * 255 + pnm.max_value / 2) /
                          pnm.max_value);
        }
    }
    return TENON_OK;
}
