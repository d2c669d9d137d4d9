/* A value in the host's memory, whose elements may lie at any strides. */
#include "buffer.h"

/* The first of the trailing axes that lie dense, and the bytes that those span together. */
static int find_dense_tail(const Buffer *buffer, size_t *out_n_bytes)
{
    const TenonTensor *tensor = &buffer->value.pub;
    int axis = tensor->rank;

    *out_n_bytes = tenon_dtype_size(tensor->dtype);
    while (axis > 0 &&
           (tensor->dims[axis - 1] == 1 || buffer->byte_strides[axis - 1] == (int64_t)*out_n_bytes))
        *out_n_bytes *= (size_t)tensor->dims[--axis];
    return axis;
}

/* The pitch of a scattered buffer whose rows are dense and evenly spaced; else 0. */
static size_t find_pitch(const Buffer *buffer)
{
    const TenonTensor *tensor = &buffer->value.pub;
    int64_t size = (int64_t)tenon_dtype_size(tensor->dtype), width = tensor->dims[tensor->rank - 1];
    int64_t row_stride = 0, n_rows = 1;

    if (buffer->byte_strides[tensor->rank - 1] != size)
        return 0;
    for (int axis = tensor->rank - 2; axis >= 0; n_rows *= tensor->dims[axis--]) {
        int64_t stride = buffer->byte_strides[axis];

        if (n_rows == 1)
            row_stride = stride;
        else if (tensor->dims[axis] > 1 && (stride % n_rows != 0 || stride / n_rows != row_stride))
            return 0;
    }
    return row_stride > width * size && row_stride % size == 0 ? (size_t)(row_stride / size) : 0;
}

static TenonStatus set_strides(Buffer *buffer, const int64_t *byte_strides)
{
    const TenonTensor *tensor = &buffer->value.pub;
    size_t n_dense_bytes;

    buffer->last = buffer->first + tenon_dtype_size(tensor->dtype);
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t reach;

        if (__builtin_mul_overflow(byte_strides[axis], tensor->dims[axis] - 1, &reach) ||
            reach > (int64_t)MAX_BYTES || reach < -(int64_t)MAX_BYTES)
            return fail(TENON_OVERFLOW, "a stride of %" PRId64 " bytes leads out of any memory",
                        byte_strides[axis]);
        *(reach < 0 ? &buffer->first : &buffer->last) += (uintptr_t)reach;
        buffer->byte_strides[axis] = byte_strides[axis];
    }
    buffer->is_scattered = find_dense_tail(buffer, &n_dense_bytes) > 0;
    buffer->pitch = buffer->is_scattered ? find_pitch(buffer) : 0;
    return TENON_OK;
}

TenonStatus buffer_set(Buffer *buffer, const TenonValue *value, const int64_t *byte_strides)
{
    const TenonValue *held = &buffer->value.pub;

    buffer->is_scattered = false;
    buffer->pitch = 0;
    TENON_TRY(value_borrow(&buffer->value, value));
    if (!value_is_aligned(held))
        return fail(TENON_INVALID_ARGUMENT, "its data is not aligned for %s",
                    tenon_dtype_name(held->dtype));
    buffer->first = (uintptr_t)held->data;
    buffer->last = buffer->first + tenon_tensor_n_bytes(held);
    if (!byte_strides)
        return TENON_OK;
    if (!is_numeric_tensor(held) || tenon_dtype_size(held->dtype) == 0)
        return fail(TENON_TYPE_MISMATCH, "%s cannot have strides", type_describe(held, NULL));
    return held->n_elements > 0 ? set_strides(buffer, byte_strides) : TENON_OK;
}

bool buffer_overlaps(const Buffer *buffer, uintptr_t first, uintptr_t last)
{
    return buffer->value.pub.data && buffer->first < last && first < buffer->last;
}

static inline void copy_pieces(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                               int64_t n_pieces, size_t n_bytes)
{
    for (int64_t i = 0; i < n_pieces; i++)
        memcpy(to + i * to_stride, from + i * from_stride, n_bytes);
}

static void copy_line(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                      int64_t n_pieces, size_t n_bytes)
{
    /* With a constant size, a piece is a move or two instead of a call. */
    switch (n_bytes) {
    case 1:
        copy_pieces(to, to_stride, from, from_stride, n_pieces, 1);
        break;
    case 2:
        copy_pieces(to, to_stride, from, from_stride, n_pieces, 2);
        break;
    case 3:
        copy_pieces(to, to_stride, from, from_stride, n_pieces, 3);
        break;
    case 4:
        copy_pieces(to, to_stride, from, from_stride, n_pieces, 4);
        break;
    default:
        copy_pieces(to, to_stride, from, from_stride, n_pieces, n_bytes);
    }
}

/* A piece is what the dense tail spans, and a line is the pieces along the axis before that. */
static void transfer(const Buffer *buffer, char *dense, bool gathers)
{
    const TenonTensor *tensor = &buffer->value.pub;
    const int64_t *strides = buffer->byte_strides;
    size_t n_bytes;
    int along = find_dense_tail(buffer, &n_bytes) - 1;
    int64_t index[TENON_MAX_RANK] = {0}, offset = 0, n_pieces = tensor->dims[along];

    for (const char *end = dense + tenon_tensor_n_bytes(tensor); dense < end;
         dense += n_pieces * n_bytes) {
        char *line = (char *)tensor->data + offset;

        if (gathers)
            copy_line(dense, (int64_t)n_bytes, line, strides[along], n_pieces, n_bytes);
        else
            copy_line(line, strides[along], dense, (int64_t)n_bytes, n_pieces, n_bytes);
        for (int axis = along - 1; axis >= 0; axis--) {
            if (++index[axis] < tensor->dims[axis]) {
                offset += strides[axis];
                break;
            }
            offset -= strides[axis] * (tensor->dims[axis] - 1);
            index[axis] = 0;
        }
    }
}

void buffer_gather(const Buffer *buffer, void *dense)
{
    if (buffer->is_scattered)
        transfer(buffer, dense, true);
    else
        memmove(dense, buffer->value.pub.data, tenon_tensor_n_bytes(&buffer->value.pub));
}

void buffer_scatter(const Buffer *buffer, const void *dense)
{
    transfer(buffer, (char *)dense, false);
}
