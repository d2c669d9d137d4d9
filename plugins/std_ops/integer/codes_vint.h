/* What the kernel files share: copying a few bytes, and making codes of floats. */
#pragma once

#include "common/simd/vint.h"
#include "common/util.h"
#include "std_ops/integer/kernels.h"

/* Copies @n >= sizeof(T) bytes in pieces of that size, of which the last may overlap. */
#define COPY_BY(T)                                                                                 \
    do {                                                                                           \
        T piece;                                                                                   \
                                                                                                   \
        for (size_t at = 0; at + sizeof piece < n; at += sizeof piece) {                           \
            memcpy(&piece, from + at, sizeof piece);                                               \
            piece ^= flip;                                                                         \
            memcpy(to + at, &piece, sizeof piece);                                                 \
        }                                                                                          \
        memcpy(&piece, from + n - sizeof piece, sizeof piece);                                     \
        piece ^= flip;                                                                             \
        memcpy(to + n - sizeof piece, &piece, sizeof piece);                                       \
    } while (0)

typedef uint8_t vu8 __attribute__((vector_size(sizeof(vi32))));
typedef uint8_t vu8x32 __attribute__((vector_size(32)));
typedef uint8_t vu8x16 __attribute__((vector_size(16)));
typedef uint8_t vu8x8 __attribute__((vector_size(8)));

/* A memcpy() that is quick for a few bytes, and XORs each with @flip. */
SPECIALISED void bytes_copy(uint8_t *to, const uint8_t *from, size_t n, uint8_t flip)
{
    if (n >= sizeof(vu8))
        COPY_BY(vu8);
    else if (n >= sizeof(vu8x32) && sizeof(vu8) > sizeof(vu8x32))
        COPY_BY(vu8x32);
    else if (n >= sizeof(vu8x16))
        COPY_BY(vu8x16);
    else if (n >= sizeof(vu8x8))
        COPY_BY(vu8x8);
    else
        for (size_t i = 0; i < n && i < sizeof(vu8x8); i++)
            to[i] = from[i] ^ flip;
}

/* Codes are made two vectors at a time. */
enum { CODE_LANES = 2 * VF32_LANES };

/* A CodeRange in the form in which it is applied. The upper bound goes first, since a float that no
 * int32 can hold becomes the lowest. */
typedef struct {
    vf32 high;
    vi16 low, zero;
} CodeBounds;

SPECIALISED CodeBounds code_bounds(CodeRange codes)
{
    return (CodeBounds){vf32_splat((float)(codes.high - codes.zero)),
                        (vi16){0} + (int16_t)(codes.low - codes.zero),
                        (vi16){0} + (int16_t)codes.zero};
}

/* The low bytes of the first @n lanes. */
SPECIALISED void words_store(uint8_t *y, size_t n, vi16 words)
{
#ifdef VINT_HAS_MASKS
    vi16_store_n_u8(y, words, n);
#else
    uint8_t tail[CODE_LANES];

    vi16_store_u8(n == CODE_LANES ? y : tail, words);
    if (n < CODE_LANES)
        bytes_copy(y, tail, n, 0);
#endif
}

/* Rounds the first @n lanes of @two vectors, adds the zero point, and clamps them. */
SPECIALISED void codes_store(uint8_t *y, size_t n, const vf32 *two, CodeRange codes)
{
    CodeBounds bounds = code_bounds(codes);
    vi16 words = vi16_of(vi32_round(vf32_min(two[0], bounds.high)),
                         vi32_round(vf32_min(two[1], bounds.high)));

    words_store(y, n, vi16_max(words, bounds.low) + bounds.zero);
}
