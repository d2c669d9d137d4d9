/* Products with sparse weights. A tile of A is transposed, so that a lane is a row, and each weight
 * then meets whole vectors wherever it stands. */
#include "std_ops/compressed/sparse_kernels.h"

#include "std_ops/dense/epilogue_vf32.h"
#include "std_ops/movement/transpose_kernels.h"

enum { TILE_ROWS = SPARSE_TILE_VECTORS * VF32_LANES, FETCH_AHEAD_GROUPS = 64 };

/* Sums @n columns from @column on, given A transposed with @n_vectors to a row. */
SPECIALISED void sum_columns(size_t n_vectors, const SparseMatrix *b, size_t column, size_t n,
                             const float *a, float *c)
{
    size_t n_sets = MIN(8 / n_vectors, SPARSE_GROUP), height = n_vectors * VF32_LANES;
    const SparseGroup *group = b->groups + b->starts[column];

    for (size_t j = 0; j < n; j++) {
        vf32 sums[SPARSE_GROUP][SPARSE_TILE_VECTORS] = {0};

        for (const SparseGroup *end = b->groups + b->starts[column + j + 1]; group < end; group++) {
            __builtin_prefetch(group + FETCH_AHEAD_GROUPS);
            UNROLLED_FOR (i, SPARSE_GROUP) {
                const float *row = a + group->rows[i] * height;

                PIN_SCALAR(row);
                UNROLLED_FOR (v, n_vectors)
                    sums[i % n_sets][v] += group->weights[i] * vf32_load(row + v * VF32_LANES);
            }
        }
        UNROLLED_FOR (v, n_vectors) {
            UNROLLED_FOR (set, n_sets - 1)
                sums[0][v] += sums[set + 1][v];
            vf32_store(c + j * height + v * VF32_LANES, sums[0][v]);
        }
    }
}

/* Likewise for a lone row. */
static void sum_columns_of_row(const SparseMatrix *b, size_t column, size_t n, const float *a,
                               float *c)
{
    typedef float Quad __attribute__((vector_size(sizeof(float) * SPARSE_GROUP), aligned(4)));
    const SparseGroup *group = b->groups + b->starts[column];

    for (size_t j = 0; j < n; j++) {
        Quad sums = {0}, weights;

        for (const SparseGroup *end = b->groups + b->starts[column + j + 1]; group < end; group++) {
            const uint16_t *rows = group->rows;

            __builtin_prefetch(group + FETCH_AHEAD_GROUPS);
            memcpy(&weights, group->weights, sizeof weights);
            sums += weights * (Quad){a[rows[0]], a[rows[1]], a[rows[2]], a[rows[3]]};
        }
        c[j] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
}

static void multiply(const SparseTile *tile)
{
    const SparseMatrix *b = tile->b;
    const TransposeKernels *turn = &ISA_NAME(transpose_kernels);
    size_t row = tile->block.row_begin, n_rows = tile->block.row_end - row;
    size_t height = n_rows == 1                ? 1
                    : n_rows <= VF32_LANES     ? VF32_LANES
                    : n_rows <= 2 * VF32_LANES ? 2 * VF32_LANES
                                               : TILE_ROWS;
    size_t first_zero = n_rows < height ? 0 : b->k * height;
    float *a = tile->scratch;
    _Alignas(vf32) float columns[SPARSE_TILE_COLUMNS * TILE_ROWS];
    _Alignas(vf32) float rows[TILE_ROWS * SPARSE_TILE_COLUMNS];

    memset(a + first_zero, 0, ((b->k + 1) * height - first_zero) * sizeof *a);
    if (n_rows == 1)
        memcpy(a, tile->a + row * tile->a_stride, b->k * sizeof *a);
    else
        turn->transpose_32(n_rows, b->k, tile->a + row * tile->a_stride, tile->a_stride, a, height);

    for (size_t column = tile->block.column_begin, n; column < tile->block.column_end;
         column += n) {
        n = MIN(tile->block.column_end - column, (size_t)SPARSE_TILE_COLUMNS);
        if (height == 1)
            sum_columns_of_row(b, column, n, a, rows);
        else if (height == VF32_LANES)
            sum_columns(1, b, column, n, a, columns);
        else if (height == 2 * VF32_LANES)
            sum_columns(2, b, column, n, a, columns);
        else
            sum_columns(SPARSE_TILE_VECTORS, b, column, n, a, columns);
        if (height > 1)
            turn->transpose_32(n, height, columns, height, rows, SPARSE_TILE_COLUMNS);
        for (size_t r = 0; r < n_rows; r++)
            EACH_VECTOR(j, n_lanes, n,
                        finish_lanes(tile->epilogue,
                                     lanes_load_f32(rows + r * SPARSE_TILE_COLUMNS + j, n_lanes),
                                     row + r, column + j, n_lanes, tile->c, tile->c_stride));
    }
}

const SparseKernels ISA_NAME(sparse_kernels) = {VF32_LANES, multiply};
