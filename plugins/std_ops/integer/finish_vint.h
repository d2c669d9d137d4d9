/* What the kernels of products share: the width of a panel, and finishing a tile of its sums. */
#pragma once

#include "std_ops/integer/codes_vint.h"

enum {
    VECTORS = VF32_LANES == 4 && VF32_REGISTERS == 32 ? 4 : 2,
    COLUMNS = VECTORS * VF32_LANES,
    MAX_TILE_ROWS = 8,
    TILE_ROWS = VF32_REGISTERS / VECTORS >= 2 * MAX_TILE_ROWS ? MAX_TILE_ROWS : 6,
};

/* Hides a value's origin from the compiler, whose cleverness costs more than a short loop does: it
 * would work out where each pointer ends, and keep second copies of the sums on the stack. */
#define OPAQUE(x) __asm__ volatile("" : "+r"(x))

/* The constants for which a tile is compiled. Bytes of either sign count as TENON_U8. */
typedef struct {
    TenonDType dtype;
    size_t n_rows, n_vectors;
    bool is_contiguous; /* its rows are known to be */
    bool is_zipped;     /* each two of its vectors are: see vi16_zip() */
} Tile;

#define EACH_IN_TILE(r, v, tile)                                                                   \
    UNROLLED_FOR (r, (tile).n_rows)                                                                \
        UNROLLED_FOR (v, (tile).n_vectors)

static inline Tile tile_of_rows(Tile tile, size_t n_rows)
{
    tile.n_rows = n_rows;
    return tile;
}

/* The lane of a row of zipped vectors that holds @column. */
static inline size_t zipped_lane(size_t column)
{
    size_t lane = column % CODE_LANES;

    return column - lane + lane / 4 % 2 * VF32_LANES + lane / 8 * 4 + lane % 4;
}

/* A Finish in the lanes of a tile. */
typedef struct {
    vi32 offsets[VECTORS], scales[VECTORS], biases[VECTORS];
    CodeBounds bounds;
    size_t n_columns, row_bytes;
    uint8_t *y;
} Finisher;

SPECIALISED void columns_load(Tile tile, const void *columns, vi32 *out_vectors)
{
    int32_t lanes[COLUMNS];

    UNROLLED_FOR (c, COLUMNS)
        memcpy(&lanes[tile.is_zipped ? zipped_lane(c) : c], (const int32_t *)columns + c, 4);
    UNROLLED_FOR (v, VECTORS)
        out_vectors[v] = vi32_load(lanes + v * VF32_LANES);
}

SPECIALISED void finisher_init(Finisher *f, Tile tile, const Finish *finish)
{
    columns_load(tile, finish->offsets, f->offsets);
    columns_load(tile, finish->scales, f->scales);
    columns_load(tile, finish->biases, f->biases);
    f->bounds = code_bounds(finish->codes);
    f->n_columns = finish->n_columns;
    f->row_bytes = finish->y_pitch * (tile.dtype == TENON_U8 ? 1 : 4);
    f->y = finish->y;
}

/* Has it read anew, so that it takes no registers from the sums while they are made. */
SPECIALISED const Finisher *finisher_hidden(const Finisher *f)
{
    OPAQUE(f);
    return f;
}

/* How many of the @most columns from @first on are to be written. */
static inline size_t count_written(const Finisher *f, size_t first, size_t most)
{
    return MIN(f->n_columns - MIN(first, f->n_columns), most);
}

/* Takes the whole tile through each stage, which hides the latency of the conversions. */
SPECIALISED void tile_store_codes(Tile tile, const Finisher *f, vi32 values[][VECTORS],
                                  const size_t *targets)
{
    EACH_IN_TILE(r, v, tile)
    {
        values[r][v] = (vi32)vf32_min((vf32)values[r][v], f->bounds.high);
        VECTOR_SETTLE(values[r][v]);
    }
    EACH_IN_TILE(r, v, tile)
    {
        values[r][v] = vi32_round((vf32)values[r][v]);
        VECTOR_SETTLE(values[r][v]);
    }
    UNROLLED_FOR (i, divide_up(tile.n_vectors, 2)) {
        size_t n = VECTORS == 2 ? f->n_columns : count_written(f, i * CODE_LANES, CODE_LANES);
        vi16 words[MAX_TILE_ROWS];

        UNROLLED_FOR (r, tile.n_rows) {
            vi32 a = values[r][2 * i], b = values[r][MIN(2 * i + 1, tile.n_vectors - 1)];

            words[r] = tile.is_zipped ? vi16_of_zipped(a, b) : vi16_of(a, b);
            VECTOR_SETTLE(words[r]);
        }
        UNROLLED_FOR (r, tile.n_rows)
            words_store(f->y + targets[r] * f->row_bytes + i * CODE_LANES, n,
                        vi16_max(words[r], f->bounds.low) + f->bounds.zero);
    }
}

SPECIALISED void rows_finish(Tile tile, const Finisher *finisher, vi32 sums[][VECTORS],
                             const size_t *targets)
{
    Finisher copy = *finisher_hidden(finisher), *f = &copy;

    if (tile.dtype != TENON_I32) {
        EACH_IN_TILE(r, v, tile)
        {
            sums[r][v] = (vi32)vf32_of(sums[r][v]);
            VECTOR_SETTLE(sums[r][v]);
        }
        EACH_IN_TILE(r, v, tile)
        {
            sums[r][v] = (vi32)((vf32)sums[r][v] * (vf32)f->scales[v] + (vf32)f->biases[v]);
            VECTOR_SETTLE(sums[r][v]);
        }
    }
    if (tile.dtype == TENON_U8) {
        tile_store_codes(tile, f, sums, targets);
        return;
    }
    EACH_IN_TILE(r, v, tile)
    {
        if (tile.is_zipped && v % 2 == 0)
            vi32_unzip(&sums[r][v]);
        lanes_store_f32((float *)(f->y + targets[r] * f->row_bytes) + v * VF32_LANES,
                        (vf32)sums[r][v], count_written(f, v * VF32_LANES, VF32_LANES));
    }
}

/* Writes row r of @sums, to which the offsets have been added, to row @targets[r]. */
SPECIALISED void tile_finish(Tile tile, const Finisher *finisher, vi32 sums[][VECTORS],
                             const size_t *targets)
{
    /* As many rows at a time as leave registers for the finisher. */
    size_t n_rows = (VF32_REGISTERS - 2 * VECTORS - 4) / tile.n_vectors;

    UNROLLED_FOR (i, divide_up(tile.n_rows, n_rows))
        rows_finish(tile_of_rows(tile, MIN(n_rows, tile.n_rows - i * n_rows)), finisher,
                    sums + i * n_rows, targets + i * n_rows);
}

/* Calls `function(dtype, ...)` with the type of @finish as a constant. */
#define WITH_DTYPE_OF(finish, function, ...)                                                       \
    ((finish)->dtype == TENON_I32   ? function(TENON_I32, __VA_ARGS__)                             \
     : (finish)->dtype == TENON_F32 ? function(TENON_F32, __VA_ARGS__)                             \
                                    : function(TENON_U8, __VA_ARGS__))

/* Joins the rows of each line where they have no gaps, for elements of @size in the copy. */
static inline RowCopy rows_joined(RowCopy c, size_t size)
{
    if (c.from_pitch == c.n_bytes && c.to_pitch == c.n_bytes * size) {
        c.n_bytes *= c.n_rows;
        c.n_rows = 1;
    }
    return c;
}
