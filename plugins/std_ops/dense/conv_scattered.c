/* A transposed convolution. One matrix product for each group weighs every input pixel by every
 * tap; then each output pixel sums the products that land on it. */
#include "common/util.h"
#include "std_ops/dense/conv_kernels.h"
#include "std_ops/dense/conv_method.h"

typedef struct {
    size_t products_offset; /* [input pixels, groups, taps, group_out] */
    size_t n_columns;       /* of one group */
    size_t packed_length;   /* likewise */
} Scattered;

/* The columns of a group's weights are [group_out, taps], and the products want [taps, group_out].
 */
static TenonStatus scattered_pack(TenonCall *call, const void *context, void *bytes)
{
    const ConvPlan *plan = context;
    const ConvSizes *sizes = &plan->sizes;
    const Scattered *scattered = plan->details;
    const float *w = call->inputs[FUSED_W]->data, *scales = fused_input(call, FUSED_SCALE);
    float *row = (float *)bytes + sizes->n_groups * scattered->packed_length;
    GemmMatrix matrix = {.data = row, .k = 1, .n = scattered->n_columns, .n_stride = 1};

    for (size_t channel = 0; channel < sizes->n_in_channels; channel++) {
        size_t group = channel / sizes->group_in;

        for (size_t c = 0; c < sizes->group_out; c++)
            for (size_t tap = 0; tap < sizes->n_taps; tap++)
                row[tap * sizes->group_out + c] =
                    *w++ * (scales ? scales[group * sizes->group_out + c] : 1);
        gemm_pack_rows(call->isa, &matrix, channel % sizes->group_in, sizes->group_in,
                       (float *)bytes + group * scattered->packed_length);
    }
    return TENON_OK;
}

static void select_group(const void *context, size_t group, Gemm *gemm)
{
    const Scattered *scattered = context;

    gemm->a += group * gemm->k;
    gemm->b += group * scattered->packed_length;
    gemm->c += group * gemm->n;
}

static TenonStatus gather_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Operands *operands = context;
    const TenonCall *call = operands->call;
    const ConvPlan *plan = call->plan;
    const ConvSizes *sizes = &plan->sizes;
    const Scattered *scattered = plan->details;
    const float *products = tenon_scratch(call, scattered->products_offset);
    size_t pixel_stride = sizes->n_groups * scattered->n_columns;
    ConvTerm *terms = conv_worker_terms(call, sizes, worker);

    for (size_t i = begin; i < end; i++) {
        const float *image = products + i / sizes->n_out_pixels * sizes->n_in_pixels * pixel_stride;
        size_t n_terms =
            conv_terms(&plan->shape, plan->shape.window.n_axes, i % sizes->n_out_pixels, terms);

        for (size_t group = 0; group < sizes->n_groups; group++) {
            size_t column = group * sizes->group_out;
            Epilogue epilogue = epilogue_at(operands->epilogue, i, column);

            conv_kernels(call->isa)->gather(
                sizes->group_out, n_terms, terms, image + group * scattered->n_columns,
                pixel_stride, &epilogue, operands->y + i * operands->y_pitch + column);
        }
    }
    epilogue_apply_span(&operands->epilogue, end - begin, sizes->n_out_channels,
                        operands->y + begin * operands->y_pitch, operands->y_pitch);
    return TENON_OK;
}

static TenonStatus scattered_convolve(const Operands *operands)
{
    const TenonCall *call = operands->call;
    const ConvPlan *plan = call->plan;
    const ConvSizes *sizes = &plan->sizes;
    const Scattered *scattered = plan->details;
    Gemm gemm = {
        .isa = call->isa,
        .m = sizes->n_images * sizes->n_in_pixels,
        .n = scattered->n_columns,
        .k = sizes->group_in,
        .a = operands->x,
        .a_stride = operands->x_pitch,
        .b = operands->w,
        .c = tenon_scratch(call, scattered->products_offset),
        .c_stride = sizes->n_groups * scattered->n_columns,
    };

    TENON_TRY(gemm_run_batch(call, &gemm, sizes->n_groups, select_group, scattered));
    return tenon_parallel_for(call, sizes->n_images * sizes->n_out_pixels,
                              grain_for(sizes->n_out_channels), gather_task, (void *)operands);
}

TenonStatus conv_scattered(TenonCall *call, ConvPlan *plan, Packing *out_packing)
{
    const ConvSizes *sizes = &plan->sizes;

    /* The direct method keeps no products, but reads all the weights for each block of outputs. */
    if (!plan->shape.is_transposed || (conv_direct_can_skip(sizes) && sizes->group_in >= 16 &&
                                       sizes->n_images * sizes->n_in_pixels >= 2 * sizes->group_in))
        return TENON_DECLINED;

    Scattered *scattered = tenon_alloc(call, 1, sizeof *scattered);

    if (!scattered)
        return TENON_OUT_OF_MEMORY;
    plan->details = scattered;
    plan->product = scattered_convolve;
    scattered->n_columns = sizes->n_taps * sizes->group_out;
    scattered->packed_length = gemm_packed_length(call->isa, sizes->group_in, scattered->n_columns);

    size_t length = size_times(sizes->n_groups, scattered->packed_length);

    /* The fill reorders each row in some room at the end. */
    if (length > 0 && length < SIZE_MAX / 2)
        length += scattered->n_columns;
    *out_packing = (Packing){"scattered", length, scattered_pack, plan};
    TENON_TRY(conv_reserve_terms(call, sizes));
    return tenon_reserve_scratch(call,
                                 size_times(sizes->n_images * sizes->n_in_pixels,
                                            size_times(sizes->n_groups, scattered->n_columns)),
                                 sizeof(float), &scattered->products_offset);
}
