/* The vector kernels on 8-bit integers. None keeps state, fails or, unless it says so, touches a
 * byte beyond those that it is given. */
#pragma once

#include "common/simd/isa.h"
#include "std_ops/pooling/plan.h"

/* Kernels work on panels: as many neighbouring output channels, or columns, as a tile holds. */
enum { MAX_PANEL_COLUMNS = 32, MAX_VECTOR_BYTES = 64 };

/* XOR with this makes an int8 the uint8 that is larger by as much, and back. */
enum { SIGN_FLIP = 0x80 };

/* The codes that a result may take, and the one that stands for 0. */
typedef struct {
    int32_t zero, low, high;
} CodeRange;

/* The weights of a panel as a list of steps. A step has a quad of int8 for each column, and weighs
 * one quad of each row: four neighbouring bytes. Step i weighs quad i, unless runs are narrow. Then
 * the steps come in runs, each of which is summed in one vdot: @runs has the number of a run's
 * steps, then the quad of each, and after the last run a 0. */
typedef struct {
    const uint16_t *runs;
    const uint16_t *step_of_quad; /* for split rows, whose quads have one step each */
    const int8_t *steps;
    size_t n_bytes; /* of the steps; about as many after them are prefetched */
} Panel;

/* The top bits that split_rows() took out of four bytes of a row. */
typedef struct {
    uint16_t row, quad;
    uint8_t bytes[4];
} TopBits;

/* What becomes of a panel's sums. The arrays have a value for every column of a full panel, and
 * the first @n_columns of each row are written to @y, whose pitch counts elements.
 *
 *     int32:    sum + offset
 *     float32:  that * scale + bias
 *     a byte:   that, rounded, plus the zero point, and clamped */
typedef struct {
    TenonDType dtype;
    const int32_t *offsets;
    const float *scales, *biases;
    CodeRange codes;
    size_t n_columns;
    void *y;
    size_t y_pitch;
} Finish;

/* @n_lines lines of @n_rows rows of @n_bytes, which need not be apart from each other where they
 * are only read. */
typedef struct {
    size_t n_lines, n_rows, n_bytes;
    const uint8_t *from;
    size_t from_pitch, from_line_pitch;
    uint8_t *to;
    size_t to_pitch, to_line_pitch;
} RowCopy;

/* Rows in pieces that may lie anywhere: piece i of row r is at @bytes + @starts[r] + @places[i]. */
typedef struct {
    size_t n_rows;
    const uint8_t *bytes;
    const uint32_t *starts, *places;
    bool is_contiguous; /* the pieces follow each other */
} Rows;

/* What a panel's sums start from besides the offsets; either part may be NULL. */
typedef struct {
    const int32_t *sums; /* only for split rows: a full panel's width for each */
    const int32_t *row_factors, *column_factors; /* the product of the two is subtracted */
} Addends;

typedef struct {
    /* Copies the rows as int16: each byte XORed with @flip, less @zero. */
    void (*widen_rows)(const RowCopy *copy, uint8_t flip, uint8_t zero);
    /* The pieces of the rows are taps, of an int16 for each column. @weights has a panel's width of
     * pairs of int16 for every two taps. Row r is finished into row @targets[r]. */
    void (*weigh_taps)(size_t n_taps, const int32_t *weights, const Rows *rows,
                       const size_t *targets, const Finish *finish);
    /* Where among those pairs a column's belongs. */
    size_t (*pair_lane)(size_t column);
} DepthwiseKernels;

typedef struct {
    const char *name;
    size_t panel_columns, tile_rows;
    bool takes_signed_rows, has_narrow_runs; /* VDOT_X_IS_SIGNED and VDOT_IS_NARROW */

    /* Copies the rows, with each byte XORed with @flip. */
    void (*copy_rows)(const RowCopy *copy, uint8_t flip);
    /* Sums each row, as vdot_add() takes its bytes. They come in @n_segments of @n_bytes, each with
     * whole quads, and a vector's worth may be read beyond any. */
    void (*sum_rows)(const Rows *rows, size_t n_segments, size_t n_bytes, int32_t *out_sums);
    /* The pieces of the rows are quads. */
    void (*multiply)(const Panel *panel, const Rows *rows, const Addends *addends,
                     const Finish *finish);
    /* These two come with narrow runs. The first moves the top bit of every byte out of the rows,
     * whose pitch is a multiple of 32, and returns how many quads had any. The second adds what
     * those bits weigh to the sums of some Addends. */
    size_t (*split_rows)(size_t n_rows, size_t n_quads, uint8_t *rows, size_t pitch,
                         TopBits *out_tops);
    void (*add_top_bits)(const Panel *panel, size_t n_tops, const TopBits *tops, int32_t *sums);
    const DepthwiseKernels *depthwise;
} ProductKernels;

/* Bytes that stand for ((byte ^ @flip) - @zero) * @scale. */
typedef struct {
    uint8_t flip;
    float zero, scale;
} ByteMeaning;

/* The result is rounded, added to the zero point and clamped. */
typedef struct {
    bool is_product;
    ByteMeaning a, b;
    CodeRange codes;
} Combination;

/* Pixels whose channels lie side by side. A pitch is the bytes from one to the next. */
typedef struct {
    size_t n_channels;
    const uint8_t *x;
    size_t x_pitch;
    uint8_t *y;
    size_t y_pitch;
    ByteMeaning meaning;
    CodeRange codes; /* of an average */
} BytePixels;

/* Pools each window in @strip into consecutive pixels of y. */
typedef void (*BytePool)(const PoolStrip *strip, const BytePixels *pixels);

typedef struct {
    /* y = a + b, or a * b. @y may be either. */
    void (*combine)(const Combination *how, size_t n, const uint8_t *a, const uint8_t *b,
                    uint8_t *y);
    BytePool max, average;
    /* Replaces each byte by its entry in a @table of 256. @y may be @x. */
    void (*look_up)(const uint8_t *table, size_t n, const uint8_t *x, uint8_t *y);
} MapKernels;

typedef struct {
    const ProductKernels *product;
    const MapKernels *map;
} IntegerKernels;

/* The best build that @isa allows and this CPU can run. Any thread. */
IntegerKernels integer_kernels(TenonIsa isa);

#define INTEGER_BUILD_DECLARE(isa)                                                                 \
    extern const ProductKernels product_kernels_##isa;                                             \
    extern const MapKernels map_kernels_##isa;
#define INTEGER_BUILD(isa) ((IntegerKernels){&product_kernels_##isa, &map_kernels_##isa})

INTEGER_BUILD_DECLARE(baseline)
INTEGER_BUILD_DECLARE(avx2)
INTEGER_BUILD_DECLARE(vnni)
INTEGER_BUILD_DECLARE(dotprod)
