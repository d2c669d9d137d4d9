/* The kernels for block-quantised and for sparse weights, against plain loops. The elements are
 * small integers, and so are the scales, so every order of summing gives the same float. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "best_isa.h"
#include "common/util.h"
#include "dense_twins.h"
#include "std_ops/compressed/sparse_kernels.h"
#include "std_ops/compressed/strips.h"

typedef struct {
    size_t k, n, block_size;
    unsigned n_bits;
    bool is_extreme; /* all codes and activations are their largest */
} Case;

/* @n random elements of @dtype from @least to @most, with no room to spare. */
static BlockPart random_part(TenonDType dtype, size_t n, size_t pitch, int least, int most)
{
    unsigned n_bits = (unsigned)tenon_dtype_info(dtype).n_bits;
    uint8_t *data = g_malloc0(divide_up(n * n_bits, 8));

    for (size_t i = 0; i < n; i++)
        element_write(dtype, data, i, g_random_int_range(least, most + 1));
    return (BlockPart){data, dtype, .pitch = pitch, .n_bits = n_bits <= 8 ? n_bits : 0};
}

/* Weights [n,k], with scales and zero points of a random kind. */
static Blocks random_blocks(Case c)
{
    TenonDType dtype = c.n_bits == 2 ? TENON_U2 : c.n_bits == 4 ? TENON_U4 : TENON_U8;
    size_t n_blocks = divide_up(c.k, c.block_size);
    int most = (int)BIT(c.n_bits) - 1;
    Blocks blocks = {BLOCKS_ELEMENTS, .rank = 2,    .axis = 1, .n_outer = c.n, .n_along = c.k,
                     .n_inner = 1,    c.block_size, n_blocks,  .zero = 2};

    blocks.parts[BLOCKS_CODES] = random_part(dtype, c.n * c.k, c.k, c.is_extreme ? most : 0, most);
    blocks.parts[BLOCKS_SCALES] =
        random_part(coin() ? TENON_F16 : TENON_F32, c.n * n_blocks, n_blocks, -1, 1);
    if (coin())
        blocks.parts[BLOCKS_ZEROS] =
            random_part(coin() ? dtype : TENON_F32, c.n * n_blocks, n_blocks, 0, most);
    return blocks;
}

static double naive_weight(const Blocks *blocks, size_t row, size_t column)
{
    size_t block = column * blocks->n_blocks + row / blocks->block_size;
    const BlockPart *codes = &blocks->parts[BLOCKS_CODES], *zeros = &blocks->parts[BLOCKS_ZEROS];
    const BlockPart *scales = &blocks->parts[BLOCKS_SCALES];

    return (element_read(codes->dtype, codes->data, column * blocks->n_along + row) -
            (zeros->data ? element_read(zeros->dtype, zeros->data, block) : blocks->zero)) *
           element_read(scales->dtype, scales->data, block);
}

static void check_row(const RowKernels *kernels, bool is_int8, const Strips *strips,
                      const Blocks *blocks, const uint8_t *strip, bool is_extreme)
{
    g_autofree float *x = random_floats(strips->k), *bias = random_floats(strips->n);
    g_autofree float *addend = random_floats(strips->n), *y = random_floats(strips->n);
    g_autofree uint8_t *staged = g_malloc(staged_n_bytes(strips, is_int8));
    Epilogue epilogue = random_epilogue(bias, addend);

    /* With 127 in each block, rounding to int8 changes nothing. */
    for (size_t i = 0; i < strips->k; i += is_extreme ? 1 : strips->block_size)
        x[i] = 127;
    assert_true(kernels->stage(strips, x, staged));
    kernels->multiply(strips, strip, staged, &(StripTarget){&epilogue, y});
    for (size_t j = 0; j < strips->n; j++) {
        double sum = 0;

        for (size_t i = 0; i < strips->k; i++)
            sum += x[i] * naive_weight(blocks, i, j);
        assert_true(y[j] == naive_finish(&epilogue, sum, j, j));
    }
}

static void check_expansion(TenonIsa isa, const Strips *strips, const Blocks *blocks,
                            const uint8_t *strip)
{
    size_t first = strips->k > STRIP_BLOCK_STEP && coin() ? STRIP_BLOCK_STEP : 0;
    size_t depth = strips->k - first, length = depth * strips->width;
    g_autofree float *rows = g_new(float, length), *panels = g_new(float, length);
    g_autofree float *packed = g_new(float, length);

    strip_kernels(isa)->expand(strips, strip, first, depth, false, rows);
    for (size_t i = 0; i < depth; i++)
        for (size_t j = 0; j < strips->n; j++)
            assert_true(rows[i * strips->width + j] == naive_weight(blocks, first + i, j));
    strip_kernels(isa)->expand(strips, strip, first, depth, true, panels);
    gemm_pack(isa, &(GemmMatrix){rows, depth, strips->width, strips->width, 1}, packed);
    assert_memory_equal(panels, packed, length * sizeof *packed);
}

static void check_strip(TenonIsa isa, Case c)
{
    Blocks blocks = random_blocks(c);
    Strips strips;

    assert_true(strips_plan(isa, &blocks, &strips));

    g_autofree uint8_t *strip = g_malloc(STRIP_VECTORS * strips.n_plane_bytes);

    strip_pack(&strips, &blocks, 0, strip);
    check_row(&strip_kernels(isa)->floats, false, &strips, &blocks, strip, c.is_extreme);
    check_row(&strip_kernels(isa)->bytes, true, &strips, &blocks, strip, c.is_extreme);
    check_expansion(isa, &strips, &blocks, strip);
    for (size_t i = 0; i < BLOCKS_N_PARTS; i++)
        g_free((void *)blocks.parts[i].data);
}

static void strips_match_plain_loops_at_every_tail(void **state)
{
    (void)state;
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++)
        for (unsigned n_bits = 2; n_bits <= 8; n_bits *= 2)
            for (size_t k = 1; k < 200; k++)
                check_strip(isa, (Case){k, k % (STRIP_VECTORS * strip_kernels(isa)->n_lanes) + 1,
                                        16 * (size_t)g_random_int_range(1, 7), n_bits});
}

static void the_largest_codes_and_activations_do_not_saturate(void **state)
{
    (void)state;
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++)
        for (unsigned n_bits = 2; n_bits <= 8; n_bits *= 2)
            check_strip(isa, (Case){256, 16, 256, n_bits, true});
}

static void check_sparse(TenonIsa isa, size_t m, size_t n, size_t k)
{
    size_t a_stride = k + coin(), c_stride = n + coin(), c_length = (m - 1) * c_stride + n;
    size_t height = SPARSE_TILE_VECTORS * sparse_kernels(isa)->n_lanes, n_nonzeros = 0;
    g_autofree float *a = random_floats((m - 1) * a_stride + k), *b = random_floats(k * n);
    g_autofree float *scales = random_floats(n), *bias = random_floats(n);
    g_autofree float *y = random_floats(c_length), *before = g_memdup2(y, c_length * sizeof *y);
    g_autofree float *scratch = random_floats((k + 1) * height);
    bool is_transposed = coin();
    GemmMatrix dense = {b, k, n, is_transposed ? 1 : n, is_transposed ? k : 1, scales};
    Epilogue epilogue = random_epilogue(bias, y);

    for (size_t i = 0; i < k * n; i++) {
        b[i] = g_random_int_range(0, 4) == 0 ? b[i] : 0;
        n_nonzeros += b[i] != 0;
    }

    g_autofree uint32_t *starts = g_new(uint32_t, n + 1);
    g_autofree SparseGroup *groups = g_new(SparseGroup, sparse_most_groups(n, n_nonzeros));

    sparse_pack(&dense, starts, groups);
    epilogue.addend_stride = c_stride;
    sparse_kernels(isa)->multiply(&(SparseTile){&(SparseMatrix){k, n, starts, groups},
                                                a,
                                                y,
                                                a_stride,
                                                c_stride,
                                                &epilogue,
                                                {0, m, 0, n},
                                                scratch});
    epilogue.addend = epilogue.addend ? before : NULL;
    for (size_t at = 0; at < c_length; at++) {
        size_t row = at / c_stride, j = at % c_stride;
        double sum = 0;

        for (size_t i = 0; j < n && i < k; i++)
            sum += a[row * a_stride + i] * b[i * dense.k_stride + j * dense.n_stride] * scales[j];
        assert_true(y[at] == (j < n ? naive_finish(&epilogue, sum, at, j) : before[at]));
    }
}

static void sparse_tiles_match_plain_loops_at_every_height(void **state)
{
    (void)state;
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++)
        for (size_t m = 1; m <= SPARSE_TILE_VECTORS * sparse_kernels(isa)->n_lanes; m++)
            for (size_t k = 1; k < 100; k = 3 * k + m % 3)
                check_sparse(isa, m, (size_t)g_random_int_range(1, 140), k);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strips_match_plain_loops_at_every_tail),
        cmocka_unit_test(the_largest_codes_and_activations_do_not_saturate),
        cmocka_unit_test(sparse_tiles_match_plain_loops_at_every_height),
    };

    g_random_set_seed(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
