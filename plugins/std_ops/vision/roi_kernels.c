/* The vector kernel that averages one bin of RoiAlign, in float32 with channels last. */
#include "std_ops/vision/roi_kernels.h"

#include "common/simd/lanes.h"
#include "common/util.h"

enum { MAX_VECTORS = 4, BLOCK = MAX_VECTORS * VF32_LANES };

SPECIALISED void weigh_vectors(AxisTaps rows, AxisTaps columns, size_t n_vectors, size_t n_lanes,
                               const float *image, float *y)
{
    vf32 sums[MAX_VECTORS] = {0};

    for (const Tap *row = rows.taps; row < rows.taps + rows.n_taps; row++) {
        for (const Tap *column = columns.taps; column < columns.taps + columns.n_taps; column++) {
            const float *pixel = image + row->index * rows.stride + column->index * columns.stride;
            float weight = (float)(row->weight * column->weight);

            for (size_t v = 0; v < n_vectors; v++)
                sums[v] += weight * lanes_load_f32(pixel + v * VF32_LANES, n_lanes);
        }
    }
    for (size_t v = 0; v < n_vectors; v++)
        lanes_store_f32(y + v * VF32_LANES, sums[v], n_lanes);
}

static void weigh(AxisTaps rows, AxisTaps columns, size_t n_channels, const float *image, float *y)
{
    size_t c = 0;

    for (; c + BLOCK <= n_channels; c += BLOCK)
        weigh_vectors(rows, columns, MAX_VECTORS, VF32_LANES, image + c, y + c);
    EACH_VECTOR(i, n_lanes, n_channels - c,
                weigh_vectors(rows, columns, 1, n_lanes, image + c + i, y + c + i));
}

const RoiKernels ISA_NAME(roi_kernels) = {.weigh = weigh};
