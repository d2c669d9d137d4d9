/* Products of small integers, for kernel files, in vectors as wide as those of vf32.h.
 *
 * A lane of a vi32 may hold a pair of int16, or a quad of bytes. Each set's header supplies:
 *
 *   vi32_add_pairs(sum, a, b)         sum + a0 * b0 + a1 * b1 in each lane
 *   vi32_round(x)                     to nearest, ties to even, for x that fits an int32
 *   vi16_max(a, b)
 *   vi16_load_u8(p), vi16_store_u8(p, v)   a byte for each lane: its low 8 bits
 *   vi16_store_n_u8(p, v, n)          only with VINT_HAS_MASKS: the first @n of those
 *   vi16_pick(a, b, lanes)            only with VINT_HAS_PICK: from the 64 lanes of @a and @b, by
 * the low 6 bits of @lanes vi16_zip(a, b, out_two)           the pairs (a[i], b[i]), zipped: of
 * each eight lanes, the first four go to one vector and the others to a second vi32_unzip(two) puts
 * the lanes of two zipped vectors in order vi16_of_zipped(a, b)              the lanes of two
 * zipped vectors, in order and saturated vi16_of(a, b)                     likewise, those of @a
 * and then those of @b
 *
 *   vdot, vdot_add(sum, x, w)         a running sum of x0 * w0 + ... + x3 * w3 in each lane
 *   vdot_widen(sum)                   that sum as a vi32
 *   VDOT_X_IS_SIGNED                  the bytes of w are signed, and those of x only if this is 1
 *   VDOT_IS_NARROW                    if 1, a vdot has one int16 for each lane's bytes 0 and 1 and
 *                                     one for its bytes 2 and 3, which the caller must not overflow
 *   vi32_lanes_set(mask)              only where that is 1: a bit for each lane of a comparison
 */
#pragma once

#include "common/simd/lanes.h"

typedef int16_t vi16 __attribute__((vector_size(sizeof(vi32))));
typedef uint32_t vu32 __attribute__((vector_size(sizeof(vi32))));

#if defined(__AVX512F__)
#include "common/simd/vint_vnni.h"
#elif defined(__AVX2__)
#include "common/simd/vint_avx2.h"
#elif defined(__aarch64__)
#include "common/simd/vint_neon.h"
#else
#include "common/simd/vint_sse2.h"
#endif

/* Has @x computed by this point, into a register. GCC would else put off each step of a sum until
 * its use, or load an operand again for each instruction that reads it. */
#ifdef __AVX2__
#define VECTOR_SETTLE(x) __asm__ volatile("" : "+v"(x))
#else
#define VECTOR_SETTLE(x) (void)(x)
#endif

static inline vi32 vi32_load(const void *p)
{
    vi32 v;

    memcpy(&v, p, sizeof v);
    return v;
}

static inline void vi32_store(void *p, vi32 v)
{
    memcpy(p, &v, sizeof v);
}

/* The four bytes at @p, in every lane. */
static inline vi32 vi32_splat_quad(const void *p)
{
    int32_t quad;

    memcpy(&quad, p, sizeof quad);
    return quad + (vi32){0};
}
