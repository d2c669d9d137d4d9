/* The two ways to make an integer product. Each cuts it into items that any thread may do, in any
 * order, with scratch memory of its own. A matrix product is a convolution with one tap. */
#pragma once

#include "std_ops/integer/frame.h"
#include "std_ops/integer/panels.h"

typedef struct {
    const ProductKernels *kernels;
    Filters filters;
    Window window;
    size_t n_images;
    bool has_y_pitch;
} ProductShape;

/* One run's data. Columns are counted as if each group filled its last panel. */
typedef struct {
    const uint8_t *x;
    size_t x_pitch;
    uint8_t x_flip, x_zero; /* what makes x unsigned, and its zero point then */
    const PanelEntry *entries;
    const void *pack;
    const int32_t *w_zeros; /* of the weights as int8, for each column; NULL if all are 0 */
    Finish finish;          /* from the first column and the first pixel on */
} ProductOperands;

/* What finishes the panel that starts at @column and has @n_columns from @channel on, into the
 * output's pixels from @pixel on. */
static inline Finish product_finish(const ProductOperands *operands, size_t pixel, size_t column,
                                    size_t channel, size_t n_columns)
{
    Finish finish = operands->finish;

    finish.offsets += column;
    finish.scales += column;
    finish.biases += column;
    finish.n_columns = n_columns;
    finish.y =
        (char *)finish.y + (pixel * finish.y_pitch + channel) * tenon_dtype_size(finish.dtype);
    return finish;
}

typedef struct {
    size_t n_items, n_scratch_bytes;
    size_t block_rows, n_blocks; /* of pixels */
    size_t n_parts;              /* into which the panels of a block are cut */
    Frame frame;                 /* if the blocks are its rectangles; else all zero */
} ProductCut;

/* The largest share, if @n is dealt evenly into as few as hold @most each. */
static inline size_t even_share(size_t n, size_t most)
{
    return divide_up(n, divide_up(n, most));
}

/* What makes the bytes of x, once they are unsigned, those that the kernels take. */
static inline uint8_t kernel_flip(const ProductShape *shape)
{
    return shape->kernels->takes_signed_rows ? SIGN_FLIP : 0;
}

/* Copies the channels of @group in the windows of @n_rows pixels, from @first on, into @rows. */
void windows_gather(const ProductShape *shape, const ProductOperands *operands, size_t group,
                    size_t first, size_t n_rows, uint8_t *rows, size_t pitch);

/* Any shape: the windows of a block of pixels are rows, which meet each panel. They are read from a
 * frame if that pays, and else gathered. The filters must have gathered_segment(), and the offsets
 * must hold gathered_offset(). */
size_t gathered_segment(const ProductShape *shape);
ProductCut gathered_cut(const ProductShape *shape, size_t n_workers);
void gathered_do(const ProductShape *shape, const ProductCut *cut, const ProductOperands *operands,
                 size_t begin, size_t end, void *scratch);

/* What the zero point of x adds to a column whose weights total @column_sum. */
static inline int32_t gathered_offset(const ProductKernels *kernels, uint8_t x_zero,
                                      int32_t column_sum)
{
    return ((kernels->takes_signed_rows ? SIGN_FLIP : 0) - x_zero) * column_sum;
}

/* One channel in each group, whose columns count as a single group. Zero points are taken off
 * before the product, those of the weights in the pack. */
bool depthwise_fits(const ProductShape *shape);
size_t depthwise_pack_n_bytes(const ProductShape *shape);
void depthwise_pack(const ProductShape *shape, const Filters *filters, const int32_t *w_zeros,
                    void *pack);
ProductCut depthwise_cut(const ProductShape *shape, size_t n_workers);
void depthwise_do(const ProductShape *shape, const ProductCut *cut, const ProductOperands *operands,
                  size_t begin, size_t end, void *scratch);
