/* A block-quantised tensor as a model stores it: value = (code - zero point) * scale, where a run
 * of codes along one axis shares the last two.
 *
 * `format` says how the inputs hold it:
 *
 *   elements    as in DequantizeLinear, with an element of its own type for each code
 *   rows        `bits` for each code, in bytes; blocks run along the last axis, and each row of
 *               codes and of zero points starts at a byte. With a `shape`, blocks are stored whole.
 *   q4_0, q8_0  GGML's blocks along the last axis, each with its scale in front
 *
 * `zero` stands in for a missing zero point. `groups` names the block of each place on the axis. */
#pragma once

#include "common/convert.h"

typedef enum { BLOCKS_Q4_0, BLOCKS_Q8_0, BLOCKS_ELEMENTS, BLOCKS_ROWS } BlockFormat;

#define BLOCKS_ATTRIBUTES                                                                          \
    "format: q4_0|q8_0|elements|rows = elements, shape?: ints, bits: int = 8, axis: int = -1, "    \
    "block_size: int = 32, zero: int = 0"
#define BLOCKS_FACTORS "scale?: floats|float8e8m0, zero_point?: tensor, groups?: int32"
#define BLOCKS_CODE_DTYPES                                                                         \
    (SUB_BYTE_INTEGERS | TENON_DTYPES(TENON_U8, TENON_I8, TENON_U16, TENON_I16, TENON_F4E2M1) |    \
     TENON_DTYPES(TENON_F8E4M3FN, TENON_F8E4M3FNUZ, TENON_F8E5M2, TENON_F8E5M2FNUZ))

enum { BLOCKS_CODES, BLOCKS_SCALES, BLOCKS_ZEROS, BLOCKS_GROUPS, BLOCKS_N_PARTS };
enum { GGML_BLOCK_SIZE = 32, GGML_SCALE_BYTES = 2 };

/* Calls @function with @n_bits, which is 2, 4 or 8, as a constant first argument. */
#define WITH_BITS(n_bits, function, ...)                                                           \
    ((n_bits) == 4   ? function(4, __VA_ARGS__)                                                    \
     : (n_bits) == 8 ? function(8, __VA_ARGS__)                                                    \
                     : function(2, __VA_ARGS__))

/* The elements that one input holds. */
typedef struct {
    const uint8_t *data;
    TenonDType dtype; /* TENON_NO_DTYPE if the node leaves the input out */
    size_t n_bytes;
    size_t pitch;      /* elements from one outer position to the next */
    unsigned n_bits;   /* of an integer of a byte or less; else 0 */
    unsigned sign_bit; /* of such an integer, if it is signed */
} BlockPart;

/* The tensor is seen as [n_outer, n_along, n_inner], and its factors as [n_outer, n_blocks,
 * n_inner]. */
typedef struct {
    BlockFormat format;
    int rank, axis;
    int64_t dims[TENON_MAX_RANK];
    size_t n_outer, n_along, n_inner;
    size_t block_size, n_blocks;
    float zero;
    BlockPart parts[BLOCKS_N_PARTS];
    const size_t *order; /* NULL, or from blocks_sort(), for blocks_words() to follow */
} Blocks;

/* Describes the node's tensor, whose codes and scale are these inputs. The parts have data where
 * the call does. Declines while a shape is unknown, and fails if the inputs do not fit together. */
TENON_MUST_USE TenonStatus blocks_read(const TenonCall *call, size_t codes, size_t scale,
                                       Blocks *out_blocks);

/* Fails with INVALID_DATA if a group is no block. What follows relies on this check. */
TENON_MUST_USE TenonStatus blocks_check_groups(const TenonCall *call, const Blocks *blocks);

/* Lists the places on the axis group by group, in @out_order. Returns false unless that makes each
 * group a block: of full size, but for the last. @counts has a zero for each. */
bool blocks_sort(const Blocks *blocks, size_t *counts, size_t *out_order);

/* Writes the values of @n elements, in row-major order from @first on. Any thread. */
void blocks_decode(const Blocks *blocks, size_t first, size_t n, float *out_values);

/* One block's place among the factors. */
typedef struct {
    size_t outer, block, inner;
} BlockPlace;

/* Where a block's scale is stored, perhaps unaligned; and its factors as numbers. */
const uint8_t *blocks_scale_bytes(const Blocks *blocks, BlockPlace place);
float blocks_scale(const Blocks *blocks, BlockPlace place);
float blocks_zero(const Blocks *blocks, BlockPlace place);

/* For codes that are small integers: writes those of a block as @n_words, @stride apart, with the
 * first code in the lowest bits and each sign bit flipped. What lies past the axis is arbitrary. */
void blocks_words(const Blocks *blocks, BlockPlace place, size_t n_words, size_t stride,
                  uint32_t *out_words);
