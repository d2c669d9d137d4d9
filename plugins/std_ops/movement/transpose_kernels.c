/* The transposition of a matrix of 4-byte elements, a square of registers at a time. */
#include "std_ops/movement/transpose_kernels.h"

#include "common/simd/vf32.h"
#include "common/util.h"

#define SIDE VF32_LANES
#define UNROLLED _Pragma("GCC unroll 16")

/* ZIP(i) lists the lanes that interleave two vectors from lane i on. */
#define ZIP_2(i) (i), (i) + SIDE, (i) + 1, (i) + 1 + SIDE
#if SIDE == 4
#define ZIP(i) ZIP_2(i)
#elif SIDE == 8
#define ZIP(i) ZIP_2(i), ZIP_2((i) + 2)
#else
#define ZIP(i) ZIP_2(i), ZIP_2((i) + 2), ZIP_2((i) + 4), ZIP_2((i) + 6)
#endif

/* A perfect shuffle rotates the bits of an element's index by one, so log2(SIDE) of them swap the
 * row's bits with the column's. */
SPECIALISED void transpose_registers(vf32 *rows)
{
    UNROLLED
    for (int round = 0; round < __builtin_ctz(SIDE); round++) {
        vf32 zipped[SIDE];

        UNROLLED
        for (int i = 0; i < SIDE / 2; i++) {
            zipped[2 * i] = __builtin_shufflevector(rows[i], rows[i + SIDE / 2], ZIP(0));
            zipped[2 * i + 1] = __builtin_shufflevector(rows[i], rows[i + SIDE / 2], ZIP(SIDE / 2));
        }
        UNROLLED
        for (int i = 0; i < SIDE; i++)
            rows[i] = zipped[i];
    }
}

static void transpose_square(const float *src, size_t src_stride, float *dst, size_t dst_stride)
{
    vf32 rows[SIDE];

    UNROLLED
    for (size_t i = 0; i < SIDE; i++)
        rows[i] = vf32_load(src + i * src_stride);
    transpose_registers(rows);
    UNROLLED
    for (size_t i = 0; i < SIDE; i++)
        vf32_store(dst + i * dst_stride, rows[i]);
}

/* Less than a square, at the matrix's edge. */
static void transpose_part(size_t n_rows, size_t n_columns, const float *src, size_t src_stride,
                           float *dst, size_t dst_stride)
{
    vf32 rows[SIDE];

    UNROLLED
    for (size_t i = 0; i < SIDE; i++)
        rows[i] = i < n_rows ? vf32_load_n(src + i * src_stride, n_columns) : (vf32){0};
    transpose_registers(rows);
    UNROLLED
    for (size_t i = 0; i < SIDE; i++)
        if (i < n_columns)
            vf32_store_n(dst + i * dst_stride, rows[i], n_rows);
}

/* Asks for the square that lies some way along the rows of each matrix. */
SPECIALISED void prefetch_ahead(const float *src, size_t src_stride, const float *dst,
                                size_t dst_stride)
{
    enum { AHEAD = 64 };

    UNROLLED
    for (size_t i = 0; i < SIDE; i++) {
        __builtin_prefetch(src + i * src_stride + AHEAD, 0, 2);
        __builtin_prefetch(dst + i * dst_stride + AHEAD, 1, 2);
    }
}

static void transpose_32(size_t n_rows, size_t n_columns, const float *src, size_t src_stride,
                         float *dst, size_t dst_stride)
{
    /* Rows so far apart mean a large matrix, and more streams than the hardware follows. */
    bool is_large = MIN(src_stride, dst_stride) >= 256 && MAX(src_stride, dst_stride) >= 2048;

    for (size_t column = 0; column < n_columns; column += SIDE) {
        for (size_t row = 0; row < n_rows; row += SIDE) {
            const float *from = src + row * src_stride + column;
            float *to = dst + column * dst_stride + row;

            if (is_large)
                prefetch_ahead(from, src_stride, to, dst_stride);
            if (row + SIDE <= n_rows && column + SIDE <= n_columns)
                transpose_square(from, src_stride, to, dst_stride);
            else
                transpose_part(MIN(SIDE, n_rows - row), MIN(SIDE, n_columns - column), from,
                               src_stride, to, dst_stride);
        }
    }
}

/* Vector @index of the transposition of the @n_rows vectors @from, to or from zipped form. */
SPECIALISED vf32 regroup(bool zips, int n_rows, const vf32 *from, int index)
{
    vi32 lane = (vi32){ZIP(0)} % SIDE * 2 + (vi32){ZIP(0)} / SIDE, element = lane + index * SIDE;
    vi32 source = zips ? element % n_rows * SIDE + element / n_rows : lane * n_rows + index;
    vf32 picked = vf32_permute(from[0], from[1], source % (2 * SIDE));

    UNROLLED
    for (int i = 2; i < n_rows; i++) {
        vi32 is_taken = source / SIDE == i;

        picked =
            vf32_permute(picked, from[i], (is_taken & (SIDE + source % SIDE)) | (~is_taken & lane));
    }
    return picked;
}

/* Rows that are a vector long or more end with one that overlaps the one before. */
SPECIALISED void zip_rows(bool zips, int n_rows, size_t n_columns, float *const *row_list,
                          float *zipped)
{
    float *rows[MAX_ZIPPED];

    UNROLLED
    for (int i = 0; i < n_rows; i++)
        rows[i] = row_list[i];
    for (size_t next = 0; next < n_columns && n_columns >= SIDE; next += SIDE) {
        size_t column = MIN(next, n_columns - SIDE);
        float *block = zipped + column * n_rows;
        vf32 from[MAX_ZIPPED];

        UNROLLED
        for (int i = 0; i < n_rows; i++)
            from[i] = vf32_load(zips ? rows[i] + column : block + i * SIDE);
        UNROLLED
        for (int i = 0; i < n_rows; i++)
            vf32_store(zips ? block + i * SIDE : rows[i] + column, regroup(zips, n_rows, from, i));
    }
    for (size_t column = 0; column < n_columns && n_columns < SIDE; column++)
        for (int i = 0; i < n_rows; i++, zipped++)
            memcpy(zips ? zipped : rows[i] + column, zips ? rows[i] + column : zipped,
                   sizeof(float));
}

SPECIALISED void zip_any(bool zips, size_t n_rows, size_t n_columns, float *const *rows,
                         float *zipped)
{
    if (n_rows == 2)
        zip_rows(zips, 2, n_columns, rows, zipped);
    else if (n_rows == 3)
        zip_rows(zips, 3, n_columns, rows, zipped);
    else
        zip_rows(zips, MAX_ZIPPED, n_columns, rows, zipped);
}

static void zip_32(size_t n_rows, size_t n_columns, const float *const *rows, float *zipped)
{
    zip_any(true, n_rows, n_columns, (float *const *)rows, zipped);
}

static void unzip_32(size_t n_rows, size_t n_columns, const float *zipped, float *const *rows)
{
    zip_any(false, n_rows, n_columns, rows, (float *)zipped);
}

const TransposeKernels ISA_NAME(transpose_kernels) = {transpose_32, zip_32, unzip_32};
