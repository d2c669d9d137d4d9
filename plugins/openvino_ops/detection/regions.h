/* What the layers that pool regions of interest share. */
#pragma once

#include <math.h>

#include "openvino_ops/detection/detection.h"
#include "openvino_ops/detection/regions_kernels.h"

/* Most of these layers take a region as the index of its image, and a box. */
enum { ROI_ROW = 5 };

/* The pixels from @begin to @end, @end excluded, along one axis. */
typedef struct {
    size_t begin, end;
} PixelRange;

/* Whole numbers cut to an axis of @n_pixels. A NaN leaves the range empty. */
static inline PixelRange pixel_range(double begin, double end, size_t n_pixels)
{
    if (!(begin < end && begin < (double)n_pixels && end > 0))
        return (PixelRange){0};
    return (PixelRange){(size_t)MAX(begin, 0), (size_t)MIN(end, (double)n_pixels)};
}

/* Interpolates, with @weight, a map of @height by @width pixels at the place in it that is nearest
 * to @y and @x. Those must be numbers, and the map must not be empty. */
static inline Sample sample_at(float y, float x, size_t height, size_t width, float weight)
{
    double row = MIN(MAX(y, 0), (double)height - 1), column = MIN(MAX(x, 0), (double)width - 1);
    int64_t top = (int64_t)row, left = (int64_t)column;
    float down = (float)(row - (double)top), right = (float)(column - (double)left);
    size_t first = top * width + left, below = down > 0 ? width : 0, beside = right > 0;
    float upper = (1 - down) * weight, lower = down * weight;

    return (Sample){{first, first + beside, first + below, first + below + beside},
                    {upper * (1 - right), upper * right, lower * (1 - right), lower * right}};
}

/* The place of sample @index of @n that span @first to @last, as fractions of an axis of @n_pixels
 * from its first pixel to its last. A single one is in the middle. NaN if it is off the map. */
float regions_spread(float first, float last, size_t index, size_t n, size_t n_pixels);

/* Checks the regions' images, whose indices are the first column of input @indices, against input
 * 0's batch. Yields how many regions come before an index of -1, which ends the list as Proposal
 * has it, and zeroes the rest of the output. Fails with INVALID_DATA. */
TENON_MUST_USE TenonStatus regions_admit(const TenonCall *call, size_t indices,
                                         size_t *out_n_regions);

/* Starts the descriptor of the private operator that does the work of a layer, in float32 and with
 * the channels last in its feature maps and its output. */
#define CHANNELS_LAST_OP(type)                                                                     \
    TENON_OP_INIT, .domain = "tenon", .name = type "ChannelsLast",                                 \
                   .dtypes = TENON_DTYPES(TENON_F32), .traits = TENON_PURE | TENON_PARTIAL_DIMS

/* Starts that of the layer itself. */
#define REGIONS_OP(type) DETECTION_OP(type), .data = "tenon::" type "ChannelsLast"

/* In the `expand` of a REGIONS_OP: replaces output 0 by its private operator between Transposes,
 * which cancel against those of neighbouring convolutions. Inputs @first_map to @end_map are the
 * feature maps. Fails with SHAPE_MISMATCH. */
TENON_MUST_USE TenonStatus regions_lower(TenonCall *call, TenonGraph *patch, size_t first_map,
                                         size_t end_map);
