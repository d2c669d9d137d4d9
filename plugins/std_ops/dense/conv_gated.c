/* A pointwise convolution whose input is first multiplied by a gate, one factor for each image and
 * channel, as in squeeze-and-excitation. It scales the weights instead, which are far fewer. */
#include "common/util.h"
#include "std_ops/dense/conv_method.h"
#include "std_ops/dense/gemm_kernels.h"

typedef struct {
    size_t packed_length, weights_offset;
    size_t n_parts; /* of an image, for threads */
} Gated;

static TenonStatus gated_pack(TenonCall *call, const void *context, void *bytes)
{
    GemmMatrix weights = conv_tap_weights(call, &((const ConvPlan *)context)->sizes, 0, 0);

    gemm_pack(call->isa, &weights, bytes);
    return TENON_OK;
}

static TenonStatus part_task(void *context, size_t item, size_t end, size_t worker)
{
    const Operands *operands = context;
    const TenonCall *call = operands->call;
    const ConvPlan *plan = call->plan;
    const Gated *gated = plan->details;
    const TenonTensor *x = call->inputs[FUSED_X], *gate = call->inputs[CONV_GATE];
    size_t image = item / gated->n_parts, part = item % gated->n_parts;
    size_t n_pixels = plan->sizes.n_out_pixels, first = image * n_pixels;
    float *weights =
        (float *)tenon_scratch(call, gated->weights_offset) + worker * gated->packed_length;
    Gemm gemm = {
        .isa = call->isa,
        .m = n_pixels,
        .n = plan->sizes.n_out_channels,
        .k = plan->sizes.n_in_channels,
        .a = operands->x + (x->dims[0] > 1 ? first * operands->x_pitch : 0),
        .a_stride = operands->x_pitch,
        .b = weights,
        .c = operands->y + first * operands->y_pitch,
        .c_stride = operands->y_pitch,
        .epilogue = epilogue_at(operands->epilogue, first, 0),
    };
    const float *factors = (const float *)gate->data + (gate->dims[0] > 1 ? image * gemm.k : 0);

    (void)end;
    gemm_packing_kernels(call->isa)->scale_rows(gemm.k, gemm.n, operands->w, factors, weights);
    gemm_run_block(&gemm, (GemmBlock){n_pixels * part / gated->n_parts,
                                      n_pixels * (part + 1) / gated->n_parts, 0, gemm.n});
    return TENON_OK;
}

static TenonStatus gated_convolve(const Operands *operands)
{
    const ConvPlan *plan = operands->call->plan;
    const Gated *gated = plan->details;

    return tenon_parallel_for(operands->call, plan->sizes.n_images * gated->n_parts, 1, part_task,
                              (void *)operands);
}

TenonStatus conv_gated(TenonCall *call, ConvPlan *plan, Packing *out_packing)
{
    enum { MIN_PART_PIXELS = 96 };
    const ConvSizes *sizes = &plan->sizes;

    if (!tenon_input(call, CONV_GATE))
        return TENON_DECLINED;

    Gated *gated = tenon_alloc(call, 1, sizeof *gated);

    if (!gated)
        return TENON_OUT_OF_MEMORY;
    gated->packed_length =
        gemm_packed_length(call->isa, sizes->n_in_channels, sizes->n_out_channels);
    gated->n_parts = MIN(call->n_workers, divide_up(sizes->n_out_pixels, MIN_PART_PIXELS));
    plan->details = gated;
    plan->product = gated_convolve;
    *out_packing = (Packing){"gated", gated->packed_length, gated_pack, plan};
    return tenon_reserve_scratch(call, gated->packed_length, call->n_workers * sizeof(float),
                                 &gated->weights_offset);
}
