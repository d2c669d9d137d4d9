/* The vector kernels that hold one box against many. */
#include "common/boxes_kernels.h"

#include "common/simd/lanes.h"
#include "common/util.h"

/* The boxes between two looks at whether the answer is known already. */
enum { BLOCK = 64 };

SPECIALISED vf32 shared_length(vf32 lows, vf32 highs, float low, float high, float margin)
{
    vf32 length = vf32_min(highs, vf32_splat(high)) - vf32_max(lows, vf32_splat(low));

    return vf32_max(length + margin, (vf32){0});
}

/* The overlaps of @box with the @n_lanes boxes from @first; 0 in the other lanes, and for NaN. */
SPECIALISED vf32 overlaps(const BoxColumns *columns, size_t first, size_t n_lanes, Box box)
{
    static const int32_t lanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vf32 x_min = lanes_load_f32(columns->x_min + first, n_lanes);
    vf32 x_max = lanes_load_f32(columns->x_max + first, n_lanes);
    vf32 y_min = lanes_load_f32(columns->y_min + first, n_lanes);
    vf32 y_max = lanes_load_f32(columns->y_max + first, n_lanes);
    vf32 both = shared_length(x_min, x_max, box.x_min, box.x_max, columns->margin) *
                shared_length(y_min, y_max, box.y_min, box.y_max, columns->margin);
    vf32 areas = lanes_load_f32(columns->area + first, n_lanes);
    vf32 ratio = both / (box_area_with(box, columns->margin) + areas - both);
    /* With a margin, even a box whose ends have crossed by a little can share some area. */
    vi32 touches =
        (x_min <= box.x_max) & (box.x_min <= x_max) & (y_min <= box.y_max) & (box.y_min <= y_max);

    if (n_lanes < VF32_LANES)
        touches &= lanes_load_i32(lanes, VF32_LANES) < (int32_t)n_lanes;
    return vf32_select(touches, vf32_max(ratio, (vf32){0}), (vf32){0});
}

static float max_overlap(const BoxColumns *columns, Box box, float enough)
{
    float worst = 0;

    for (size_t first = 0; first < columns->n_boxes && !(worst > enough); first += BLOCK) {
        size_t n = MIN(columns->n_boxes - first, BLOCK);
        vf32 most = vf32_splat(worst);

        EACH_VECTOR(i, n_lanes, n,
                    most = vf32_max(overlaps(columns, first + i, n_lanes, box), most));
        worst = vf32_max_lane(most);
    }
    return worst;
}

static float sum_squares(const BoxColumns *columns, size_t first, Box box)
{
    vf32 sum = {0};

    EACH_VECTOR(i, n_lanes, columns->n_boxes - first, {
        vf32 overlap = overlaps(columns, first + i, n_lanes, box);

        sum += overlap * overlap;
    });
    return vf32_sum(sum);
}

/* For the Gaussian form, the least is taken of the factors' logarithms. */
static float decay(const BoxColumns *columns, const float *max_overlaps, const BoxDecay *rule,
                   Box box, float *out_max_overlap)
{
    vf32 least = vf32_splat(rule->is_gaussian ? 0 : 1), most = {0};

    EACH_VECTOR(i, n_lanes, columns->n_boxes, {
        vf32 overlap = overlaps(columns, i, n_lanes, box);
        vf32 theirs = lanes_load_f32(max_overlaps + i, n_lanes);

        most = vf32_max(overlap, most);
        least = vf32_min(rule->is_gaussian ? (theirs * theirs - overlap * overlap) * rule->sigma
                                           : (1 - overlap) / (1 - theirs + 1e-10F),
                         least);
    });
    *out_max_overlap = vf32_max_lane(most);
    return rule->is_gaussian ? expf(-vf32_max_lane(-least)) : -vf32_max_lane(-least);
}

const BoxKernels ISA_NAME(box_kernels) = {max_overlap, sum_squares, decay};
