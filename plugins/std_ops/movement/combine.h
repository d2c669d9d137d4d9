/* How an element that arrives joins the one already in its place. */
#pragma once

#include <tenon/plugin.h>

/* In the order of REDUCTION_ATTRIBUTE. */
typedef enum { REDUCE_NONE, REDUCE_ADD, REDUCE_MUL, REDUCE_MAX, REDUCE_MIN } Reduction;

#define REDUCTION_ATTRIBUTE "reduction: none|add|mul|max|min = none"

/* Joins the @n elements of @src to those of @dst, which are @dst_step bytes apart. Integers wrap,
 * bools take `or` for the sum, and NaN wins. */
typedef void (*Combine)(Reduction reduction, size_t n, const void *src, void *dst, size_t dst_step);

/* The function for @dtype and a @reduction other than none. Fails with UNSUPPORTED_TYPE. */
TENON_MUST_USE TenonStatus combine_find(const TenonCall *call, TenonDType dtype,
                                        Reduction reduction, Combine *out_combine);
