/* The inner loops of integer depthwise convolutions. */
#include "std_ops/integer/finish_vint.h"

typedef int16_t vi16x8 __attribute__((vector_size(16)));
typedef int16_t vi16x16 __attribute__((vector_size(32)));

#define WIDEN(Bytes, Words)                                                                        \
    do {                                                                                           \
        Bytes bytes;                                                                               \
                                                                                                   \
        memcpy(&bytes, from, sizeof bytes);                                                        \
                                                                                                   \
        Words words = (__builtin_convertvector(bytes, Words) ^ flip) - zero;                       \
                                                                                                   \
        memcpy(to, &words, sizeof words);                                                          \
    } while (0)

/* Widens @n bytes: CODE_LANES, 16, 8 or 1. */
SPECIALISED void piece_widen(size_t n, int16_t *to, const uint8_t *from, uint8_t flip, uint8_t zero)
{
    if (n == CODE_LANES)
        vi32_store(to, (vi32)((vi16_load_u8(from) ^ flip) - zero));
    else if (n == sizeof(vu8x16))
        WIDEN(vu8x16, vi16x16);
    else if (n == sizeof(vu8x8))
        WIDEN(vu8x8, vi16x8);
    else
        *to = (int16_t)((*from ^ flip) - zero);
}

/* In pieces of @n bytes, of which the last of a row may overlap. */
SPECIALISED void widen_each_row(size_t n, RowCopy c, uint8_t flip, uint8_t zero)
{
    for (; c.n_lines-- > 0; c.from += c.from_line_pitch, c.to += c.to_line_pitch) {
#pragma GCC unroll 2
        for (size_t r = 0; r < c.n_rows; r++) {
            const uint8_t *from = c.from + r * c.from_pitch;
            int16_t *to = (int16_t *)(c.to + r * c.to_pitch);

            for (size_t at = 0; at + n < c.n_bytes; at += n)
                piece_widen(n, to + at, from + at, flip, zero);
            piece_widen(n, to + c.n_bytes - n, from + c.n_bytes - n, flip, zero);
        }
    }
}

SPECIALISED void widen_by(size_t n, RowCopy c, uint8_t flip, uint8_t zero)
{
    /* In the first branch the compiler knows that a row is one piece. */
    if (c.n_bytes == n) // NOLINT(bugprone-branch-clone)
        widen_each_row(n, c, flip, zero);
    else
        widen_each_row(n, c, flip, zero);
}

static void widen_rows(const RowCopy *copy, uint8_t flip, uint8_t zero)
{
    RowCopy c = rows_joined(*copy, sizeof(int16_t));

    if (c.n_bytes >= CODE_LANES)
        widen_by(CODE_LANES, c, flip, zero);
    else if (c.n_bytes >= sizeof(vu8x16))
        widen_by(sizeof(vu8x16), c, flip, zero);
    else if (c.n_bytes >= sizeof(vu8x8))
        widen_by(sizeof(vu8x8), c, flip, zero);
    else if (c.n_bytes > 0)
        widen_each_row(1, c, flip, zero);
}

/* Adds what the @n_taps at @places weigh: two, or the last of an odd number. */
SPECIALISED void taps_add(Tile tile, size_t n_taps, const uint8_t *const *rows,
                          const uint32_t *places, const int32_t *weights, vi32 sums[][VECTORS])
{
    UNROLLED_FOR (i, VECTORS / 2) {
        vi32 w[] = {vi32_load(weights + i * CODE_LANES),
                    vi32_load(weights + i * CODE_LANES + VF32_LANES)};

        UNROLLED_FOR (r, tile.n_rows) {
            const uint8_t *row = rows[r] + i * sizeof(vi16);
            vi16 second = (vi16)vi32_load(row + places[n_taps - 1]);
            vi32 pairs[2];

            VECTOR_SETTLE(second);
            vi16_zip(n_taps == 2 ? (vi16)vi32_load(row + places[0]) : second, second, pairs);
            UNROLLED_FOR (v, 2)
                sums[r][2 * i + v] = vi32_add_pairs(sums[r][2 * i + v], pairs[v], w[v]);
        }
    }
}

/* The taps of one panel meeting some rows. */
typedef struct {
    size_t n_taps;
    const int32_t *weights;
    Rows rows;
    const size_t *targets;
    const Finisher *finisher;
} Weighing;

SPECIALISED void tile_weigh(Tile tile, const Weighing *pass, size_t first)
{
    const uint32_t *places = pass->rows.places;
    const Finisher *finisher = finisher_hidden(pass->finisher);
    const uint8_t *rows[MAX_TILE_ROWS];
    vi32 sums[MAX_TILE_ROWS][VECTORS];
    size_t tap = 0;

    UNROLLED_FOR (r, tile.n_rows) {
        rows[r] = pass->rows.bytes + pass->rows.starts[first + r];
        OPAQUE(rows[r]);
    }
    EACH_IN_TILE(r, v, tile)
    sums[r][v] = finisher->offsets[v];
    for (; tap + 2 <= pass->n_taps; tap += 2)
        taps_add(tile, 2, rows, places + tap, pass->weights + tap / 2 * COLUMNS, sums);
    if (tap < pass->n_taps)
        taps_add(tile, 1, rows, places + tap, pass->weights + tap / 2 * COLUMNS, sums);
    tile_finish(tile, pass->finisher, sums, pass->targets + first);
}

SPECIALISED void weigh_taps_as(TenonDType dtype, size_t n_taps, const int32_t *weights,
                               const Rows *rows, const size_t *targets, const Finish *finish)
{
    Tile tile = {dtype, TILE_ROWS - 2, VECTORS, .is_zipped = true};
    Finisher finisher;
    Weighing pass = {n_taps, weights, *rows, targets, &finisher};
    size_t first = 0;

    finisher_init(&finisher, tile, finish);
    for (; first + tile.n_rows <= pass.rows.n_rows; first += tile.n_rows)
        tile_weigh(tile, &pass, first);
    for (; first < pass.rows.n_rows; first++)
        tile_weigh(tile_of_rows(tile, 1), &pass, first);
}

static void weigh_taps(size_t n_taps, const int32_t *weights, const Rows *rows,
                       const size_t *targets, const Finish *finish)
{
    enum { TAPS_OF_3X3 = 9 };

    if (n_taps == TAPS_OF_3X3 && tenon_dtype_size(finish->dtype) == 1)
        weigh_taps_as(TENON_U8, TAPS_OF_3X3, weights, rows, targets, finish);
    else
        WITH_DTYPE_OF(finish, weigh_taps_as, n_taps, weights, rows, targets, finish);
}

const DepthwiseKernels ISA_NAME(depthwise_kernels) = {widen_rows, weigh_taps, zipped_lane};
