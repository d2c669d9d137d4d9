/* The two ways to make an integer product. Each cuts it into items that any thread may do, in any
 * order, with scratch memory of its own. A matrix product is a convolution with one tap. */
#pragma once

#include "common/window.h"
#include "std_ops/integer/panels.h"

typedef struct {
    const ProductKernels *kernels;
    Filters filters;
    Window window;
    size_t n_images;
} ProductShape;

/* One run's data. Columns are counted as if each group filled its last panel. */
typedef struct {
    const uint8_t *x;
    size_t x_pitch;
    uint8_t x_flip, x_zero; /* what makes x unsigned, and its zero point then */
    const PanelEntry *entries;
    const void *pack;
    const int32_t *w_zeros; /* of the weights as int8, for each column; NULL if all are 0 */
    Finish finish;          /* from the first column on */
    void *y;
    size_t y_pitch;
} ProductOperands;

/* Finishes @n_rows of @sums, for the panel that starts at @column and has @n_channels from
 * @channel on, into the output's pixels from @pixel on. */
static inline void product_finish(const ProductShape *shape, const ProductOperands *operands,
                                  size_t pixel, size_t n_rows, size_t column, size_t channel,
                                  size_t n_channels, const int32_t *sums)
{
    Finish finish = operands->finish;
    size_t at = (pixel * operands->y_pitch + channel) * tenon_dtype_size(finish.dtype);

    finish.offsets += column;
    finish.scales += column;
    finish.biases += column;
    shape->kernels->finish(&finish, n_rows, n_channels, sums, (char *)operands->y + at,
                           operands->y_pitch);
}

typedef struct {
    size_t n_items, n_scratch_bytes;
    size_t block_rows, n_blocks; /* gathered: of pixels. Depthwise: of the rows of one image. */
    size_t n_parts;              /* into which the panels of a block are cut */
} ProductCut;

/* Any shape: the windows of a block of pixels are gathered into rows, and meet each panel. The
 * offsets must hold gathered_offset(). */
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
