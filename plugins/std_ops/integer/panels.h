/* Packing 8-bit weights into the panels of kernels.h. Nothing here keeps state. */
#pragma once

#include "common/util.h"
#include "std_ops/integer/kernels.h"

/* The most weights that one output may have: its sum then fits an int32. */
enum { MAX_DEPTH = 32768 };

/* Weights where they lie. That of output channel o, input channel c of its group, and tap t is byte
 * o * @column_step + c * @channel_step + t. A row of a product has all channels of each tap. */
typedef struct {
    const uint8_t *bytes;
    uint8_t flip; /* makes them int8 */
    size_t n_groups, group_in, group_out, n_taps;
    size_t column_step, channel_step;
    /* A row comes in segments of so many bytes, each filled up to whole quads; 0 for just one. */
    size_t segment;
    bool splits_rows; /* see split_rows(), which the kernels must have */
    bool is_fleeting; /* they meet too few rows to repay dealing steps into long runs */
} Filters;

static inline size_t filters_depth(const Filters *filters)
{
    return filters->n_taps * filters->group_in;
}

static inline size_t filters_segment(const Filters *filters)
{
    return filters->segment ? filters->segment : filters_depth(filters);
}

static inline size_t filters_quads(const Filters *filters)
{
    size_t segment = filters_segment(filters);

    return filters_depth(filters) / segment * divide_up(segment, 4);
}

/* No panel has columns of two groups. */
static inline size_t panels_per_group(const ProductKernels *kernels, const Filters *filters)
{
    return divide_up(filters->group_out, kernels->panel_columns);
}

/* Where a panel lies in the pack, which only its weights can tell. */
typedef struct {
    size_t n_steps, offset;
    int32_t column_sums[MAX_PANEL_COLUMNS]; /* of the weights as int8 */
} PanelEntry;

/* Fills in the zeroed @out_entry of panel @index, but for its offset. */
void panel_measure(const ProductKernels *kernels, const Filters *filters, size_t index,
                   PanelEntry *out_entry);

/* The offset of what follows the panel. */
size_t panel_end(const ProductKernels *kernels, const PanelEntry *entry);

/* The most that panel_measure() can count. An entry may claim so many without it. */
static inline size_t panel_most_steps(const ProductKernels *kernels, const Filters *filters)
{
    return filters_quads(filters) * (kernels->has_narrow_runs ? 2 : 1);
}

/* Writes panel @index to its place in @pack, and adds its weights to the optional @column_sums.
 * Returns false if @entry claims too few steps. */
bool panel_pack(const ProductKernels *kernels, const Filters *filters, size_t index,
                const PanelEntry *entry, void *pack, int32_t *column_sums);

Panel panel_at(const ProductKernels *kernels, const PanelEntry *entry, const void *pack);

/* Whether kernels may rely on an @entry, but for its offset, that comes from a file. */
bool panel_entry_is_safe(const ProductKernels *kernels, const Filters *filters,
                         const PanelEntry *entry);

/* Likewise for the panel of a safe @entry. */
bool panel_is_safe(const ProductKernels *kernels, const Filters *filters, const PanelEntry *entry,
                   const void *pack);
