/* Pooling channels-last images over regions that differ in size from one output pixel to the next.
 */
#include "openvino_ops/tensor/region_walk.h"

#include <math.h>

#include "common/reals.h"
#include "common/util.h"

/* The channels that are pooled at once: a cache line, which the compiler makes vectors of. */
enum { N_LANES = 16 };

TenonStatus regions_prepare(TenonCall *call, Regions **out_regions)
{
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];
    Regions *regions = tenon_alloc(call, 1, sizeof *regions);

    if (!regions)
        return TENON_OUT_OF_MEMORY;
    regions->n_axes = x->rank - 2;
    for (int i = 0; i < regions->n_axes; i++) {
        RegionAxis *axis = &regions->axis[i];

        *axis = (RegionAxis){(size_t)x->dims[i + 1], (size_t)y->dims[i + 1]};
        axis->spans = tenon_alloc(call, axis->n_out, sizeof *axis->spans);
        if (!axis->spans)
            return TENON_OUT_OF_MEMORY;
    }
    call->plan = *out_regions = regions;
    return TENON_OK;
}

/* The region of one output pixel, as rows along the last spatial axis. */
typedef struct {
    const Regions *regions;
    RegionSpan spans[WINDOW_MAX_AXES];
    size_t n_rows, image_start; /* the latter in pixels */
} Region;

static Region region_of(const Regions *regions, size_t pixel)
{
    Region region = {regions, .n_rows = 1, .image_start = 1};

    for (int i = regions->n_axes - 1; i >= 0; i--) {
        const RegionAxis *axis = &regions->axis[i];

        region.spans[i] = axis->spans[pixel % axis->n_out];
        region.n_rows *= i < regions->n_axes - 1 ? region.spans[i].n : 1;
        region.image_start *= axis->n_in;
        pixel /= axis->n_out;
    }
    region.image_start *= pixel;
    return region;
}

static double weight_at(const RegionAxis *axis, RegionSpan span, size_t position)
{
    return span.weight * (axis->weights ? axis->weights[position] : 1);
}

/* The pixel of the image at which the line that holds @row starts. */
static size_t row_locate(const Region *region, size_t row, double *out_weight)
{
    const Regions *regions = region->regions;
    size_t start = 0, pitch = regions->axis[regions->n_axes - 1].n_in;

    *out_weight = 1;
    for (int i = regions->n_axes - 2; i >= 0; i--) {
        RegionSpan span = region->spans[i];
        size_t outer = i > 0 ? row / MAX(span.n, 1) : 0,
               position = span.first + row - outer * span.n;

        *out_weight *= weight_at(&regions->axis[i], span, position);
        start += position * pitch;
        pitch *= regions->axis[i].n_in;
        row = outer;
    }
    return start;
}

/* Pools @n channels from @channel on into the elements of the outputs from @to on. */
SPECIALISED void lanes_pool(bool finds_maximum, bool is_double, size_t n, const TenonCall *call,
                            const Region *region, size_t channel, size_t to)
{
    const TenonTensor *x = call->inputs[0], *indices = tenon_output(call, 1);
    int last = region->regions->n_axes - 1;
    size_t n_channels = (size_t)x->dims[x->rank - 1];
    RegionSpan span = region->spans[last];
    double pooled[N_LANES] = {0}, places[N_LANES] = {0}; /* alike, so one mask serves both */

    for (size_t row = 0; row < region->n_rows; row++) {
        double row_weight;
        size_t start = row_locate(region, row, &row_weight);

        for (size_t at = span.first; at < span.first + span.n; at++) {
            size_t from = (region->image_start + start + at) * n_channels + channel;
            double weight = row_weight * weight_at(&region->regions->axis[last], span, at);
            double place = (double)(int64_t)(start + at);
            /* NaN wins, as in MaxPool; and so does the first pixel, by this. */
            double forced = row == 0 && at == span.first ? NAN : 0;

            for (size_t lane = 0; lane < n; lane++) {
                double value = real_read(is_double, x->data, from + lane);
                bool wins = (value > pooled[lane]) | isunordered(value, forced);

                places[lane] = finds_maximum && wins ? place : places[lane];
                pooled[lane] = !finds_maximum ? pooled[lane] + weight * value
                               : wins         ? value
                                              : pooled[lane];
            }
        }
    }
    for (size_t lane = 0; lane < n; lane++) {
        real_write(is_double, call->outputs[0]->data, to + lane, pooled[lane]);
        if (indices)
            ((int64_t *)indices->data)[to + lane] = (int64_t)places[lane];
    }
}

/* The items are the output's pixels. */
static TenonStatus regions_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Regions *regions = call->plan;
    const TenonTensor *x = call->inputs[0];
    size_t n_channels = (size_t)x->dims[x->rank - 1];
    bool is_double = x->dtype == TENON_F64;

    (void)worker;
    for (size_t pixel = begin; pixel < end; pixel++) {
        Region region = region_of(regions, pixel);

        for (size_t channel = 0; channel < n_channels; channel += N_LANES) {
            size_t n = MIN(n_channels - channel, N_LANES), to = pixel * n_channels + channel;

            if (is_double || n < N_LANES)
                lanes_pool(regions->finds_maximum, is_double, n, call, &region, channel, to);
            else if (regions->finds_maximum)
                lanes_pool(true, false, N_LANES, call, &region, channel, to);
            else
                lanes_pool(false, false, N_LANES, call, &region, channel, to);
        }
    }
    return TENON_OK;
}

TenonStatus regions_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];
    size_t n_pixels = y->n_elements / (size_t)y->dims[y->rank - 1];

    return tenon_parallel_for(call, n_pixels,
                              grain_for(MAX(x->n_elements, y->n_elements) / n_pixels), regions_task,
                              call);
}
