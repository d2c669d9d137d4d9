/* Packing block-quantised weights into strips. */
#include "std_ops/compressed/strips.h"

#include "common/util.h"
#include "std_ops/dense/fused.h"

bool strips_plan(TenonIsa isa, const Blocks *blocks, Strips *out_strips)
{
    const BlockPart *codes = &blocks->parts[BLOCKS_CODES], *zeros = &blocks->parts[BLOCKS_ZEROS];
    size_t n_lanes = strip_kernels(isa)->n_lanes;
    Strips strips = {
        .k = blocks->n_along,
        .n = blocks->n_outer * blocks->n_inner,
        .width = STRIP_VECTORS * n_lanes,
        .n_bits = codes->n_bits,
        .block_size = blocks->n_blocks == 1 ? round_up(blocks->n_along, STRIP_BLOCK_STEP)
                                            : blocks->block_size,
        .n_blocks = blocks->n_blocks,
        .scale_size = blocks->parts[BLOCKS_SCALES].dtype == TENON_F16 ? 2 : sizeof(float),
        .zero_size = zeros->n_bits  ? 1
                     : zeros->dtype ? sizeof(float)
                                    : 0,
        .zero = blocks->zero + (float)codes->sign_bit,
    };

    strips.scales_offset = n_lanes * (strips.block_size * strips.n_bits / 8);
    strips.zeros_offset = strips.scales_offset + n_lanes * strips.scale_size;
    strips.n_block_bytes = strips.zeros_offset + n_lanes * strips.zero_size;
    strips.n_plane_bytes = size_times(divide_up(strips.n, strips.width), strip_n_bytes(&strips));
    *out_strips = strips;
    return strips.n_bits > 0 && strips.k > 0 && strips.block_size % STRIP_BLOCK_STEP == 0 &&
           (!blocks->parts[BLOCKS_GROUPS].dtype || blocks->order);
}

static void pack_block(const Strips *strips, const Blocks *blocks, BlockPlace place, size_t lane,
                       uint8_t *block)
{
    uint8_t *scales = block + strips->scales_offset, *zeros = block + strips->zeros_offset;
    float zero = blocks_zero(blocks, place) + (float)blocks->parts[BLOCKS_CODES].sign_bit;

    blocks_words(blocks, place, strips->block_size * strips->n_bits / 32,
                 strips->width / STRIP_VECTORS, (uint32_t *)block + lane);
    if (strips->scale_size == sizeof(float))
        ((float *)scales)[lane] = blocks_scale(blocks, place);
    else
        memcpy((uint16_t *)scales + lane, blocks_scale_bytes(blocks, place), sizeof(uint16_t));
    if (strips->zero_size == sizeof(float))
        ((float *)zeros)[lane] = zero;
    else if (strips->zero_size == 1)
        zeros[lane] = (uint8_t)zero;
}

void strip_pack(const Strips *strips, const Blocks *blocks, size_t index, uint8_t *strip)
{
    size_t n_lanes = strips->width / STRIP_VECTORS, column = index * strips->width;

    for (size_t v = 0; v < STRIP_VECTORS; v++, column += n_lanes) {
        uint8_t *bytes = strip + v * strips->n_plane_bytes;

        if (column + n_lanes > strips->n)
            memset(bytes, 0, strip_n_bytes(strips));
        for (size_t block = 0; block < strips->n_blocks; block++, bytes += strips->n_block_bytes)
            for (size_t lane = 0; lane < n_lanes && column + lane < strips->n; lane++) {
                BlockPlace place = {.block = block};

                *(blocks->axis == 0 ? &place.inner : &place.outer) = column + lane;
                pack_block(strips, blocks, place, lane, bytes);
            }
    }
}
