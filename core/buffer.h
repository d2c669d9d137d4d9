/* A value in the host's memory, whose elements may lie at any strides. */
#pragma once

#include "value.h"

typedef struct {
    Value value;
    bool is_scattered; /* its elements are not dense; the two below then say how they lie */
    int64_t byte_strides[TENON_MAX_RANK];
    size_t pitch;          /* if the strides amount to one; else 0 */
    uintptr_t first, last; /* the addresses of its lowest byte, and past its highest */
} Buffer;

/* Points @buffer at @value's data, as value_borrow() does. @byte_strides may be NULL. */
TenonStatus buffer_set(Buffer *buffer, const TenonValue *value, const int64_t *byte_strides);

bool buffer_overlaps(const Buffer *buffer, uintptr_t first, uintptr_t last);

/* Copies the elements of a numeric tensor to @dense. */
void buffer_gather(const Buffer *buffer, void *dense);

/* The other way, into a buffer that is scattered. */
void buffer_scatter(const Buffer *buffer, const void *dense);

static inline bool is_numeric_tensor(const TenonValue *value)
{
    return value->kind == TENON_TENSOR && value->dtype != TENON_STRING;
}
