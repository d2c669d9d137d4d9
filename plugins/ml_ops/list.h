/* Lists of any element type. ai.onnx.ml spells one list as several attributes, one for each type
 * that it may have; here they all read alike. */
#pragma once

#include "common/convert.h"
#include "common/util.h"

/* A view of an attribute's or a tensor's elements. */
typedef struct {
    const char *name; /* for messages */
    TenonDType dtype;
    size_t n;
    const void *data;
} List;

static inline List list_of_tensor(const char *name, const TenonTensor *tensor)
{
    return (List){name, tensor->dtype, tensor->n_elements, tensor->data};
}

/* Attribute @name: ints, floats, strings or a tensor. Empty if the node leaves it out. */
List list_of_attr(const TenonCall *call, const char *name);

/* The one that is not empty among the named attributes, or else the first of them. Fails with
 * INVALID_ATTRIBUTE if there are two: `LIST_CHOOSE(call, &keys, "keys_floats", "keys_tensor")`. */
#define LIST_CHOOSE(call, out_list, ...)                                                           \
    list_choose(call, LIST(const char *, __VA_ARGS__), out_list)
TENON_MUST_USE TenonStatus list_choose(const TenonCall *call, size_t n_names,
                                       const char *const *names, List *out_list);

/* These four fail with INVALID_ATTRIBUTE unless @list has @n elements / has @n or none / has at
 * least one / is of a type that list_real_at() reads. */
TENON_MUST_USE TenonStatus list_require_length(const TenonCall *call, List list, size_t n);
TENON_MUST_USE TenonStatus list_allow_length(const TenonCall *call, List list, size_t n);
TENON_MUST_USE TenonStatus list_require_some(const TenonCall *call, List list);
TENON_MUST_USE TenonStatus list_require_numbers(const TenonCall *call, List list);

/* The length of each of the @n_rows equal parts of @list, which must not be empty. Fails with
 * INVALID_ATTRIBUTE. */
TENON_MUST_USE TenonStatus list_row_length(const TenonCall *call, List list, int64_t n_rows,
                                           size_t *out_length);

/* Element @index of a list of integers, which must lie in 0..@limit-1. Fails with
 * INVALID_ATTRIBUTE. */
TENON_MUST_USE TenonStatus list_index_at(const TenonCall *call, List list, size_t index,
                                         size_t limit, size_t *out_value);

/* Element @index of a list of integers. */
static inline int64_t list_int_at(List list, size_t index)
{
    int64_t value;

    convert_to_integers(list.dtype, list.data, index, 1, &value);
    return value;
}

static inline double list_real_at(List list, size_t index)
{
    return element_read(list.dtype, list.data, index);
}

/* Copies element @from to element @to of @y, an array of @list's type. */
static inline void list_copy_element(List list, size_t from, void *y, size_t to)
{
    size_t size = tenon_dtype_size(list.dtype);

    memcpy((char *)y + to * size, (const char *)list.data + from * size, size);
}
