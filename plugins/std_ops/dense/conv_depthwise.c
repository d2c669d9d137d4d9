/* A convolution with one group for each channel, a row of pixels at a time. */
#include "common/util.h"
#include "std_ops/dense/conv_kernels.h"
#include "std_ops/dense/conv_method.h"

/* Long rows are cut, so that a one-dimensional convolution uses all threads too. */
enum { PIECE_PIXELS = 128 };

TenonStatus conv_depthwise_pack(TenonCall *call, const void *context, void *bytes)
{
    const ConvSizes *sizes = &((const ConvPlan *)context)->sizes;
    const float *w = fused_input(call, FUSED_W), *scales = fused_input(call, FUSED_SCALE);
    float *packed = bytes;

    for (size_t c = 0; c < sizes->n_groups; c++)
        for (size_t tap = 0; tap < sizes->n_taps; tap++)
            packed[tap * sizes->n_groups + c] =
                w[c * sizes->n_taps + tap] * (scales ? scales[c] : 1);
    return TENON_OK;
}

static TenonStatus depthwise_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Operands *operands = context;
    const ConvPlan *plan = operands->call->plan;
    const Epilogue *epilogue = &operands->epilogue;
    int last = plan->shape.window.n_axes - 1;
    const WindowAxis *axis = &plan->shape.window.axis[last];
    size_t n_channels = plan->sizes.n_groups, width = (size_t)axis->n_out;
    size_t n_pieces = divide_up(width, PIECE_PIXELS), n_rows = plan->sizes.n_out_pixels / width;
    ConvTerm *terms = conv_worker_terms(operands->call, &plan->sizes, worker);

    for (size_t i = begin; i < end; i++) {
        size_t row_index = i / n_pieces;
        size_t first = i % n_pieces * PIECE_PIXELS, n_pixels = MIN(width - first, PIECE_PIXELS);
        DepthwiseRow row = {
            .n_channels = n_channels,
            .axis = axis,
            .n_terms = conv_terms(&plan->shape, last, row_index % n_rows, terms),
            .terms = terms,
            .x = operands->x + row_index / n_rows * plan->sizes.n_in_pixels * operands->x_pitch,
            .w = operands->w,
            .y = operands->y + row_index * width * operands->y_pitch,
            .x_pitch = operands->x_pitch,
            .w_pitch = n_channels,
            .y_pitch = operands->y_pitch,
            .epilogue = epilogue_at(*epilogue, row_index * width, 0),
        };

        conv_kernels(operands->call->isa)->depthwise(&row, first, first + n_pixels);
        epilogue_apply_span(epilogue, n_pixels, n_channels, row.y + first * row.y_pitch,
                            row.y_pitch);
    }
    return TENON_OK;
}

static TenonStatus depthwise_convolve(const Operands *operands)
{
    const ConvPlan *plan = operands->call->plan;
    const ConvSizes *sizes = &plan->sizes;
    size_t width = (size_t)plan->shape.window.axis[plan->shape.window.n_axes - 1].n_out;
    size_t n_rows = sizes->n_images * sizes->n_out_pixels / width;

    return tenon_parallel_for(operands->call, n_rows * divide_up(width, PIECE_PIXELS),
                              grain_for(MIN(width, PIECE_PIXELS) * sizes->n_groups), depthwise_task,
                              (void *)operands);
}

TenonStatus conv_depthwise(TenonCall *call, ConvPlan *plan, Packing *out_packing)
{
    const ConvSizes *sizes = &plan->sizes;

    if (sizes->n_groups == 1 || sizes->group_in != 1 || sizes->group_out != 1)
        return TENON_DECLINED;
    plan->product = depthwise_convolve;
    *out_packing =
        (Packing){"depthwise", sizes->n_taps * sizes->n_groups, conv_depthwise_pack, plan};
    return conv_reserve_terms(call, sizes);
}
