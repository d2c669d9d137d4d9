/* The one strided copy in any number of dimensions, for operators that only move elements.
 *
 * Describe the copy axis by axis, outermost first, then do it as often as you like. A stride may be
 * negative, and zero in the source. No two elements may have the same destination. */
#pragma once

#include <tenon/plugin.h>

/* Enough to split every axis of a tensor in two. */
#define STRIDED_MAX_AXES (2 * TENON_MAX_RANK)

/* Steps are in bytes. */
typedef struct {
    size_t n;
    ptrdiff_t src_step, dst_step;
} StridedAxis;

/* In bytes from the start of each buffer. */
typedef struct {
    ptrdiff_t src, dst;
} StridedPlace;

/* Start with `{.element_size = ...}`, which copies one element. */
typedef struct {
    size_t element_size;
    StridedPlace first;
    int n_axes;
    StridedAxis axis[STRIDED_MAX_AXES];
} Strided;

/* The strides, in elements, of a dense tensor. */
void strides_of_dims(int rank, const int64_t *dims, int64_t *out_strides);

/* Those of @tensor, which may have a pitch. */
void strides_of_tensor(const TenonTensor *tensor, int64_t *out_strides);

/* Appends an axis of @n positions, with strides in elements. One that continues the axis before it
 * in both buffers merges with that, and one with a single position vanishes. */
void strided_add_axis(Strided *strided, int64_t n, int64_t src_stride, int64_t dst_stride);

/* Moves the first element on by these numbers of elements. */
void strided_advance(Strided *strided, int64_t n_src, int64_t n_dst);

/* Removes and returns axis @index. */
StridedAxis strided_take_axis(Strided *strided, int index);

/* The number of elements, and the place of the one at @index in row-major order. */
size_t strided_count(const Strided *strided);
StridedPlace strided_place(const Strided *strided, size_t index);

/* Copies on all threads. @src and @dst may be one buffer, if no element is both read and written,
 * or if each is in its place already, which costs nothing. Fails only as tenon_parallel_for() does.
 */
TENON_MUST_USE TenonStatus strided_copy(const TenonCall *call, const Strided *strided,
                                        const void *src, void *dst);

/* Likewise copies a block of @dims between tensors of one rank, which may have pitches. It starts
 * at the offsets, in elements from each one's data. */
TENON_MUST_USE TenonStatus strided_copy_block(const TenonCall *call, const int64_t *dims,
                                              const TenonTensor *src, int64_t src_offset,
                                              const TenonTensor *dst, int64_t dst_offset);

/* Copies the elements along one axis, on this thread. */
void strided_copy_row(StridedAxis row, size_t element_size, const void *src, void *dst);

/* Writes @n copies of @element to @dst, on this thread. */
void elements_fill(void *dst, size_t n, const void *element, size_t element_size);

/* memcpy() without a call for the usual sizes of an element. */
static inline void element_copy(void *dst, const void *src, size_t element_size)
{
    if (element_size == 4)
        memcpy(dst, src, 4);
    else if (element_size == 8)
        memcpy(dst, src, 8);
    else if (element_size == 1)
        memcpy(dst, src, 1);
    else if (element_size == 2)
        memcpy(dst, src, 2);
    else
        memcpy(dst, src, element_size);
}
