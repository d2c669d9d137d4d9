/* Cutting tensors apart along an axis and joining them again, for every element type. */
#include "std_ops/sequence/columns.h"

static void copy_packed(size_t n_bits, size_t n, const uint8_t *from, size_t from_index,
                        uint8_t *to, size_t to_index)
{
    size_t per_byte = 8 / n_bits;
    unsigned mask = (1U << n_bits) - 1;

    for (size_t i = from_index, j = to_index; i < from_index + n; i++, j++) {
        unsigned element = from[i / per_byte] >> i % per_byte * n_bits & mask;

        to[j / per_byte] |= element << j % per_byte * n_bits;
    }
}

void columns_copy(TenonDType dtype, size_t n_rows, size_t n_columns, Columns from, Columns to)
{
    size_t n_bits = tenon_dtype_info(dtype).n_bits;
    size_t size = n_bits / 8;

    if (n_columns == 0 || n_bits == 0)
        return;
    for (size_t row = 0; row < n_rows; row++) {
        size_t i = row * from.row_length + from.first_column;
        size_t j = row * to.row_length + to.first_column;

        if (size == 0)
            copy_packed(n_bits, n_columns, from.data, i, to.data, j);
        else
            memcpy((char *)to.data + j * size, (char *)from.data + i * size, n_columns * size);
    }
}

int dims_splice(const TenonTensor *x, int axis, int n_removed, int n_inserted,
                const int64_t *inserted, int64_t *out_dims)
{
    int rank = 0;

    for (int i = 0; i < axis; i++)
        out_dims[rank++] = x->dims[i];
    for (int i = 0; i < n_inserted; i++)
        out_dims[rank++] = inserted[i];
    for (int i = axis + n_removed; i < x->rank; i++)
        out_dims[rank++] = x->dims[i];
    return rank;
}
