/* The private GroupNormChannelsLast: float32, with a scale and a bias for each channel.
 *
 * Each image is cut into chunks of pixels. One pass sums every chunk's deviations from its own
 * first pixel, which keeps the variance accurate where the mean is large; a second pass rescales.
 */
#include <math.h>

#include "common/shape.h"
#include "common/util.h"
#include "std_ops/families.h"
#include "std_ops/layout/group_norm_kernels.h"
#include "std_ops/layout/layout.h"

enum { X, SCALE, BIAS };
enum { CHUNK = 128 };

typedef struct {
    size_t n_images, n_pixels, n_channels, n_groups;
    size_t n_chunks; /* of one image */
    double epsilon;
    size_t pivots, sums, squares; /* scratch: a row of channels for each chunk */
    size_t means, factors;        /* and for each image */
} Plan;

static TenonStatus group_norm_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[X];
    int64_t n_groups = tenon_attr(call, "num_groups")->i;

    if (x->rank < 3 || n_groups < 1 || MAX(last_dim(x), 0) % n_groups != 0)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "%s is no image whose channels make %" PRId64 " groups",
                          tenon_describe(call, x), n_groups);
    TENON_TRY(require_shape(call, SCALE, "scale", 1, &x->dims[x->rank - 1]));
    TENON_TRY(require_shape(call, BIAS, "bias", 1, &x->dims[x->rank - 1]));
    return tenon_infer_like_input(call);
}

static TenonStatus group_norm_prepare(TenonCall *call)
{
    const TenonTensor *x = call->inputs[X];
    Plan *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    *plan = (Plan){
        .n_images = (size_t)x->dims[0],
        .n_pixels = (size_t)dims_product(x->dims, 1, x->rank - 1),
        .n_channels = (size_t)last_dim(x),
        .n_groups = (size_t)tenon_attr(call, "num_groups")->i,
        .epsilon = tenon_attr(call, "epsilon")->f,
    };
    plan->n_chunks = divide_up(plan->n_pixels, CHUNK);
    call->plan = plan;

    size_t row_n_bytes = plan->n_channels * sizeof(float),
           n_chunks = plan->n_images * plan->n_chunks;

    TENON_TRY(tenon_reserve_scratch(call, n_chunks, row_n_bytes, &plan->pivots));
    TENON_TRY(tenon_reserve_scratch(call, n_chunks, row_n_bytes, &plan->sums));
    TENON_TRY(tenon_reserve_scratch(call, n_chunks, row_n_bytes, &plan->squares));
    TENON_TRY(tenon_reserve_scratch(call, plan->n_images, row_n_bytes, &plan->means));
    return tenon_reserve_scratch(call, plan->n_images, row_n_bytes, &plan->factors);
}

static float *row_of(const TenonCall *call, size_t scratch, size_t row)
{
    return (float *)tenon_scratch(call, scratch) + row * ((const Plan *)call->plan)->n_channels;
}

static size_t first_pixel_of(const Plan *plan, size_t chunk)
{
    return chunk / plan->n_chunks * plan->n_pixels + chunk % plan->n_chunks * CHUNK;
}

static Pixels pixels_of(const TenonCall *call, size_t chunk)
{
    const Plan *plan = call->plan;
    size_t pitch = tenon_tensor_pitch(call->inputs[X]);

    return (Pixels){MIN(CHUNK, plan->n_pixels - chunk % plan->n_chunks * CHUNK), plan->n_channels,
                    (const float *)call->inputs[X]->data + first_pixel_of(plan, chunk) * pitch,
                    pitch};
}

static TenonStatus sum_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Plan *plan = call->plan;

    (void)worker;
    for (size_t chunk = begin; chunk < end; chunk++) {
        Pixels pixels = pixels_of(call, chunk);

        memcpy(row_of(call, plan->pivots, chunk), pixels.x, plan->n_channels * sizeof(float));
        group_norm_kernels(call->isa)->sum_deviations(pixels, row_of(call, plan->sums, chunk),
                                                      row_of(call, plan->squares, chunk));
    }
    return TENON_OK;
}

/* Adds up the chunks of one group, as deviations from the group's first element. */
static void settle_group(const TenonCall *call, size_t image, size_t begin, size_t end)
{
    const Plan *plan = call->plan;
    const float *scale = call->inputs[SCALE]->data;
    double origin = pixels_of(call, image * plan->n_chunks).x[begin], sum = 0, square = 0;
    double count = (double)plan->n_pixels * (double)(end - begin);

    for (size_t chunk = 0; chunk < plan->n_chunks; chunk++) {
        size_t row = image * plan->n_chunks + chunk;
        const float *sums = row_of(call, plan->sums, row),
                    *squares = row_of(call, plan->squares, row);
        const float *pivots = row_of(call, plan->pivots, row);
        double n = (double)MIN(CHUNK, plan->n_pixels - chunk * CHUNK);

        for (size_t c = begin; c < end; c++) {
            double shift = pivots[c] - origin;

            sum += sums[c] + n * shift;
            square += squares[c] + shift * (2.0 * sums[c] + n * shift);
        }
    }

    double variance = square / count - (sum / count) * (sum / count);
    double spread = 1 / sqrt((variance < 0 ? 0 : variance) + plan->epsilon);

    for (size_t c = begin; c < end; c++) {
        row_of(call, plan->means, image)[c] = (float)(origin + sum / count);
        row_of(call, plan->factors, image)[c] = (float)(spread * scale[c]);
    }
}

static TenonStatus settle_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Plan *plan = call->plan;
    size_t size = plan->n_channels / plan->n_groups;

    (void)worker;
    for (size_t group = begin; group < end; group++)
        settle_group(call, group / plan->n_groups, group % plan->n_groups * size,
                     (group % plan->n_groups + 1) * size);
    return TENON_OK;
}

static TenonStatus rescale_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Plan *plan = call->plan;
    size_t pitch = tenon_tensor_pitch(call->outputs[0]);

    (void)worker;
    for (size_t chunk = begin; chunk < end; chunk++) {
        size_t image = chunk / plan->n_chunks;

        group_norm_kernels(call->isa)->rescale(
            pixels_of(call, chunk), row_of(call, plan->means, image),
            row_of(call, plan->factors, image), call->inputs[BIAS]->data,
            (float *)call->outputs[0]->data + first_pixel_of(plan, chunk) * pitch, pitch);
    }
    return TENON_OK;
}

static TenonStatus group_norm_run(TenonCall *call)
{
    const Plan *plan = call->plan;
    size_t n_chunks = plan->n_images * plan->n_chunks;
    size_t grain = grain_for(MIN(CHUNK, plan->n_pixels) * plan->n_channels);

    TENON_TRY(tenon_parallel_for(call, n_chunks, grain, sum_task, call));
    TENON_TRY(tenon_parallel_for(call, plan->n_images * plan->n_groups,
                                 grain_for(4 * plan->n_chunks * plan->n_channels / plan->n_groups),
                                 settle_task, call));
    return tenon_parallel_for(call, n_chunks, grain, rescale_task, call);
}

static const TenonOp group_norm = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "GroupNormChannelsLast",
    .signature = "x: T pitched, scale: T, bias: T -> y: T pitched",
    .attributes = "num_groups: int, epsilon: float",
    .dtypes = TENON_DTYPES(TENON_F32),
    .traits = TENON_PURE | TENON_IN_PLACE | TENON_PARTIAL_DIMS,
    .infer = group_norm_infer,
    .prepare = group_norm_prepare,
    .run = group_norm_run,
};

const TenonOp *const channels_last_norm_ops[] = {&group_norm, NULL};
