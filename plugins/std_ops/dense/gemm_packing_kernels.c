/* Brings B into the form that gemm_panels.h describes. */
#include "common/simd/lanes.h"
#include "std_ops/dense/gemm_panels.h"
#include "std_ops/movement/transpose_kernels.h"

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

/* Packs one panel's rows two by two: the upper halves of their floats, the first row's low. */
static void pack_pairs(const GemmMatrix *b, size_t column, size_t width, float *packed)
{
    size_t n = MIN(b->n - column, width);

    memset(packed, 0, b->k / 2 * width * sizeof *packed);
    for (size_t i = 0; i < b->k; i += 2, packed += width) {
        for (size_t j = 0; j < n; j++) {
            const float *from = b->data + i * b->k_stride + (column + j) * b->n_stride;
            uint32_t first, second;

            memcpy(&first, from, sizeof first);
            memcpy(&second, from + b->k_stride, sizeof second);
            memcpy(packed + j, &(uint32_t){first >> 16 | second >> 16 << 16}, sizeof *packed);
        }
    }
}

static void pack_rows(const GemmMatrix *b, size_t first_row, size_t n_rows, float *packed)
{
    if (b->is_paired) {
        for (size_t column = 0; column < b->n; column += PANEL_COLUMNS) {
            size_t width = panel_width(b->n, column);

            pack_pairs(b, column, width, packed + (column * n_rows + first_row * width) / 2);
        }
        return;
    }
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

static void scale_rows(size_t k, size_t n, const float *packed, const float *factors, float *scaled)
{
    if (is_narrow(k, n)) {
        for (size_t at = 0; at < k * n; at++)
            scaled[at] = packed[at] * factors[at % k];
        return;
    }
    for (size_t column = 0, at = 0; column < n; column += PANEL_COLUMNS)
        for (size_t i = 0; i < k; i++)
            for (size_t end = at + panel_width(n, column); at < end; at += VF32_LANES)
                vf32_store(scaled + at, vf32_load(packed + at) * factors[i]);
}

const GemmPackingKernels ISA_NAME(gemm_packing_kernels) = {pack_rows, scale_rows};
