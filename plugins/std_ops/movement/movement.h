/* What the operators that move elements share. */
#pragma once

#include "common/lower.h"
#include "common/shape.h"
#include "common/strided.h"

/* clang-format off */
#define FOR_EACH_MOVEMENT_FILE(X)                                                                  \
    X(blocks) X(col2im) X(concat) X(constant) X(gather) X(interleave) X(pad) X(pattern) X(repeat)  \
    X(scatter) X(select) X(shape) X(slice) X(transpose) X(view)
/* clang-format on */

#define DECLARE_OPS(name) extern const TenonOp *const name##_ops[];
FOR_EACH_MOVEMENT_FILE(DECLARE_OPS)
extern const TenonRule *const movement_rules[];

static inline size_t element_size_of(const TenonTensor *tensor)
{
    return tenon_dtype_size(tensor->dtype);
}

/* How many of @start, @start + @step, ... come before @end. @step is not zero. */
static inline uint64_t steps_between(int64_t start, int64_t end, int64_t step)
{
    if (step > 0)
        return start < end ? divide_up((uint64_t)end - (uint64_t)start, (uint64_t)step) : 0;
    return start > end ? divide_up((uint64_t)start - (uint64_t)end, -(uint64_t)step) : 0;
}

/* An `infer_types` that gives output 0 the type in attribute "dtype", or else that of input 0. */
TenonStatus infer_dtype_from_attr(TenonCall *call);

/* In a partial `infer`: whether the `value` input @index is left out or can be read. */
bool input_is_settled(const TenonCall *call, size_t index);

/* In a partial `infer`: gives output 0 a rank, but no dims. A negative @rank does nothing. */
TENON_MUST_USE TenonStatus output_set_rank(TenonCall *call, int64_t rank);

/* In a partial `infer`: output 0 has the dims of input 0, but unknown ones on the axes that
 * axes_read() finds in input @index, by default all. */
TENON_MUST_USE TenonStatus output_open_axes(TenonCall *call, size_t index);

/* Reads and resolves the axes in input @index or attribute "axes". They default to the first
 * @n_default. */
TENON_MUST_USE TenonStatus axes_read(const TenonCall *call, size_t index, int n_default,
                                     IntList *out_axes);

/* A tensor seen from one axis: @n_outer blocks of @n slices of @n_inner elements. */
typedef struct {
    size_t n_outer, n, n_inner;
} AxisSplit;

AxisSplit axis_split(const TenonTensor *tensor, int axis);

/* In `prepare`: makes @copy the plan, for movement_run_plan() to do from input 0 to output 0. */
TENON_MUST_USE TenonStatus movement_set_plan(TenonCall *call, const Strided *copy);
TenonStatus movement_run_plan(TenonCall *call);

/* In `prepare`: plans for permutation_run() to write @rank axes of @dims, in the order @perm, where
 * input 0 has them at @src_strides and output 0 has the permuted ones at @dst_strides. */
TENON_MUST_USE TenonStatus permutation_prepare(TenonCall *call, int rank, const int64_t *dims,
                                               const int64_t *perm, const int64_t *src_strides,
                                               const int64_t *dst_strides);
TenonStatus permutation_run(TenonCall *call);

/* Sets all of output 0 to @element, or to zero bytes if that is NULL. */
TENON_MUST_USE TenonStatus output_fill(const TenonCall *call, const void *element);

/* Copies input 0 to output 0, unless they lie on the same bytes. */
TENON_MUST_USE TenonStatus output_copy_input(const TenonCall *call);
