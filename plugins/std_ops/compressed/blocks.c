/* Checking and reading a block-quantised tensor, in each of the forms that models have. */
#include "std_ops/compressed/blocks.h"

#include "common/shape.h"
#include "common/util.h"

static bool is_ggml(const Blocks *blocks)
{
    return blocks->format == BLOCKS_Q4_0 || blocks->format == BLOCKS_Q8_0;
}

static size_t ggml_block_bytes(const Blocks *blocks)
{
    return GGML_SCALE_BYTES + (blocks->format == BLOCKS_Q4_0 ? 16 : 32);
}

/* @tensor, which may be NULL, read as elements of @dtype. */
static BlockPart part_of(const TenonTensor *tensor, TenonDType dtype, size_t pitch)
{
    BlockPart part = {.pitch = pitch};

    if (!tensor)
        return part;
    part.data = tensor->data;
    part.dtype = dtype ? dtype : tensor->dtype;
    part.n_bytes = tenon_tensor_n_bytes(tensor);
    if (tenon_dtype_in(part.dtype, SUB_BYTE_INTEGERS | BYTE_DTYPES))
        part.n_bits = (unsigned)tenon_dtype_info(part.dtype).n_bits;
    if (part.n_bits && tenon_dtype_in(part.dtype, TENON_DTYPES(TENON_I2, TENON_I4, TENON_I8)))
        part.sign_bit = BIT(part.n_bits - 1);
    return part;
}

static size_t count_per_byte(const BlockPart *part)
{
    return part->n_bits == 2 ? 4 : part->n_bits == 4 ? 2 : 1;
}

/* The type of the codes that the node's bytes hold, and the length of its last axis in codes. */
static TenonStatus unpack_row(const TenonCall *call, const TenonTensor *bytes, Blocks *blocks,
                              TenonDType *out_dtype)
{
    int64_t n_bits = tenon_attr(call, "bits")->i, *length = &blocks->dims[blocks->rank - 1];
    int64_t n_bytes = is_ggml(blocks) ? (int64_t)ggml_block_bytes(blocks) : 1;

    if (bytes->dtype != TENON_U8)
        return tenon_fail(call, TENON_TYPE_MISMATCH, "the codes are %s, but must be bytes",
                          tenon_describe(call, bytes));
    if (!is_ggml(blocks) && n_bits != 2 && n_bits != 4 && n_bits != 8)
        return tenon_fail(call, TENON_UNSUPPORTED_OPERATOR,
                          "bits is %" PRId64 ", but only 2, 4 and 8 are supported", n_bits);
    if (*length % n_bytes != 0)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the rows of %s are not whole blocks of %" PRId64 " bytes",
                          tenon_describe(call, bytes), n_bytes);
    if (__builtin_mul_overflow(*length / n_bytes, is_ggml(blocks) ? GGML_BLOCK_SIZE : 8 / n_bits,
                               length))
        return tenon_fail(call, TENON_OVERFLOW, "%s holds too many codes",
                          tenon_describe(call, bytes));
    if (is_ggml(blocks))
        *out_dtype = blocks->format == BLOCKS_Q4_0 ? TENON_U4 : TENON_I8;
    else
        *out_dtype = n_bits == 2 ? TENON_U2 : n_bits == 4 ? TENON_U4 : TENON_U8;
    return TENON_OK;
}

static TenonStatus read_dims(const TenonCall *call, const TenonTensor *codes, Blocks *blocks,
                             TenonDType *out_dtype)
{
    const TenonAttr *shape = tenon_attr(call, "shape");
    int64_t axis = blocks->format == BLOCKS_ELEMENTS ? tenon_attr(call, "axis")->i : -1, count = 1;

    if (codes->rank == 0)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "the codes are %s, but need an axis",
                          tenon_describe(call, codes));
    blocks->rank = codes->rank;
    memcpy(blocks->dims, codes->dims, (size_t)codes->rank * sizeof *codes->dims);
    *out_dtype = codes->dtype;
    if (blocks->format != BLOCKS_ELEMENTS)
        TENON_TRY(unpack_row(call, codes, blocks, out_dtype));
    if (blocks->format == BLOCKS_ROWS && shape->n_values > 0) {
        blocks->rank = (int)MIN(shape->n_values, TENON_MAX_RANK);
        memcpy(blocks->dims, shape->ints, (size_t)blocks->rank * sizeof *shape->ints);
    }
    for (int i = 0; i < blocks->rank; i++)
        if (blocks->dims[i] < 0 || __builtin_mul_overflow(count, MAX(blocks->dims[i], 1), &count))
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "no weights have the shape %s",
                              dims_describe(call, (size_t)blocks->rank, blocks->dims));
    TENON_TRY(axis_resolve(call, axis, blocks->rank, &blocks->axis));
    blocks->n_outer = (size_t)dims_product(blocks->dims, 0, blocks->axis);
    blocks->n_along = (size_t)blocks->dims[blocks->axis];
    blocks->n_inner = (size_t)dims_product(blocks->dims, blocks->axis + 1, blocks->rank);
    return TENON_OK;
}

/* Input @index, if present, must have the tensor's shape with @length along the axis. In another
 * rank, which exporters use too, only its size counts. */
static TenonStatus require_length(const TenonCall *call, const Blocks *blocks, size_t index,
                                  const char *what, size_t length)
{
    const TenonTensor *tensor = tenon_input(call, index);
    int64_t dims[TENON_MAX_RANK];
    size_t count;

    memcpy(dims, blocks->dims, sizeof dims);
    dims[blocks->axis] = (int64_t)length;
    if (tensor && tensor->rank != blocks->rank &&
        !__builtin_mul_overflow(blocks->n_outer * blocks->n_inner, length, &count) &&
        tensor->n_elements == count)
        return TENON_OK;
    return require_shape(call, index, what, (size_t)blocks->rank, dims);
}

static TenonStatus read_factors(const TenonCall *call, size_t scale, Blocks *blocks)
{
    const BlockPart *codes = &blocks->parts[BLOCKS_CODES];
    const TenonTensor *zero = tenon_input(call, scale + 1);
    bool is_packed = zero && blocks->format == BLOCKS_ROWS && zero->dtype == TENON_U8;
    size_t n_together = is_packed ? count_per_byte(codes) : 1;
    size_t n_zeros = divide_up(blocks->n_blocks, n_together);

    if (!tenon_input(call, scale))
        return tenon_fail(call, TENON_INVALID_GRAPH, "input %zu, the scale, is missing", scale);
    if (zero && !is_packed && zero->dtype != codes->dtype &&
        !tenon_dtype_in(zero->dtype, TENON_FLOATS))
        return tenon_fail(call, TENON_TYPE_MISMATCH, "the zero point is %s, but the codes are %s",
                          tenon_dtype_name(zero->dtype), tenon_dtype_name(codes->dtype));
    TENON_TRY(require_length(call, blocks, scale, "a scale for each block", blocks->n_blocks));
    TENON_TRY(require_length(call, blocks, scale + 1, "the zero point", n_zeros));
    blocks->zero = (float)tenon_attr(call, "zero")->i;
    blocks->parts[BLOCKS_SCALES] =
        part_of(call->inputs[scale], TENON_NO_DTYPE, blocks->n_blocks * blocks->n_inner);
    blocks->parts[BLOCKS_ZEROS] = part_of(zero, is_packed ? codes->dtype : TENON_NO_DTYPE,
                                          n_zeros * n_together * blocks->n_inner);
    blocks->parts[BLOCKS_GROUPS] = part_of(tenon_input(call, scale + 2), TENON_NO_DTYPE, 0);

    const TenonTensor *groups = tenon_input(call, scale + 2);

    /* Exporters pad the groups to whole blocks, or do not. */
    if (groups && groups->n_elements == blocks->n_blocks * blocks->block_size)
        return TENON_OK;
    return require_shape(call, scale + 2, "g_idx", 1, &blocks->dims[blocks->axis]);
}

TenonStatus blocks_read(const TenonCall *call, size_t codes, size_t scale, Blocks *out_blocks)
{
    Blocks *blocks = out_blocks;
    TenonDType dtype = TENON_NO_DTYPE;

    *blocks = (Blocks){.format = (BlockFormat)tenon_attr(call, "format")->i};
    if (!tenon_shape_is_known(call->inputs[codes]))
        return TENON_DECLINED;
    for (size_t i = scale; i < call->n_inputs; i++)
        if (call->inputs[i] && !tenon_shape_is_known(call->inputs[i]))
            return TENON_DECLINED;
    TENON_TRY(read_dims(call, call->inputs[codes], blocks, &dtype));

    int64_t block_size = is_ggml(blocks) ? GGML_BLOCK_SIZE : tenon_attr(call, "block_size")->i;
    BlockPart *part = &blocks->parts[BLOCKS_CODES];

    if (block_size < 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "block_size %" PRId64 " is not positive",
                          block_size);
    blocks->block_size = (size_t)block_size;
    blocks->n_blocks = divide_up(blocks->n_along, blocks->block_size);
    *part = part_of(call->inputs[codes], dtype, blocks->n_along * blocks->n_inner);
    if (is_ggml(blocks)) {
        blocks->zero = blocks->format == BLOCKS_Q4_0 ? 8 : 0;
        blocks->parts[BLOCKS_SCALES].dtype = TENON_F16;
        return TENON_OK;
    }
    if (blocks->format == BLOCKS_ROWS && tenon_attr(call, "shape")->n_values > 0) {
        size_t n_row_bytes = divide_up(blocks->n_blocks * blocks->block_size, count_per_byte(part));

        TENON_TRY(require_length(call, blocks, codes, "the packed weights", n_row_bytes));
        part->pitch = n_row_bytes * count_per_byte(part);
    }
    return read_factors(call, scale, blocks);
}

TenonStatus blocks_check_groups(const TenonCall *call, const Blocks *blocks)
{
    const int32_t *groups = (const int32_t *)blocks->parts[BLOCKS_GROUPS].data;

    for (size_t i = 0; groups && i < blocks->n_along; i++)
        if (groups[i] < 0 || (size_t)groups[i] >= blocks->n_blocks)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "g_idx[%zu] is %" PRId32 ", but there are %zu blocks", i, groups[i],
                              blocks->n_blocks);
    return TENON_OK;
}

bool blocks_sort(const Blocks *blocks, size_t *counts, size_t *out_order)
{
    const int32_t *groups = (const int32_t *)blocks->parts[BLOCKS_GROUPS].data;

    for (size_t i = 0; i < blocks->n_along; i++) {
        size_t at = (size_t)groups[i] * blocks->block_size + counts[groups[i]];

        if (counts[groups[i]]++ == blocks->block_size || at >= blocks->n_along)
            return false;
        out_order[at] = i;
    }
    return true;
}

/* Small integer @index of @part, with its sign bit flipped. */
static inline unsigned part_bits(const BlockPart *part, size_t index)
{
    size_t bit = index * part->n_bits;

    return (part->data[bit / 8] >> bit % 8 & (BIT(part->n_bits) - 1)) ^ part->sign_bit;
}

static inline float part_value(const BlockPart *part, size_t index)
{
    if (part->n_bits)
        return (float)((int)part_bits(part, index) - (int)part->sign_bit);
    if (part->dtype == TENON_F32)
        return ((const float *)part->data)[index];
    return (float)element_read(part->dtype, part->data, index);
}

/* Of the element at @place, where `block` may count codes too. */
static size_t part_index(const Blocks *blocks, size_t part, BlockPlace place)
{
    return place.outer * blocks->parts[part].pitch + place.block * blocks->n_inner + place.inner;
}

const uint8_t *blocks_scale_bytes(const Blocks *blocks, BlockPlace place)
{
    const BlockPart *scales = &blocks->parts[BLOCKS_SCALES];

    if (is_ggml(blocks))
        return blocks->parts[BLOCKS_CODES].data +
               (place.outer * blocks->n_blocks + place.block) * ggml_block_bytes(blocks);
    return scales->data +
           part_index(blocks, BLOCKS_SCALES, place) * tenon_dtype_size(scales->dtype);
}

float blocks_scale(const Blocks *blocks, BlockPlace place)
{
    uint16_t half;

    if (!is_ggml(blocks))
        return part_value(&blocks->parts[BLOCKS_SCALES], part_index(blocks, BLOCKS_SCALES, place));
    memcpy(&half, blocks_scale_bytes(blocks, place), sizeof half);
    return (float)element_read(TENON_F16, &half, 0);
}

float blocks_zero(const Blocks *blocks, BlockPlace place)
{
    if (!blocks->parts[BLOCKS_ZEROS].dtype)
        return blocks->zero;
    return part_value(&blocks->parts[BLOCKS_ZEROS], part_index(blocks, BLOCKS_ZEROS, place));
}

/* Where code i of a block is: element `first + i * step` of `part`. */
typedef struct {
    BlockPart part;
    size_t first, step;
    bool is_split; /* Q4_0: but the low nibbles come first, then the high ones */
} Codes;

static Codes codes_of(const Blocks *blocks, BlockPlace place)
{
    Codes codes = {blocks->parts[BLOCKS_CODES], 0, blocks->n_inner, blocks->format == BLOCKS_Q4_0};

    if (is_ggml(blocks))
        codes.part.data = blocks_scale_bytes(blocks, place) + GGML_SCALE_BYTES;
    else
        codes.first =
            part_index(blocks, BLOCKS_CODES,
                       (BlockPlace){place.outer, place.block * blocks->block_size, place.inner});
    return codes;
}

static inline size_t codes_index(const Codes *codes, size_t i)
{
    return codes->is_split ? i % 16 * 2 + i / 16 : codes->first + i * codes->step;
}

/* Up to @n values from place @along of a row that runs along the axis. Returns how many. */
static size_t decode_along(const Blocks *blocks, size_t outer, size_t along, size_t n, float *y)
{
    const int32_t *groups = (const int32_t *)blocks->parts[BLOCKS_GROUPS].data;
    BlockPlace place = {outer, along / blocks->block_size, 0};
    Codes codes = codes_of(blocks, place);
    size_t skip = along % blocks->block_size;
    float scale = blocks_scale(blocks, place), zero = blocks_zero(blocks, place);

    n = MIN(n, MIN(blocks->block_size - skip, blocks->n_along - along));
    for (size_t i = 0; i < n; i++) {
        if (groups) {
            place.block = (size_t)groups[along + i];
            scale = blocks_scale(blocks, place);
            zero = blocks_zero(blocks, place);
        }
        y[i] = (part_value(&codes.part, codes_index(&codes, skip + i)) - zero) * scale;
    }
    return n;
}

/* Likewise for a row across the axis, in which each element has factors of its own. */
static size_t decode_across(const Blocks *blocks, size_t first, size_t n, float *y)
{
    const int32_t *groups = (const int32_t *)blocks->parts[BLOCKS_GROUPS].data;
    size_t row = first / blocks->n_inner, along = row % blocks->n_along;
    BlockPlace place = {row / blocks->n_along,
                        groups ? (size_t)groups[along] : along / blocks->block_size,
                        first % blocks->n_inner};

    n = MIN(n, blocks->n_inner - place.inner);
    for (size_t i = 0; i < n; i++, place.inner++)
        y[i] = (part_value(&blocks->parts[BLOCKS_CODES], first + i) - blocks_zero(blocks, place)) *
               blocks_scale(blocks, place);
    return n;
}

void blocks_decode(const Blocks *blocks, size_t first, size_t n, float *out_values)
{
    for (size_t at = first, end = first + n; at < end;)
        at += blocks->n_inner > 1 ? decode_across(blocks, at, end - at, out_values + (at - first))
                                  : decode_along(blocks, at / blocks->n_along, at % blocks->n_along,
                                                 end - at, out_values + (at - first));
}

/* The word whose codes are @step elements apart, from element @first of @part on. */
SPECIALISED uint32_t word_gather(size_t n_bits, const BlockPart *part, size_t first, size_t step)
{
    size_t n_per_byte = 8 / n_bits;
    uint32_t word = 0;

    if (step == 1 && first % n_per_byte == 0) {
        memcpy(&word, part->data + first / n_per_byte, sizeof word);
        return word;
    }
    UNROLLED_FOR (i, 32 / n_bits) {
        size_t at = first + i * step;

        word |= (part->data[at / n_per_byte] >> at % n_per_byte * n_bits & (BIT(n_bits) - 1))
                << i * n_bits;
    }
    return word;
}

void blocks_words(const Blocks *blocks, BlockPlace place, size_t n_words, size_t stride,
                  uint32_t *out_words)
{
    const size_t *order = blocks->order ? blocks->order + place.block * blocks->block_size : NULL;
    Codes codes = codes_of(blocks, (BlockPlace){place.outer, order ? 0 : place.block, place.inner});
    size_t n_bits = codes.part.n_bits, n_per_word = 4 * count_per_byte(&codes.part);
    size_t n_codes = blocks->n_along - place.block * blocks->block_size;
    size_t step = codes.is_split ? 2 : codes.step;
    uint32_t signs = !codes.part.sign_bit ? 0 : UINT32_MAX / (BIT(n_bits) - 1) << (n_bits - 1);

    for (size_t w = 0, first = 0; w < n_words; w++, first += n_per_word) {
        uint32_t word = 0;

        if (!order && first + n_per_word <= n_codes)
            word = WITH_BITS(n_bits, word_gather, &codes.part, codes_index(&codes, first), step) ^
                   signs;
        else
            for (size_t i = first; i < MIN(first + n_per_word, n_codes); i++)
                word |= part_bits(&codes.part, codes_index(&codes, order ? order[i] : i))
                        << (i - first) * n_bits;
        out_words[w * stride] = word;
    }
}
