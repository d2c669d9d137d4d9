/* The inner loops of integer convolutions and matrix products. */
#include "std_ops/integer/finish_vint.h"

enum { STEP_BYTES = 4 * COLUMNS };

SPECIALISED void copy_each_row(RowCopy c, uint8_t flip)
{
    for (; c.n_lines-- > 0; c.from += c.from_line_pitch, c.to += c.to_line_pitch)
        for (size_t r = 0; r < c.n_rows; r++)
            bytes_copy(c.to + r * c.to_pitch, c.from + r * c.from_pitch, c.n_bytes, flip);
}

static void copy_rows(const RowCopy *copy, uint8_t flip)
{
    RowCopy c = rows_joined(*copy, 1);

    /* In each branch the compiler knows how bytes_copy() will go, and leaves out its tests. */
    if (c.n_bytes >= 8 && c.n_bytes < 16)
        // NOLINTNEXTLINE(bugprone-branch-clone)
        copy_each_row(c, flip);
    else if (c.n_bytes >= 16 && c.n_bytes < 32)
        copy_each_row(c, flip);
    else
        copy_each_row(c, flip);
}

static inline vi32 quads_weigh(const uint8_t *bytes, vu8 weights)
{
    return vdot_widen(vdot_add((vdot){0}, vi32_load(bytes), (vi32)weights));
}

static void sum_rows(const Rows *rows, size_t n_segments, size_t n_bytes, int32_t *out_sums)
{
    size_t n_whole = (n_bytes - 1) / sizeof(vu8) * sizeof(vu8);
    vu8 ones = (vu8){0} + 1, last_ones;

    for (size_t i = 0; i < sizeof(vu8); i++)
        last_ones[i] = n_whole + i < n_bytes;
    for (size_t r = 0; r < rows->n_rows; r++) {
        vi32 totals = {0};
        int32_t sum = 0;

        for (size_t s = 0; s < n_segments; s++) {
            const uint8_t *bytes =
                rows->bytes + rows->starts[r] + rows->places[s * divide_up(n_bytes, 4)];

            for (size_t i = 0; i < n_whole; i += sizeof(vu8))
                totals += quads_weigh(bytes + i, ones);
            totals += quads_weigh(bytes + n_whole, last_ones);
        }
        for (size_t lane = 0; lane < VF32_LANES; lane++)
            sum += totals[lane];
        out_sums[r] = sum;
    }
}

static inline vi32 add_wrapping(vi32 a, vi32 b)
{
    return (vi32)((vu32)a + (vu32)b);
}

/* How far a tile has come in its panel. */
typedef struct {
    const uint16_t *runs;
    const uint32_t *places;
    const int8_t *steps, *end;
    uintptr_t ahead; /* to prefetch; it may lie beyond the pack */
    size_t ahead_step;
} Cursor;

SPECIALISED void step_add(Tile tile, const uint8_t *const *rows, Cursor *at, vdot dots[][VECTORS])
{
    size_t place = !VDOT_IS_NARROW      ? *at->places++
                   : tile.is_contiguous ? 4 * (size_t)*at->runs++
                                        : at->places[*at->runs++];
    /* To prefetch. A lone row has no other tile to do its share, and half a panel is the last. */
    size_t n_lines = tile.n_vectors < VECTORS ? 0
                     : tile.n_rows == 1       ? divide_up(STEP_BYTES, 64)
                                              : 1;
    vi32 w[VECTORS];

    UNROLLED_FOR (v, tile.n_vectors)
        w[v] = vi32_load(at->steps + v * sizeof(vi32));
    UNROLLED_FOR (r, tile.n_rows) {
        vi32 x = vi32_splat_quad(rows[r] + place);

        UNROLLED_FOR (v, tile.n_vectors)
            dots[r][v] = vdot_add(dots[r][v], x, w[v]);
    }
    UNROLLED_FOR (line, n_lines)
        __builtin_prefetch((const char *)at->ahead + 64 * line, 0, 2); // NOLINT(*-int-to-ptr)
    if (n_lines > 0) {
        at->ahead += at->ahead_step;
        OPAQUE(at->ahead);
    }
    at->steps += STEP_BYTES;
#if VDOT_IS_NARROW
    OPAQUE(at->runs);
#else
    OPAQUE(at->places);
#endif
    OPAQUE(at->steps);
}

#if VDOT_IS_NARROW

SPECIALISED void tile_add(Tile tile, const uint8_t *const *rows, Cursor at, vi32 sums[][VECTORS])
{
    while (*at.runs) {
        const uint16_t *end = at.runs + 1 + *at.runs;
        vdot dots[MAX_TILE_ROWS][VECTORS];
        vi32(*kept)[VECTORS] = sums;

        EACH_IN_TILE(r, v, tile)
        dots[r][v] = (vdot){0};
        at.runs++;
        /* Runs are short, so it pays that their first step need not add. */
        step_add(tile, rows, &at, dots);
        while (at.runs < end)
            step_add(tile, rows, &at, dots);
        OPAQUE(kept);
        EACH_IN_TILE(r, v, tile)
        kept[r][v] = add_wrapping(kept[r][v], vdot_widen(dots[r][v]));
    }
}

#else

SPECIALISED void tile_add(Tile tile, const uint8_t *const *rows, Cursor at, vi32 sums[][VECTORS])
{
    do
        step_add(tile, rows, &at, sums);
    while (at.steps < at.end);
}

#endif

/* One panel meeting some rows. */
typedef struct {
    Cursor at;
    Rows rows;
    Addends addends;
    const Finisher *finisher;
} Pass;

/* Does the rows from @first on, and returns the next. */
SPECIALISED size_t tile_multiply(Tile tile, const Pass *pass, size_t first)
{
    const Finisher *finisher = finisher_hidden(pass->finisher);
    const uint8_t *rows[MAX_TILE_ROWS];
    vi32 sums[MAX_TILE_ROWS][VECTORS];
    size_t targets[MAX_TILE_ROWS];

    UNROLLED_FOR (r, tile.n_rows) {
        rows[r] = pass->rows.bytes + pass->rows.starts[first + r];
        targets[r] = first + r;
        OPAQUE(rows[r]);
    }
    EACH_IN_TILE(r, v, tile)
    sums[r][v] = finisher->offsets[v];
    if (pass->addends.column_factors) {
        EACH_IN_TILE(r, v, tile)
        {
            vu32 factors = (vu32)vi32_load(pass->addends.column_factors + v * VF32_LANES);

            sums[r][v] =
                (vi32)((vu32)sums[r][v] - factors * (uint32_t)pass->addends.row_factors[first + r]);
        }
    }
    if (VDOT_IS_NARROW && pass->addends.sums) {
        const int32_t *addends = pass->addends.sums + first * COLUMNS;

        EACH_IN_TILE(r, v, tile)
        sums[r][v] = add_wrapping(sums[r][v], vi32_load(addends + r * COLUMNS + v * VF32_LANES));
    }
    tile_add(tile, rows, pass->at, sums);
    tile_finish(tile, pass->finisher, sums, targets);
    return first + tile.n_rows;
}

SPECIALISED void multiply_as(TenonDType dtype, size_t n_vectors, bool is_contiguous,
                             const Panel *panel, const Rows *rows, const Addends *addends,
                             const Finish *finish)
{
    /* Half a panel takes more rows, or each sum would wait for its last step. */
    Tile tile = {dtype, n_vectors == 1 ? MAX_TILE_ROWS : TILE_ROWS, n_vectors, is_contiguous};
    const int8_t *end = panel->steps + panel->n_bytes;
    size_t n_rows = rows->n_rows, n_steps = panel->n_bytes / STEP_BYTES, first = 0;
    /* The tiles share out the prefetching of the next panel. */
    Cursor at = {panel->runs,    rows->places,
                 panel->steps,   end,
                 (uintptr_t)end, divide_up(STEP_BYTES, divide_up(n_rows, tile.n_rows))};
    Finisher finisher;
    Pass pass = {at, *rows, *addends, &finisher};

    finisher_init(&finisher, tile, finish);
    for (; first + tile.n_rows <= n_rows; pass.at.ahead += n_steps * at.ahead_step)
        first = tile_multiply(tile, &pass, first);
    if (first + tile.n_rows / 2 <= n_rows)
        first = tile_multiply(tile_of_rows(tile, tile.n_rows / 2), &pass, first);
    if (first + 2 <= n_rows)
        first = tile_multiply(tile_of_rows(tile, 2), &pass, first);
    if (first < n_rows)
        tile_multiply(tile_of_rows(tile, 1), &pass, first);
}

static void multiply(const Panel *panel, const Rows *rows, const Addends *addends,
                     const Finish *finish)
{
    bool yields_bytes = tenon_dtype_size(finish->dtype) == 1;
    /* Narrow runs would have to look up each quad, and then its place. */
    bool skips_places = VDOT_IS_NARROW && rows->is_contiguous;

    if (yields_bytes && finish->n_columns <= COLUMNS / 2)
        multiply_as(TENON_U8, VECTORS / 2, false, panel, rows, addends, finish);
    else if (yields_bytes && skips_places)
        multiply_as(TENON_U8, VECTORS, true, panel, rows, addends, finish);
    else if (finish->dtype == TENON_F32 && skips_places)
        multiply_as(TENON_F32, VECTORS, true, panel, rows, addends, finish);
    else
        WITH_DTYPE_OF(finish, multiply_as, VECTORS, false, panel, rows, addends, finish);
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

extern const DepthwiseKernels ISA_NAME(depthwise_kernels);

#define QUOTE(word) #word
#define NAME_OF(isa) QUOTE(isa)

const ProductKernels ISA_NAME(product_kernels) = {
    .name = NAME_OF(ISA),
    .panel_columns = COLUMNS,
    .tile_rows = TILE_ROWS,
    .takes_signed_rows = VDOT_X_IS_SIGNED,
    .has_narrow_runs = VDOT_IS_NARROW,
    .copy_rows = copy_rows,
    .sum_rows = sum_rows,
    .multiply = multiply,
#if VDOT_IS_NARROW
    .split_rows = split_rows,
    .add_top_bits = add_top_bits,
#endif
    .depthwise = &ISA_NAME(depthwise_kernels),
};
