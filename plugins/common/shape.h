/* Axes, dims and integer arguments, checked in one way for all operators.
 * A negative dim is unknown, and the helpers that take dims allow for that. */
#pragma once

#include <tenon/plugin.h>

/* A short list of integers: dims, axes, or pads for both ends of each axis. */
typedef struct {
    int n;
    bool is_given;
    int64_t at[2 * TENON_MAX_RANK];
} IntList;

/* Turns @axis, which may count from the end, into 0..rank-1, or fails with INVALID_ATTRIBUTE. */
TENON_MUST_USE TenonStatus axis_resolve(const TenonCall *call, int64_t axis, int rank,
                                        int *out_axis);

/* Attribute "axis", resolved for input 0. */
TENON_MUST_USE TenonStatus axis_read(const TenonCall *call, int *out_axis);

/* Likewise the one element of input @index, whose data must be known. */
TENON_MUST_USE TenonStatus axis_input_read(const TenonCall *call, size_t index, int *out_axis);

/* Resolves @axes in place and yields them as a bit mask. Fails if one stands twice. */
TENON_MUST_USE TenonStatus axes_resolve(const TenonCall *call, IntList *axes, int rank,
                                        uint32_t *out_mask);

/* How many of the last axes of @rank, which may be unknown, are @axes; 0 if they are others. */
int axes_count_last(const IntList *axes, int rank);

/* Element @index of a tensor of any whole-byte integer type, bool, float32 or float64. Floats are
 * cut towards zero, and what does not fit saturates. */
int64_t tensor_int_at(const TenonTensor *tensor, size_t index);

/* Reads a list that newer opsets pass as input @input and older ones as attribute @attr, which may
 * be NULL. With neither, the list is empty and not given. */
TENON_MUST_USE TenonStatus int_list_read(const TenonCall *call, size_t input, const char *attr,
                                         IntList *out_list);

/* Reads input @index, or else attribute @name, as dims. Fails if one is negative. */
TENON_MUST_USE TenonStatus dims_read(const TenonCall *call, size_t index, const char *name,
                                     IntList *out_dims);

/* The number of elements of input @index, or TENON_UNKNOWN. */
int64_t input_length(const TenonCall *call, size_t index);

/* Entry @index of the attribute @list, or @absent past its end. */
static inline int64_t attr_int_or(const TenonAttr *list, size_t index, int64_t absent)
{
    return index < list->n_values ? list->ints[index] : absent;
}

/* Fails with SHAPE_MISMATCH unless input @index, if present, has this rank / has one element.
 * @what names it in the message. */
TENON_MUST_USE TenonStatus require_rank(const TenonCall *call, size_t index, const char *what,
                                        int rank);
TENON_MUST_USE TenonStatus require_scalar(const TenonCall *call, size_t index, const char *what);

/* Likewise, unless its dims can be @dims. */
TENON_MUST_USE TenonStatus require_shape(const TenonCall *call, size_t index, const char *what,
                                         size_t rank, const int64_t *dims);

/* Fails with INVALID_GRAPH unless the node has both input @first and the next, or neither. */
TENON_MUST_USE TenonStatus require_both_or_neither(const TenonCall *call, size_t first,
                                                   const char *what);

/* In `run`: fails with INVALID_DATA unless the elements of input @index, if present, lie from 0 to
 * @most. */
TENON_MUST_USE TenonStatus require_lengths(const TenonCall *call, size_t index, const char *what,
                                           int64_t most);

static inline int64_t dim_or_unknown(const TenonTensor *x, int axis)
{
    return axis < x->rank ? x->dims[axis] : TENON_UNKNOWN;
}

/* The length of @x's rows, which run along its last axis. Its rank must be known. */
static inline int64_t last_dim(const TenonTensor *x)
{
    return x->rank > 0 ? x->dims[x->rank - 1] : 1;
}

/* Whether two known shapes are the same. */
static inline bool shapes_equal(const TenonTensor *a, const TenonTensor *b)
{
    for (int axis = 0; a->rank == b->rank && axis < a->rank; axis++)
        if (a->dims[axis] != b->dims[axis])
            return false;
    return a->rank == b->rank;
}

/* Whether two dims can be equal. */
static inline bool dims_agree(int64_t a, int64_t b)
{
    return a < 0 || b < 0 || a == b;
}

/* The product of two dims: unknown if either is. One that does not fit saturates, for
 * tenon_set_shape() or a comparison to refuse. */
int64_t dims_times(int64_t a, int64_t b);

/* @dim, which may be unknown, times @factor. Fails with OVERFLOW. */
TENON_MUST_USE TenonStatus dim_multiply(const TenonCall *call, int64_t dim, int64_t factor,
                                        int64_t *out_dim);

/* The product of a tensor's dims @begin to @end, @end excluded; TENON_UNKNOWN if one is. */
int64_t dims_product(const int64_t *dims, int begin, int end);

/* Widens the shape in @rank and @dims to what it and @other_dims broadcast to, as in NumPy.
 * Returns false if they cannot. */
bool dims_broadcast(int *rank, int64_t *dims, int other_rank, const int64_t *other_dims);

/* "[1,3,?]", as tenon_describe() would show a tensor's dims. */
const char *dims_describe(const TenonCall *call, size_t n_dims, const int64_t *dims);
