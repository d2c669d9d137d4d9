/* The packed form of B, and the register tiles that multiply by it.
 *
 * B is cut into panels of PANEL_COLUMNS, the last only as many vectors wide as it must be, and each
 * is stored row by row. A B of very few columns would leave most lanes idle, so it is stored column
 * by column instead, and its vectors run along k. */
#include "std_ops/dense/gemm_kernels.h"

#include "common/util.h"
#include "std_ops/dense/epilogue_vf32.h"
#include "std_ops/movement/transpose_kernels.h"

enum {
    TILE_VECTORS = VF32_REGISTERS / 8,
    PANEL_COLUMNS = TILE_VECTORS * VF32_LANES,
    /* The rows of a panel that all tiles of a block use before any moves on. */
    SLICE_DEPTH = 512,
};

_Static_assert(GEMM_COLUMN_STEP % PANEL_COLUMNS == 0, "a block starts at a panel");

static bool is_narrow(size_t k, size_t n)
{
    return 4 * n < VF32_LANES && k >= VF32_LANES;
}

static size_t panel_width(size_t n, size_t column)
{
    return MIN(round_up(n - column, VF32_LANES), (size_t)PANEL_COLUMNS);
}

static void pack_narrow(const GemmMatrix *b, size_t n_rows, float *packed)
{
    for (size_t j = 0; j < b->n; j++)
        for (size_t i = 0; i < b->k; i++)
            packed[j * n_rows + i] =
                b->data[i * b->k_stride + j * b->n_stride] * (b->scales ? b->scales[j] : 1);
}

/* Packs one vector's worth of columns into rows that are @width apart. */
static void pack_strip(const GemmMatrix *b, size_t column, size_t width, float *packed)
{
    size_t n = MIN(b->n - column, (size_t)VF32_LANES), stride = b->k_stride;
    const float *from = b->data + column * b->n_stride;
    vf32 scale = b->scales ? vf32_load_n(b->scales + column, n) : vf32_splat(1);

    if (b->n_stride != 1) {
        if (b->k_stride == 1)
            ISA_NAME(transpose_kernels).transpose_32(n, b->k, from, b->n_stride, packed, width);
        else
            for (size_t i = 0; i < b->k; i++)
                for (size_t j = 0; j < n; j++)
                    packed[i * width + j] = from[i * b->k_stride + j * b->n_stride];
        from = packed;
        stride = width;
    }
    for (size_t i = 0; i < b->k; i++)
        vf32_store(packed + i * width, lanes_load_f32(from + i * stride, n) * scale);
}

static void pack_rows(const GemmMatrix *b, size_t first_row, size_t n_rows, float *packed)
{
    if (is_narrow(n_rows, b->n)) {
        pack_narrow(b, n_rows, packed + first_row);
        return;
    }
    for (size_t column = 0; column < b->n; column += PANEL_COLUMNS) {
        size_t width = panel_width(b->n, column);

        for (size_t j = 0; j < width; j += VF32_LANES)
            pack_strip(b, column + j, width, packed + column * n_rows + first_row * width + j);
    }
}

/* Some rows of one panel of C, and the slice of k to sum over. */
typedef struct {
    const float *a[GEMM_TILE_ROWS];
    const size_t *tap_offsets;
    size_t n_taps, depth;
    const float *b;
    const float *ahead; /* to fetch into the cache, */
    size_t ahead_step;  /* moving on so far with each step of k */
    float *c;
    size_t c_stride;
    size_t n_last_lanes;
    Epilogue epilogue;
} Tile;

typedef vf32 Sums[GEMM_TILE_ROWS][TILE_VECTORS];

#define FOR_EACH_IN_TILE(r, v)                                                                     \
    UNROLLED_FOR (r, n_rows)                                                                       \
        UNROLLED_FOR (v, n_vectors)

UNROLLED void tile_finish(const Tile *tile, size_t n_rows, size_t n_vectors, size_t n_last_lanes,
                          Sums sums)
{
    const Epilogue *epilogue = &tile->epilogue;
    float *c = tile->c;
    size_t c_stride = tile->c_stride;

#define LANES(v) ((v) + 1 < n_vectors ? VF32_LANES : n_last_lanes)
    if (epilogue->bias)
        FOR_EACH_IN_TILE (r, v)
            sums[r][v] += lanes_load_f32(epilogue->bias + v * VF32_LANES, LANES(v));
    if (epilogue->addend)
        FOR_EACH_IN_TILE (r, v)
            sums[r][v] += lanes_load_f32(
                epilogue->addend + r * epilogue->addend_stride + v * VF32_LANES, LANES(v));
    if (epilogue->is_clamped)
        FOR_EACH_IN_TILE (r, v)
            sums[r][v] = clamp(sums[r][v], epilogue->low, epilogue->high);
    FOR_EACH_IN_TILE (r, v)
        lanes_store_f32(c + r * c_stride + v * VF32_LANES, sums[r][v], LANES(v));
#undef LANES
}

UNROLLED void tile_multiply(const Tile *tile, size_t n_rows, size_t n_vectors)
{
    const float *b = tile->b, *ahead = tile->ahead;
    Sums sums;

    FOR_EACH_IN_TILE (r, v)
        sums[r][v] = (vf32){0};
    for (size_t tap = 0; tap < tile->n_taps; tap++) {
        size_t begin = tile->tap_offsets[tap], end = begin + tile->depth;

        for (size_t i = begin; i < end; i++) {
            __builtin_prefetch(ahead, 0, 2);
            FOR_EACH_IN_TILE (r, v)
                sums[r][v] += tile->a[r][i] * vf32_load(b + v * VF32_LANES);
            b += n_vectors * VF32_LANES;
            ahead += tile->ahead_step;
        }
    }
    if (tile->n_last_lanes == VF32_LANES)
        tile_finish(tile, n_rows, n_vectors, VF32_LANES, sums);
    else
        tile_finish(tile, n_rows, n_vectors, tile->n_last_lanes % VF32_LANES, sums);
}

#define FOR_EACH_HEIGHT(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v)
#if VF32_REGISTERS == 32
#define FOR_EACH_TILE(X)                                                                           \
    FOR_EACH_HEIGHT(X, 1) FOR_EACH_HEIGHT(X, 2) FOR_EACH_HEIGHT(X, 3) FOR_EACH_HEIGHT(X, 4)
#else
#define FOR_EACH_TILE(X) FOR_EACH_HEIGHT(X, 1) FOR_EACH_HEIGHT(X, 2)
#endif

#define DEFINE_TILE(r, v)                                                                          \
    static void tile_##r##x##v(const Tile *tile)                                                   \
    {                                                                                              \
        tile_multiply(tile, r, v);                                                                 \
    }
FOR_EACH_TILE(DEFINE_TILE)

#define LIST_TILE(r, v) [r - 1][v - 1] = tile_##r##x##v,
static void (*const tiles[GEMM_TILE_ROWS][TILE_VECTORS])(const Tile *) = {FOR_EACH_TILE(LIST_TILE)};

static const float *row_of_a(const Gemm *gemm, size_t row)
{
    return gemm->a + (gemm->row_offsets ? gemm->row_offsets[row] : row * gemm->a_stride);
}

/* Adds the products over @tile's taps, from @skip into each, to one panel of @block. The first
 * slice of k brings in the bias and the addend, and the last one clamps. */
static void multiply_slice(const Gemm *gemm, GemmBlock block, Tile *tile, size_t first_k,
                           size_t skip)
{
    size_t column = block.column_begin, width = panel_width(gemm->n, column);
    size_t depth = tile->n_taps * tile->depth;
    size_t n_tiles = divide_up(block.row_end - block.row_begin, GEMM_TILE_ROWS);
    const float *addend = first_k ? gemm->c : gemm->epilogue.addend;

    tile->b = gemm->b + column * gemm->k + first_k * width;
    /* The next slice follows this one in memory, and each tile fetches its share of it. */
    tile->ahead_step = divide_up(width, n_tiles);
    tile->epilogue = gemm->epilogue;
    tile->epilogue.bias = gemm->epilogue.bias && !first_k ? gemm->epilogue.bias + column : NULL;
    tile->epilogue.is_clamped &= first_k + depth == gemm->k;
    if (first_k)
        tile->epilogue.addend_stride = gemm->c_stride;

    for (size_t row = block.row_begin, t = 0; t < n_tiles; t++) {
        size_t n_left = block.row_end - row;
        /* The last tiles share the shortfall, since one of few rows cannot fill the pipeline. */
        size_t n_rows = n_tiles - t > 3 ? GEMM_TILE_ROWS : divide_up(n_left, n_tiles - t);

        for (size_t r = 0; r < n_rows; r++)
            tile->a[r] = row_of_a(gemm, row + r) + skip;
        tile->ahead = tile->b + depth * (width + t * tile->ahead_step);
        tile->c = gemm->c + row * gemm->c_stride + column;
        if (addend)
            tile->epilogue.addend = addend + row * tile->epilogue.addend_stride + column;
        tiles[n_rows - 1][width / VF32_LANES - 1](tile);
        row += n_rows;
    }
}

/* A slice is several whole taps, or a part of one. */
static void multiply_panel(const Gemm *gemm, GemmBlock block)
{
    size_t depth = gemm->k / gemm->n_taps;
    size_t taps_per_slice = MAX(SLICE_DEPTH / MAX(depth, 1), 1);
    size_t slice_depth = divide_up(depth, MAX(divide_up(depth, SLICE_DEPTH), 1));
    size_t n_columns = MIN(gemm->n - block.column_begin, (size_t)PANEL_COLUMNS);
    Tile tile = {.c_stride = gemm->c_stride, .n_last_lanes = (n_columns - 1) % VF32_LANES + 1};

    for (size_t tap = 0; tap < gemm->n_taps; tap += taps_per_slice) {
        size_t skip = 0;

        tile.tap_offsets = gemm->tap_offsets + tap;
        tile.n_taps = MIN(taps_per_slice, gemm->n_taps - tap);
        do {
            tile.depth = MIN(slice_depth, depth - skip);
            multiply_slice(gemm, block, &tile, tap * depth + skip, skip);
            skip += slice_depth;
        } while (skip < depth);
    }
}

static float sum_lanes(vf32 v)
{
    typedef float Quad __attribute__((vector_size(16)));
    Quad quads[VF32_LANES / 4], sum = {0};

    memcpy(quads, &v, sizeof v);
    UNROLLED_FOR (i, VF32_LANES / 4)
        sum += quads[i];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

static void finish_element(const Gemm *gemm, size_t row, size_t column, float sum)
{
    const Epilogue *epilogue = &gemm->epilogue;

    if (epilogue->bias)
        sum += epilogue->bias[column];
    if (epilogue->addend)
        sum += epilogue->addend[row * epilogue->addend_stride + column];
    if (epilogue->is_clamped)
        sum = clamp(vf32_splat(sum), epilogue->low, epilogue->high)[0];
    gemm->c[row * gemm->c_stride + column] = sum;
}

/* One column of up to GEMM_TILE_ROWS rows, for a narrow B. */
static void multiply_column(const Gemm *gemm, size_t row, size_t n_rows, size_t column)
{
    size_t depth = gemm->k / gemm->n_taps, n_tail = depth % VF32_LANES;
    const float *a[GEMM_TILE_ROWS], *b = gemm->b + column * gemm->k;
    vf32 sums[GEMM_TILE_ROWS] = {0};

    for (size_t r = 0; r < GEMM_TILE_ROWS; r++)
        a[r] = row_of_a(gemm, row + MIN(r, n_rows - 1));
    for (size_t tap = 0; tap < gemm->n_taps; tap++, b += depth) {
        size_t offset = gemm->tap_offsets[tap], i = 0;

        for (; i < depth - n_tail; i += VF32_LANES)
            UNROLLED_FOR (r, GEMM_TILE_ROWS)
                sums[r] += vf32_load(a[r] + offset + i) * vf32_load(b + i);
        if (n_tail)
            UNROLLED_FOR (r, GEMM_TILE_ROWS)
                sums[r] += vf32_load_n(a[r] + offset + i, n_tail) * vf32_load_n(b + i, n_tail);
    }
    for (size_t r = 0; r < n_rows; r++)
        finish_element(gemm, row + r, column, sum_lanes(sums[r]));
}

static void multiply(const Gemm *gemm, GemmBlock block)
{
    if (!is_narrow(gemm->k, gemm->n)) {
        for (; block.column_begin < block.column_end; block.column_begin += PANEL_COLUMNS)
            multiply_panel(gemm, block);
        return;
    }
    for (size_t row = block.row_begin; row < block.row_end; row += GEMM_TILE_ROWS)
        for (size_t column = block.column_begin; column < block.column_end; column++)
            multiply_column(gemm, row, MIN(block.row_end - row, GEMM_TILE_ROWS), column);
}

const GemmKernels ISA_NAME(gemm_kernels) = {VF32_LANES, pack_rows, multiply};
