/* The register tiles that multiply by a packed B. A further build, with GEMM_IS_PAIRED, takes each
 * float of A and B for a pair of bfloat16. */
#include "std_ops/dense/gemm_kernels.h"

#include "common/util.h"
#include "std_ops/dense/epilogue_vf32.h"
#include "std_ops/dense/gemm_panels.h"

#ifdef GEMM_IS_PAIRED
#include "common/simd/vbf16.h"
#else
#define GEMM_IS_PAIRED 0
#endif

enum {
    TILE_VECTORS = GEMM_TILE_VECTORS,
    /* The rows of a panel that all tiles of a block use before any moves on. */
    SLICE_DEPTH = 512,
    LINE_FLOATS = 64 / sizeof(float),
    /* A step of k over two vectors is so short that the loop's own instructions would take a
     * quarter of a core that runs two threads. So its tall tiles take strides of many steps. */
    STRIDE_STEPS = 64,
    /* A lone row spans several panels, to have enough sums under way to hide their latency. */
    ROW_VECTORS = MIN(8, GEMM_COLUMN_STEP / VF32_LANES),
    ROW_COLUMNS = ROW_VECTORS * VF32_LANES,
};

/* @sum plus the element of A at @a times each lane of @b. */
SPECIALISED vf32 multiply_add(vf32 sum, const float *a, vf32 b)
{
#if GEMM_IS_PAIRED
    return vf32_add_bf16_pairs(sum, a, b);
#else
    return sum + *a * b;
#endif
}

/* A run of memory to fetch into the cache, moving on so many floats with each step of k. */
typedef struct {
    const float *at;
    size_t step;
} Stream;

/* A row of A, and the number of the row of C that it makes. */
typedef struct {
    const float *a;
    size_t number;
} Row;

/* Some rows of one panel of C, and the part of k to sum over. */
typedef struct {
    const Gemm *gemm;
    const Row *rows;
    size_t skip; /* added to the start of each row of A */
    const size_t *tap_offsets;
    size_t n_taps, depth;
    const float *b;
    Stream ahead[2];
    float *c;
    size_t n_last_lanes;
    const float *addend;
    size_t addend_stride;
    bool is_last;
    size_t n_vectors;
    vf32 bias[ROW_VECTORS];
    vf32 scales[ROW_VECTORS]; /* of a paired product alone */
} Slice;

static const size_t whole_row = 0;

#define FOR_EACH_IN_TILE(r, v)                                                                     \
    UNROLLED_FOR (r, n_rows)                                                                       \
        UNROLLED_FOR (v, n_vectors)
#define SUM(r, v) sums[(r)*n_vectors + (v)]

/* The epilogue, but for the span. The bias comes last, or each step would round at its size. */
SPECIALISED void tile_finish(const Slice *slice, const Row *rows, size_t n_rows, size_t n_vectors,
                             size_t n_last_lanes, vf32 *sums)
{
    float *c = slice->c;
    size_t c_stride = slice->gemm->c_stride;

#define LANES(v) ((v) + 1 < n_vectors ? VF32_LANES : n_last_lanes)
    FOR_EACH_IN_TILE (r, v)
        SUM(r, v) = (GEMM_IS_PAIRED ? SUM(r, v) * slice->scales[v] : SUM(r, v)) + slice->bias[v];
    if (slice->addend)
        FOR_EACH_IN_TILE (r, v)
            SUM(r, v) += lanes_load_f32(
                slice->addend + rows[r].number * slice->addend_stride + v * VF32_LANES, LANES(v));
    if (slice->is_last)
        clamp_all(&slice->gemm->epilogue, n_rows * n_vectors, sums);
    FOR_EACH_IN_TILE (r, v)
        lanes_store_f32(c + rows[r].number * c_stride + v * VF32_LANES, SUM(r, v), LANES(v));
#undef LANES
}

SPECIALISED void stream_step(Stream *stream)
{
    __builtin_prefetch(stream->at, 0, 2);
    stream->at += stream->step;
}

SPECIALISED void stream_stride(Stream *stream, size_t n_steps)
{
    const float *at = stream->at;

    for (stream->at += n_steps * stream->step; at < stream->at; at += LINE_FLOATS)
        __builtin_prefetch(at, 0, 2);
}

/* Adds column @i of the rows @a times the row @b, and returns the next row of B. */
SPECIALISED const float *tile_step(const float *const *a, ptrdiff_t i, const float *b,
                                   size_t n_rows, size_t n_vectors, vf32 *sums)
{
    FOR_EACH_IN_TILE (r, v)
        SUM(r, v) = multiply_add(SUM(r, v), a[r] + i, vf32_load(b + v * VF32_LANES));
    return b + n_vectors * VF32_LANES;
}

SPECIALISED void tile_multiply(Slice *slice, size_t first, size_t n_rows, size_t n_vectors)
{
    Stream near = slice->ahead[0], far = slice->ahead[1];
    const float *a[GEMM_TILE_ROWS], *b = slice->b;
    const Row *rows = slice->rows + first;
    bool takes_strides = TILE_VECTORS == 2 && n_vectors == 2 && n_rows >= 4;
    vf32 sums[GEMM_TILE_ROWS * TILE_VECTORS];

    UNROLLED_FOR (r, n_rows)
        a[r] = rows[r].a;
    FOR_EACH_IN_TILE (r, v)
        SUM(r, v) = (vf32){0};
    for (size_t tap = 0; tap < slice->n_taps; tap++) {
        /* Signed, since a tap may lie before its row's start. */
        ptrdiff_t i = (ptrdiff_t)(slice->tap_offsets[tap] + slice->skip);
        ptrdiff_t end = i + (ptrdiff_t)slice->depth;

        while (takes_strides && i < end) {
            ptrdiff_t stop = MIN(i + STRIDE_STEPS, end);

            stream_stride(&near, (size_t)(stop - i));
            stream_stride(&far, (size_t)(stop - i));
#pragma GCC unroll 8
            for (; i < stop; i++)
                b = tile_step(a, i, b, n_rows, n_vectors, sums);
        }
        for (; i < end; i++) {
            stream_step(&near);
            if (n_vectors > 1)
                stream_step(&far);
            b = tile_step(a, i, b, n_rows, n_vectors, sums);
        }
    }
    slice->ahead[0].at = near.at;
    if (n_vectors > 1)
        slice->ahead[1].at = far.at;
    if (slice->n_last_lanes == VF32_LANES)
        tile_finish(slice, rows, n_rows, n_vectors, VF32_LANES, sums);
    else
        tile_finish(slice, rows, n_rows, n_vectors, slice->n_last_lanes % VF32_LANES, sums);
}

/* The hardware follows these few streams best without any prefetch. */
static void row_multiply(Slice *restrict slice)
{
    const float *b = slice->b;
    size_t panel_length = slice->gemm->k * PANEL_COLUMNS;
    vf32 sums[ROW_VECTORS];

    UNROLLED_FOR (v, ROW_VECTORS)
        sums[v] = (vf32){0};
    for (size_t tap = 0; tap < slice->n_taps; tap++) {
        const float *a = slice->rows->a + (ptrdiff_t)(slice->tap_offsets[tap] + slice->skip);

        for (size_t i = 0; i < slice->depth; i++, b += PANEL_COLUMNS)
            UNROLLED_FOR (v, ROW_VECTORS)
                sums[v] = multiply_add(
                    sums[v], a + i,
                    vf32_load(b + v / TILE_VECTORS * panel_length + v % TILE_VECTORS * VF32_LANES));
    }
    tile_finish(slice, slice->rows, 1, ROW_VECTORS, VF32_LANES, sums);
}

#define FOR_EACH_HEIGHT(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v)
#if VF32_REGISTERS == 32
#define FOR_EACH_TILE(X)                                                                           \
    FOR_EACH_HEIGHT(X, 1) FOR_EACH_HEIGHT(X, 2) FOR_EACH_HEIGHT(X, 3) FOR_EACH_HEIGHT(X, 4)
#else
#define FOR_EACH_TILE(X) FOR_EACH_HEIGHT(X, 1) FOR_EACH_HEIGHT(X, 2)
#endif

/* Does rows @begin to @end, whose number the tile's height divides. */
typedef void Tiles(Slice *slice, size_t begin, size_t end);

#define DEFINE_TILE(r, v)                                                                          \
    static void tiles_##r##x##v(Slice *restrict slice, size_t begin, size_t end)                   \
    {                                                                                              \
        for (; begin < end; begin += r)                                                            \
            tile_multiply(slice, begin, r, v);                                                     \
    }
FOR_EACH_TILE(DEFINE_TILE)

#define LIST_TILE(r, v) [r - 1][v - 1] = tiles_##r##x##v,
static Tiles *const tiles[GEMM_TILE_ROWS][TILE_VECTORS] = {FOR_EACH_TILE(LIST_TILE)};

/* The next slice of B follows this one in memory, and each tile fetches its share of it. A stream
 * brings at most a cache line a step; if B needs only one, the other brings the coming rows of A.
 */
static void plan_fetches(Slice *slice, size_t n_tiles, size_t width)
{
    const Gemm *gemm = slice->gemm;
    size_t depth = slice->n_taps * slice->depth,
           step = n_tiles == 1 ? width : divide_up(width, n_tiles);
    const float *next = slice->b + depth * width;

    if (gemm->is_cached) {
        slice->ahead[0] = slice->ahead[1] = (Stream){slice->c, 0};
    } else if (step > LINE_FLOATS) {
        step = divide_up(step, 2);
        slice->ahead[0] = (Stream){next, step};
        slice->ahead[1] = (Stream){next + depth * width / 2, step};
    } else if (!gemm->row_offsets && gemm->a_stride == depth && slice->b == gemm->b) {
        Stream rows = {slice->rows->a + 4 * GEMM_TILE_ROWS * depth, GEMM_TILE_ROWS};

        slice->ahead[0] = width > VF32_LANES ? (Stream){next, step} : rows;
        slice->ahead[1] = rows;
    } else {
        slice->ahead[0] = (Stream){next, step};
        slice->ahead[1] = (Stream){next, 0};
    }
}

static void multiply_slice(Slice *slice, size_t end, size_t width)
{
    size_t begin = 0, n_tiles = divide_up(end, GEMM_TILE_ROWS), n_vectors = width / VF32_LANES;

    if (n_tiles == 0)
        return;
    if (ROW_VECTORS > TILE_VECTORS && slice->n_vectors == ROW_VECTORS) {
        row_multiply(slice);
        return;
    }
    plan_fetches(slice, n_tiles, width);
    /* The last tiles share the shortfall, since one of few rows cannot fill the pipeline. */
    if (n_tiles > 3) {
        begin = (n_tiles - 3) * GEMM_TILE_ROWS;
        tiles[GEMM_TILE_ROWS - 1][n_vectors - 1](slice, 0, begin);
        n_tiles = 3;
    }
    for (size_t n_rows; n_tiles > 0; n_tiles--, begin += n_rows) {
        n_rows = n_tiles == 1   ? end - begin
                 : n_tiles == 2 ? (end - begin + 1) / 2
                                : (end - begin + 2) / 3;
        tiles[n_rows - 1][n_vectors - 1](slice, begin, begin + n_rows);
    }
}

/* The vector at @column of @values, which has one for each column of C or is NULL. */
static vf32 column_values(const Gemm *gemm, const float *values, size_t column, float otherwise)
{
    if (!values || column >= gemm->n)
        return vf32_splat(otherwise);
    return lanes_load_f32(values + column, MIN(gemm->n - column, (size_t)VF32_LANES));
}

/* The first slice of a sum brings in the bias and the addend, and the last one clamps. */
static void choose_epilogue(Slice *slice, size_t column, bool is_first, bool is_last)
{
    const Gemm *gemm = slice->gemm;

    slice->addend = is_first ? gemm->epilogue.addend : gemm->c;
    slice->addend_stride = is_first ? gemm->epilogue.addend_stride : gemm->c_stride;
    if (slice->addend)
        slice->addend += column;
    slice->is_last = is_last;
    for (size_t v = 0; v < slice->n_vectors; v++, column += VF32_LANES) {
        slice->bias[v] = column_values(gemm, is_first ? gemm->epilogue.bias : NULL, column, 0);
        if (GEMM_IS_PAIRED)
            slice->scales[v] = column_values(gemm, gemm->epilogue.scales, column, 1);
    }
}

/* The depth of nearly equal slices that together make @depth. */
static size_t slice_depth(size_t depth)
{
    return depth <= SLICE_DEPTH ? depth : divide_up(depth, divide_up(depth, SLICE_DEPTH));
}

/* A slice is several whole taps, or a part of one. */
static void multiply_whole_rows(Slice *slice, size_t n_rows, size_t column, size_t width)
{
    const Gemm *gemm = slice->gemm;
    bool has_taps = gemm->tap_offsets && gemm->k > 0;
    size_t n_taps = has_taps ? gemm->n_taps : 1, depth = has_taps ? gemm->k / n_taps : gemm->k;
    size_t taps_per_slice = has_taps ? MAX(SLICE_DEPTH / depth, 1) : 1, step = slice_depth(depth);

    for (size_t tap = 0, n_done = 0; tap < n_taps; tap += taps_per_slice) {
        slice->tap_offsets = has_taps ? gemm->tap_offsets + tap : &whole_row;
        slice->n_taps = MIN(taps_per_slice, n_taps - tap);
        slice->skip = 0;
        do {
            slice->depth = MIN(step, depth - slice->skip);

            size_t n_summed = slice->n_taps * slice->depth;

            choose_epilogue(slice, column, n_done == 0, n_done + n_summed == gemm->k);
            multiply_slice(slice, n_rows, width);
            slice->b += n_summed * width;
            slice->skip += step;
            n_done += n_summed;
        } while (slice->skip < depth);
    }
}

/* A slice is a part of one tap, for the rows that have it. Two without depth open and close all. */
static __attribute__((noinline)) void multiply_present_taps(Slice *slice, size_t n_rows,
                                                            size_t column, size_t width)
{
    const Gemm *gemm = slice->gemm;
    size_t depth = gemm->k / gemm->n_taps, step = slice_depth(depth);
    Row present[GEMM_MAX_ROWS];
    Slice empty = {gemm,
                   slice->rows,
                   .b = slice->b,
                   .c = slice->c,
                   .n_last_lanes = slice->n_last_lanes,
                   .n_vectors = TILE_VECTORS};

    choose_epilogue(&empty, column, true, false);
    multiply_slice(&empty, n_rows, width);

    choose_epilogue(slice, column, false, false);
    slice->rows = present;
    slice->tap_offsets = &whole_row;
    slice->n_taps = 1;
    for (size_t tap = 0; tap < gemm->n_taps; tap++) {
        size_t n_present = 0;

        for (size_t r = 0; r < n_rows; r++) {
            present[n_present] = empty.rows[r];
            n_present += gemm->row_taps[empty.rows[r].number] >> tap & 1;
        }
        for (size_t n_done = 0; n_done < depth; n_done += step) {
            slice->skip = gemm->tap_offsets[tap] + n_done;
            slice->depth = MIN(step, depth - n_done);
            multiply_slice(slice, n_present, width);
            slice->b += slice->depth * width;
        }
    }
    slice->rows = empty.rows;
    choose_epilogue(&empty, column, false, true);
    if (gemm->epilogue.is_clamped)
        multiply_slice(&empty, n_rows, width);
}

/* Does the panel at @column, or for a lone row several. Returns the column after them. */
static size_t multiply_panel(const Gemm *gemm, const Row *rows, size_t n_rows, size_t column,
                             size_t column_end)
{
    bool is_lone_row = n_rows == 1 && !gemm->row_taps && column_end - column >= ROW_COLUMNS;
    size_t n_columns = MIN(gemm->n - column, (size_t)PANEL_COLUMNS);
    Slice slice; /* not cleared: that would take a tenth of a small product's time */

    slice.gemm = gemm;
    slice.rows = rows;
    slice.n_vectors = is_lone_row ? ROW_VECTORS : TILE_VECTORS;
    slice.b = gemm->b + column * gemm->k;
    slice.c = gemm->c + column;
    slice.n_last_lanes = (n_columns - 1) % VF32_LANES + 1;
    if (gemm->row_taps)
        multiply_present_taps(&slice, n_rows, column, panel_width(gemm->n, column));
    else
        multiply_whole_rows(&slice, n_rows, column, panel_width(gemm->n, column));
    return column + slice.n_vectors * VF32_LANES;
}

/* One column of up to GEMM_TILE_ROWS rows, for a narrow B. */
static void multiply_column(const Gemm *gemm, const Row *rows, size_t n_rows, size_t column)
{
    size_t n_taps = gemm->tap_offsets ? gemm->n_taps : 1;
    size_t depth = gemm->k / n_taps, n_tail = depth % VF32_LANES;
    const float *a[GEMM_TILE_ROWS], *b = gemm->b + column * gemm->k;
    vf32 sums[GEMM_TILE_ROWS] = {0};

    for (size_t r = 0; r < GEMM_TILE_ROWS; r++)
        a[r] = rows[MIN(r, n_rows - 1)].a;
    for (size_t tap = 0; tap < n_taps; tap++, b += depth) {
        size_t offset = gemm->tap_offsets ? gemm->tap_offsets[tap] : 0, i = 0;

        for (; i < depth - n_tail; i += VF32_LANES)
            UNROLLED_FOR (r, GEMM_TILE_ROWS)
                sums[r] += vf32_load(a[r] + offset + i) * vf32_load(b + i);
        if (n_tail)
            UNROLLED_FOR (r, GEMM_TILE_ROWS)
                sums[r] += vf32_load_n(a[r] + offset + i, n_tail) * vf32_load_n(b + i, n_tail);
    }
    for (size_t r = 0; r < n_rows; r++)
        finish_lanes(&gemm->epilogue, vf32_splat(vf32_sum(sums[r])), rows[r].number, column, 1,
                     gemm->c, gemm->c_stride);
}

static void multiply(const Gemm *gemm, const GemmBlock *block)
{
    size_t n_rows = block->row_end - block->row_begin;
    Row rows[GEMM_MAX_ROWS];

    for (size_t r = 0, row = block->row_begin; r < n_rows; r++, row++)
        rows[r] = (Row){
            gemm->a + (gemm->row_offsets ? gemm->row_offsets[row] : row * gemm->a_stride), row};
    if (GEMM_IS_PAIRED || !is_narrow(gemm->k, gemm->n)) {
        for (size_t column = block->column_begin; column < block->column_end;)
            column = multiply_panel(gemm, rows, n_rows, column, block->column_end);
        return;
    }
    for (size_t r = 0; r < n_rows; r += GEMM_TILE_ROWS)
        for (size_t column = block->column_begin; column < block->column_end; column++)
            multiply_column(gemm, rows + r, MIN(n_rows - r, GEMM_TILE_ROWS), column);
}

const GemmKernels ISA_NAME(gemm_kernels) = {VF32_LANES, multiply};
