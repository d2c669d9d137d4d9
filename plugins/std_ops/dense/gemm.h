/* Float32 matrix products, C[m,n] = epilogue(A[m,k] B[k,n]), for any operator that needs one.
 *
 * B is packed first; A and C are used where they lie. Nothing here allocates or keeps state, so any
 * thread may call it. The order of each sum depends on the instruction set, n, k and the taps
 * alone: an element of C has the same bits however the rows and columns are shared out. */
#pragma once

#include <tenon/plugin.h>

/* Whether the CPU multiplies bfloat16. In a paired product, each "float" of A and of the packed B
 * is two bfloat16 that are neighbours along k; so k, and the strides and offsets of A, count pairs.
 * The sums are float32, and subnormals count as zero. */
bool gemm_can_pair(TenonIsa isa);

/* B before packing: element (i, j) is data[i * k_stride + j * n_stride]. So a row-major [k,n]
 * matrix has the strides n and 1, and a row-major [n,k] one, to be transposed, 1 and k. */
typedef struct {
    const float *data;
    size_t k, n;
    size_t k_stride, n_stride;
    const float *scales; /* NULL, or a factor for each column */
    /* To be packed in pairs, of which there are k / 2. The floats must be exact as bfloat16, and
     * their scales are left to the epilogue. */
    bool is_paired;
} GemmMatrix;

/* The floats that a packed [k,n] matrix takes. They are a multiple of 64 bytes, and should start at
 * one. SIZE_MAX if that overflows. */
size_t gemm_packed_length(TenonIsa isa, size_t k, size_t n);

/* Writes @b to @packed, which need not be initialised. */
void gemm_pack(TenonIsa isa, const GemmMatrix *b, float *packed);

/* Writes @b as the rows from @first_row on of a packed matrix that has @n_rows in all. */
void gemm_pack_rows(TenonIsa isa, const GemmMatrix *b, size_t first_row, size_t n_rows,
                    float *packed);

/* What happens to each sum before it leaves the cache, in this order. All zeros is nothing. */
typedef struct {
    const float *scales;  /* one for each column, in a paired product alone */
    const float *bias;    /* one for each column */
    const float *addend;  /* a matrix like C; it may be C itself, to accumulate */
    size_t addend_stride; /* from row to row; 0 repeats one row */
    bool is_clamped;      /* to low..high; NaN stays NaN */
    float low, high;
    TenonSpan span;
    const void *span_state;
} Epilogue;

/* @epilogue for the part of its matrix that starts at @row and @column. */
static inline Epilogue epilogue_at(Epilogue epilogue, size_t row, size_t column)
{
    if (epilogue.scales)
        epilogue.scales += column;
    if (epilogue.bias)
        epilogue.bias += column;
    if (epilogue.addend)
        epilogue.addend += row * epilogue.addend_stride + column;
    return epilogue;
}

/* Applies the span, if there is one, to a matrix whose rows are @stride apart. */
void epilogue_apply_span(const Epilogue *epilogue, size_t n_rows, size_t n_columns, float *y,
                         size_t stride);

/* Strides and offsets count floats. C overlaps neither A nor B. Any size may be 0. */
typedef struct {
    TenonIsa isa;
    size_t m, n, k;
    const float *a;
    size_t a_stride;
    const float *b; /* packed for this @isa, @k and @n */
    float *c;
    size_t c_stride;
    Epilogue epilogue;

    /* Optional, for a convolution, whose A is never built. With @row_offsets, row i starts at
     * a[row_offsets[i]]. With @tap_offsets, a row is @n_taps equal runs, which start that far from
     * the row's start. */
    const size_t *row_offsets;
    const size_t *tap_offsets;
    size_t n_taps;
    /* Optional too, for at most 64 taps and a B that is not narrow: bit t of row_taps[i] says that
     * row i has tap t. The others count as zeros, are not read, and may have offsets that wrap. */
    const uint64_t *row_taps;

    bool is_cached; /* B was used just now, so fetching ahead would only be in the way */
    bool is_paired; /* see gemm_can_pair() */
} Gemm;

/* A B with at least so many columns is not narrow. */
#define GEMM_WIDE_COLUMNS 4

/* Computes C on this thread. One row is as good a case as many. */
void gemm_run(const Gemm *gemm);

/* The ends are excluded. */
typedef struct {
    size_t row_begin, row_end;
    size_t column_begin, column_end;
} GemmBlock;

/* Columns may be cut at any multiple of this. */
#define GEMM_COLUMN_STEP 64

/* Computes one block of C on this thread. */
void gemm_run_block(const Gemm *gemm, GemmBlock block);

/* Computes C on all of @call's threads. Fails as tenon_parallel_for() does. */
TENON_MUST_USE TenonStatus gemm_run_parallel(const TenonCall *call, const Gemm *gemm);

/* Moves the pointers of @gemm, a copy of the first product of a batch, to product @index,
 * which is not 0. */
typedef void (*GemmSelect)(const void *context, size_t index, Gemm *gemm);

/* Likewise for @n_products of one size. */
TENON_MUST_USE TenonStatus gemm_run_batch(const TenonCall *call, const Gemm *first,
                                          size_t n_products, GemmSelect select,
                                          const void *context);
