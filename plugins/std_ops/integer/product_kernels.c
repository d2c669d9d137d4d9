/* The inner loops of integer convolutions and matrix products. */
#include "std_ops/integer/codes_vint.h"

enum {
    VECTORS = VF32_LANES == 4 && VF32_REGISTERS == 32 ? 4 : 2,
    COLUMNS = VECTORS * VF32_LANES,
    STEP_BYTES = 4 * COLUMNS,
};

SPECIALISED void copy_each_row(RowCopy c, uint8_t flip)
{
    for (size_t r = 0; r < c.n_rows; r++)
        bytes_copy(c.to + r * c.to_pitch, c.from + r * c.from_pitch, c.n_bytes, flip);
}

static void copy_rows(const RowCopy *copy, uint8_t flip)
{
    /* In each branch the compiler knows how bytes_copy() will go, and leaves out its tests. */
    if (copy->n_bytes >= 8 && copy->n_bytes < 16)
        // NOLINTNEXTLINE(bugprone-branch-clone)
        copy_each_row(*copy, flip);
    else if (copy->n_bytes >= 16 && copy->n_bytes < 32)
        copy_each_row(*copy, flip);
    else
        copy_each_row(*copy, flip);
}

static int32_t sum_bytes(size_t n, const uint8_t *bytes, uint8_t flip)
{
    int32_t sum = 0;

    for (size_t i = 0; i < n; i++)
        sum += (uint8_t)(bytes[i] ^ flip);
    return sum;
}

/* Hides a value's origin from the compiler, whose cleverness costs more than a short loop does: it
 * would work out where each pointer ends, and keep second copies of the sums on the stack. */
#define OPAQUE(x) __asm__ volatile("" : "+r"(x))

/* How far a tile has come in its panel. */
typedef struct {
    const uint16_t *runs;
    const int8_t *steps;
    uintptr_t ahead; /* to prefetch; it may lie beyond the pack */
    size_t ahead_step;
} Cursor;

SPECIALISED void step_add(size_t n_rows, const uint8_t *const *rows, Cursor *at,
                          vdot dots[][VECTORS])
{
    size_t place = *at->runs++;
    vi32 w[VECTORS];

    UNROLLED_FOR (v, VECTORS)
        w[v] = vi32_load(at->steps + v * sizeof(vi32));
    UNROLLED_FOR (r, n_rows) {
        vi32 x = vi32_splat_quad(rows[r] + place);

        UNROLLED_FOR (v, VECTORS)
            dots[r][v] = vdot_add(dots[r][v], x, w[v]);
    }
    __builtin_prefetch((const void *)at->ahead, 0, 2); // NOLINT(performance-no-int-to-ptr)
    at->ahead += at->ahead_step;
    at->steps += STEP_BYTES;
    OPAQUE(at->runs);
    OPAQUE(at->steps);
    OPAQUE(at->ahead);
}

SPECIALISED void run_add(size_t n_rows, bool is_first, const uint8_t *const *rows, Cursor *at,
                         int32_t *sums)
{
    const uint16_t *end = at->runs + 1 + *at->runs;
    vdot dots[TILE_ROWS][VECTORS];

    UNROLLED_FOR (i, n_rows * VECTORS)
        dots[i / VECTORS][i % VECTORS] = (vdot){0};
    at->runs++;
    /* Narrow runs are short, so it pays that their first step need not add. */
    if (VDOT_IS_NARROW)
        step_add(n_rows, rows, at, dots);
    while (at->runs < end)
        step_add(n_rows, rows, at, dots);
    OPAQUE(sums);
    UNROLLED_FOR (i, n_rows * VECTORS) {
        vi32 sum = vdot_widen(dots[i / VECTORS][i % VECTORS]);

        vi32_store(sums + i * VF32_LANES, is_first ? sum : sum + vi32_load(sums + i * VF32_LANES));
    }
}

SPECIALISED void tile_multiply(size_t n_rows, Cursor at, const uint8_t *first, size_t pitch,
                               int32_t *sums)
{
    const uint8_t *rows[TILE_ROWS];

    UNROLLED_FOR (r, n_rows)
        rows[r] = first + r * pitch;
    run_add(n_rows, true, rows, &at, sums);
    while (*at.runs)
        run_add(n_rows, false, rows, &at, sums);
}

static void multiply(const Panel *panel, size_t n_rows, const uint8_t *rows, size_t pitch,
                     int32_t *out_sums)
{
    /* The tiles share out the prefetching of the next panel. */
    Cursor at = {panel->runs, panel->steps, (uintptr_t)panel->steps + panel->n_bytes,
                 divide_up(STEP_BYTES, divide_up(n_rows, TILE_ROWS))};

    for (; n_rows >= TILE_ROWS; n_rows -= TILE_ROWS) {
        tile_multiply(TILE_ROWS, at, rows, pitch, out_sums);
        at.ahead += panel->n_bytes / STEP_BYTES * at.ahead_step;
        rows += TILE_ROWS * pitch;
        out_sums += TILE_ROWS * COLUMNS;
    }
    UNROLLED_FOR (n_left, TILE_ROWS)
        if (n_left > 0 && n_left == n_rows)
            tile_multiply(n_left, at, rows, pitch, out_sums);
}

#if VDOT_IS_NARROW

static size_t split_rows(size_t n_rows, size_t n_quads, uint8_t *rows, size_t pitch,
                         TopBits *out_tops)
{
    size_t n_tops = 0;

    for (size_t r = 0; r < n_rows; r++, rows += pitch) {
        for (size_t first = 0; first < n_quads; first += VF32_LANES) {
            vi32 quads = vi32_load(rows + 4 * first), tops = (vi32)((vu8)quads & SIGN_FLIP);
            unsigned lanes = vi32_lanes_set(tops != 0);

            if (lanes == 0)
                continue;
            for (; lanes; lanes &= lanes - 1) {
                size_t quad = first + (size_t)__builtin_ctz(lanes);
                int32_t bits = tops[quad - first];

                if (quad >= n_quads)
                    break;
                out_tops[n_tops] = (TopBits){(uint16_t)r, (uint16_t)quad};
                memcpy(out_tops[n_tops++].bytes, &bits, sizeof bits);
            }
            vi32_store(rows + 4 * first, quads ^ tops);
        }
    }
    return n_tops;
}

static void add_top_bits(const Panel *panel, size_t n_tops, const TopBits *tops, int32_t *sums)
{
    Panel p = *panel;

    for (const TopBits *top = tops; top < tops + n_tops; top++) {
        const int8_t *step = p.steps + (size_t)p.step_of_quad[top->quad] * STEP_BYTES;
        int32_t *row = sums + (size_t)top->row * COLUMNS;
        vi32 x = vi32_splat_quad(top->bytes);

        UNROLLED_FOR (v, VECTORS) {
            vdot dot = vdot_add((vdot){0}, x, vi32_load(step + v * sizeof(vi32)));

            vi32_store(row + v * VF32_LANES, vi32_load(row + v * VF32_LANES) + vdot_widen(dot));
        }
    }
}

#endif

static void subtract_outer(size_t n_rows, const int32_t *row_factors, const int32_t *column_factors,
                           int32_t *sums)
{
    for (size_t r = 0; r < n_rows; r++) {
        for (size_t c = 0; c < COLUMNS; c += VF32_LANES, sums += VF32_LANES) {
            vu32 product = (vu32)vi32_load(column_factors + c) * (uint32_t)row_factors[r];

            vi32_store(sums, (vi32)((vu32)vi32_load(sums) - product));
        }
    }
}

/* A full panel's bytes for pixel @at: in place, or else in @spare, which holds the padding. */
SPECIALISED const uint8_t *pixel_bytes(const PairedRow *row, bool is_full, int64_t at,
                                       const uint8_t *padding, uint8_t *spare)
{
    if ((uint64_t)at >= row->n_pixels)
        return padding;
    if (is_full)
        return row->pixels + (size_t)at * row->pitch;
    bytes_copy(spare, row->pixels + (size_t)at * row->pitch, MIN(row->n_channels, COLUMNS), 0);
    return spare;
}

SPECIALISED void pair_pixels_of(bool is_full, PairedRow row, int32_t *out_pairs)
{
    uint8_t padding[COLUMNS], spares[2][COLUMNS] = {0};

    memset(padding, row.zero ^ row.flip, sizeof padding);
    for (int64_t at = row.first; row.n_pairs-- > 0; at += row.step, out_pairs += COLUMNS) {
        const uint8_t *p = pixel_bytes(&row, is_full, at, padding, spares[0]);
        const uint8_t *q = pixel_bytes(&row, is_full, at + row.gap, padding, spares[1]);
        vi32 pairs[VECTORS];

        UNROLLED_FOR (i, VECTORS / 2)
            vi32_load_pairs(p + i * CODE_LANES, q + i * CODE_LANES, pairs + 2 * i);
        UNROLLED_FOR (v, VECTORS)
            vi32_store(out_pairs + v * VF32_LANES, (vi32)(((vi16)pairs[v] ^ row.flip) - row.zero));
    }
}

static void pair_pixels(const PairedRow *row, int32_t *out_pairs)
{
    if (row->n_channels == COLUMNS)
        pair_pixels_of(true, *row, out_pairs);
    else
        pair_pixels_of(false, *row, out_pairs);
}

SPECIALISED void weigh_pairs_of(size_t n_pixels, size_t n_terms, const int32_t *const *terms,
                                size_t step, const int32_t *restrict weights,
                                int32_t *restrict out_sums)
{
    for (size_t p = 0; p < n_pixels; p++) {
        vi32 sums[VECTORS] = {0};

        for (size_t t = 0; t < n_terms; t++)
            UNROLLED_FOR (v, VECTORS)
                sums[v] = vi32_add_pairs(sums[v], vi32_load(terms[t] + p * step + v * VF32_LANES),
                                         vi32_load(weights + t * COLUMNS + v * VF32_LANES));
        UNROLLED_FOR (v, VECTORS)
            vi32_store(out_sums + p * COLUMNS + v * VF32_LANES, sums[v]);
    }
}

static void weigh_pairs(size_t n_pixels, size_t n_terms, const int32_t *const *terms, size_t step,
                        const int32_t *weights, int32_t *out_sums)
{
    enum { TERMS_OF_3X3 = 6 };

    if (n_terms == TERMS_OF_3X3) {
        /* Copies that nothing else can reach stay in registers. */
        const int32_t *own_terms[TERMS_OF_3X3];
        vi32 own_weights[TERMS_OF_3X3 * VECTORS];

        UNROLLED_FOR (t, TERMS_OF_3X3)
            own_terms[t] = terms[t];
        UNROLLED_FOR (i, TERMS_OF_3X3 * VECTORS)
            own_weights[i] = vi32_load(weights + i * VF32_LANES);
        weigh_pairs_of(n_pixels, TERMS_OF_3X3, own_terms, step, (int32_t *)own_weights, out_sums);
    } else {
        weigh_pairs_of(n_pixels, n_terms, terms, step, weights, out_sums);
    }
}

/* What CODE_LANES neighbouring columns need to be finished. */
typedef struct {
    vu32 offsets[2];
    vf32 scales[2], biases[2];
    CodeRange codes;
} Columns;

/* Taking a few rows through each stage together hides the latency of the conversions. */
enum { FINISH_ROWS = 3 };

/* Finishes @n <= CODE_LANES columns. Bytes of either sign count as TENON_U8. */
SPECIALISED void finish_rows(TenonDType dtype, const Columns *columns, size_t n_rows, size_t n,
                             const int32_t *sums, uint8_t *y, size_t y_pitch_bytes)
{
    vf32 results[FINISH_ROWS][2];

    UNROLLED_FOR (i, 2 * n_rows) {
        vi32 sum = vi32_load(sums + i / 2 * COLUMNS + i % 2 * VF32_LANES);

        sum = (vi32)((vu32)sum + columns->offsets[i % 2]);
        results[i / 2][i % 2] =
            dtype == TENON_I32 ? (vf32)sum
                               : vf32_of(sum) * columns->scales[i % 2] + columns->biases[i % 2];
    }
    UNROLLED_FOR (r, n_rows) {
        uint8_t *row = y + r * y_pitch_bytes;

        if (dtype == TENON_U8) {
            codes_store(row, n, results[r], columns->codes);
        } else if (n == CODE_LANES) {
            vi32_store(row, (vi32)results[r][0]);
            vi32_store(row + sizeof(vi32), (vi32)results[r][1]);
        } else {
            memcpy(row, results[r], MIN(n * sizeof(float), sizeof results[r]));
        }
    }
}

SPECIALISED void finish_columns(TenonDType dtype, const Finish *finish, size_t n_rows, size_t first,
                                size_t n, const int32_t *sums, uint8_t *y, size_t y_pitch)
{
    size_t size = dtype == TENON_U8 ? 1 : 4, pitch = y_pitch * size, r = 0;
    Columns columns = {.codes = finish->codes};

    UNROLLED_FOR (v, 2) {
        columns.offsets[v] = (vu32)vi32_load(finish->offsets + first + v * VF32_LANES);
        columns.scales[v] = vf32_load(finish->scales + first + v * VF32_LANES);
        columns.biases[v] = vf32_load(finish->biases + first + v * VF32_LANES);
    }
    sums += first;
    y += first * size;
    for (; n == CODE_LANES && r + FINISH_ROWS <= n_rows; r += FINISH_ROWS)
        finish_rows(dtype, &columns, FINISH_ROWS, n, sums + r * COLUMNS, y + r * pitch, pitch);
    for (; r < n_rows; r++)
        finish_rows(dtype, &columns, 1, n, sums + r * COLUMNS, y + r * pitch, pitch);
}

SPECIALISED void finish_as(TenonDType dtype, const Finish *finish, size_t n_rows, size_t n_columns,
                           const int32_t *sums, void *y, size_t y_pitch)
{
    size_t c = 0;

    for (; c + CODE_LANES <= n_columns; c += CODE_LANES)
        finish_columns(dtype, finish, n_rows, c, CODE_LANES, sums, y, y_pitch);
    if (c < n_columns)
        finish_columns(dtype, finish, n_rows, c, n_columns % CODE_LANES, sums, y, y_pitch);
}

static void finish(const Finish *how, size_t n_rows, size_t n_columns, const int32_t *sums, void *y,
                   size_t y_pitch)
{
    if (how->dtype == TENON_I32)
        finish_as(TENON_I32, how, n_rows, n_columns, sums, y, y_pitch);
    else if (how->dtype == TENON_F32)
        finish_as(TENON_F32, how, n_rows, n_columns, sums, y, y_pitch);
    else
        finish_as(TENON_U8, how, n_rows, n_columns, sums, y, y_pitch);
}

#define QUOTE(word) #word
#define NAME_OF(isa) QUOTE(isa)

const ProductKernels ISA_NAME(product_kernels) = {
    .name = NAME_OF(ISA),
    .panel_columns = COLUMNS,
    .takes_signed_rows = VDOT_X_IS_SIGNED,
    .has_narrow_runs = VDOT_IS_NARROW,
    .copy_rows = copy_rows,
    .sum_bytes = sum_bytes,
    .multiply = multiply,
#if VDOT_IS_NARROW
    .split_rows = split_rows,
    .add_top_bits = add_top_bits,
#endif
    .subtract_outer = subtract_outer,
    .pair_pixels = pair_pixels,
    .weigh_pairs = weigh_pairs,
    .finish = finish,
};
