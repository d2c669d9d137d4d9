/* Any convolution as one matrix product for each group, whose rows are the windows.
 *
 * The windows are read where they lie, as a pixel's offset plus a tap's. So that every window is
 * whole, an input that needs padding is first copied into a frame of zeros. But where much of the
 * windows is padding, the product is told which taps each one has, and skips the others.
 * So it is for a transposed convolution, in which each output has only some of the taps. */
#include "common/util.h"
#include "std_ops/dense/bf16.h"
#include "std_ops/dense/conv_method.h"

typedef struct {
    bool is_paired;
    ConvSizes sizes; /* where the input is in pairs, its channels count those */
    size_t x_pitch;
    bool is_framed;
    size_t frame_offset;
    size_t frame_dims[WINDOW_MAX_AXES];
    size_t strides[WINDOW_MAX_AXES + 1]; /* in floats: of an image, then along each axis */
    size_t *row_offsets;                 /* NULL where window i is pixel i */
    size_t *tap_offsets;
    uint64_t *row_taps;   /* NULL unless the padding is skipped */
    size_t n_runs;        /* taps, those that lie side by side counted as one */
    size_t packed_length; /* of one group */
} Direct;

GemmMatrix conv_tap_weights(const TenonCall *call, const ConvSizes *sizes, size_t group, size_t tap)
{
    const float *scales = fused_input(call, FUSED_SCALE);
    const ConvForm *form = call->op->data;
    size_t n_taps = sizes->n_taps, first = group * sizes->group_out;

    return (GemmMatrix){
        .data = fused_input(call, FUSED_W) + first * sizes->group_in * n_taps + tap,
        .k = sizes->group_in,
        .n = sizes->group_out,
        .k_stride = form->is_transposed ? sizes->group_out * n_taps : n_taps,
        .n_stride = form->is_transposed ? n_taps : sizes->group_in * n_taps,
        .scales = scales ? scales + first : NULL,
    };
}

static TenonStatus direct_pack(TenonCall *call, const void *context, void *bytes)
{
    const ConvPlan *plan = context;
    const ConvSizes *sizes = &plan->sizes;
    const Direct *direct = plan->details;
    size_t k = sizes->n_taps * sizes->group_in;

    for (size_t group = 0; group < sizes->n_groups; group++) {
        for (size_t tap = 0; tap < sizes->n_taps; tap++) {
            GemmMatrix weights = conv_tap_weights(call, sizes, group, tap);

            weights.is_paired = direct->is_paired;
            gemm_pack_rows(call->isa, &weights, tap * sizes->group_in, k,
                           (float *)bytes + group * direct->packed_length);
        }
    }
    return TENON_OK;
}

/* The input's row that lies in @row of the frame, or NULL. Rows run along the last spatial axis. */
static const float *row_in_frame(const Operands *operands, size_t row)
{
    const ConvPlan *plan = operands->call->plan;
    const Direct *direct = plan->details;
    const Window *window = &plan->shape.window;
    size_t offset = 0;
    size_t stride = (size_t)window->axis[window->n_axes - 1].n_in * direct->x_pitch;

    for (int i = window->n_axes - 2; i >= 0; i--) {
        int64_t at = (int64_t)(row % direct->frame_dims[i]) - window->axis[i].pad_begin;

        if (at < 0 || at >= window->axis[i].n_in)
            return NULL;
        offset += (size_t)at * stride;
        stride *= (size_t)window->axis[i].n_in;
        row /= direct->frame_dims[i];
    }
    return operands->x + row * stride + offset;
}

static TenonStatus frame_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Operands *operands = context;
    const TenonCall *call = operands->call;
    const ConvPlan *plan = call->plan;
    const Direct *direct = plan->details;
    int last = plan->shape.window.n_axes - 1;
    size_t length = direct->strides[last];
    size_t n_before = (size_t)plan->shape.window.axis[last].pad_begin * direct->sizes.n_in_channels;
    size_t n_inside = (size_t)plan->shape.window.axis[last].n_in * direct->sizes.n_in_channels;
    size_t pitch = direct->x_pitch;
    size_t n_together =
        pitch == direct->sizes.n_in_channels ? n_inside : direct->sizes.n_in_channels;

    (void)worker;
    for (size_t row = begin; row < end; row++) {
        float *to = (float *)tenon_scratch(call, direct->frame_offset) + row * length;
        const float *from = row_in_frame(operands, row);
        size_t n_copied = from ? n_inside : 0;

        memset(to, 0, n_before * sizeof *to);
        for (size_t at = 0; at < n_copied; at += n_together, from += pitch)
            memcpy(to + n_before + at, from, n_together * sizeof *to);
        memset(to + n_before + n_copied, 0, (length - n_before - n_copied) * sizeof *to);
    }
    return TENON_OK;
}

static void select_group(const void *context, size_t group, Gemm *gemm)
{
    const ConvPlan *plan = context;
    const Direct *direct = plan->details;
    size_t column = group * direct->sizes.group_out;

    gemm->a += group * direct->sizes.group_in;
    gemm->b += group * direct->packed_length;
    gemm->c += column;
    gemm->epilogue = epilogue_at(gemm->epilogue, 0, column);
}

static TenonStatus direct_multiply(const Operands *operands)
{
    const TenonCall *call = operands->call;
    const ConvPlan *plan = call->plan;
    const Direct *direct = plan->details;
    const ConvSizes *sizes = &direct->sizes;
    Gemm gemm = {
        .isa = call->isa,
        .m = sizes->n_images * sizes->n_out_pixels,
        .n = sizes->group_out,
        .k = sizes->n_taps * sizes->group_in,
        .a = direct->is_framed ? tenon_scratch(call, direct->frame_offset) : operands->x,
        .a_stride = operands->x_pitch,
        .b = operands->w,
        .c = operands->y,
        .c_stride = operands->y_pitch,
        .epilogue = operands->epilogue,
        .row_offsets = direct->row_offsets,
        .tap_offsets = direct->tap_offsets,
        .n_taps = direct->n_runs,
        .row_taps = direct->row_taps,
        .is_paired = direct->is_paired,
    };

    if (direct->is_framed) {
        size_t row_length = direct->strides[plan->shape.window.n_axes - 1];

        TENON_TRY(tenon_parallel_for(call, sizes->n_images * (direct->strides[0] / row_length),
                                     grain_for(row_length), frame_task, (void *)operands));
    }
    return gemm_run_batch(call, &gemm, sizes->n_groups, select_group, plan);
}

static int64_t framed_size(const WindowAxis *axis)
{
    return MAX(axis->pad_begin + axis->n_in,
               (axis->n_out - 1) * axis->stride + window_extent(axis));
}

static TenonStatus frame_prepare(TenonCall *call, const ConvPlan *plan, Direct *direct)
{
    const Window *window = &plan->shape.window;

    for (int i = 0; i < window->n_axes && !direct->row_taps; i++)
        direct->is_framed |= framed_size(&window->axis[i]) != window->axis[i].n_in;
    direct->strides[window->n_axes] =
        direct->is_framed ? direct->sizes.n_in_channels : direct->x_pitch;
    for (int i = window->n_axes - 1; i >= 0; i--) {
        const WindowAxis *axis = &window->axis[i];

        direct->frame_dims[i] = (size_t)(direct->is_framed ? framed_size(axis) : axis->n_in);
        direct->strides[i] = size_times(direct->strides[i + 1], direct->frame_dims[i]);
    }
    if (!direct->is_framed)
        return TENON_OK;
    return tenon_reserve_scratch(call, size_times(plan->sizes.n_images, direct->strides[0]),
                                 sizeof(float), &direct->frame_offset);
}

bool conv_direct_can_skip(const ConvSizes *sizes)
{
    return sizes->n_taps <= 64 && sizes->group_out >= GEMM_WIDE_COLUMNS;
}

double conv_direct_share(const ConvPlan *plan)
{
    const ConvSizes *sizes = &plan->sizes;
    /* Going tap by tap, a tile is loaded and stored each time: about four steps of k. */
    double share = 1.01 + 4.0 / (double)MAX(sizes->group_in, 1);

    if (!conv_direct_can_skip(sizes))
        return 1;
    for (int i = 0; i < plan->shape.window.n_axes; i++) {
        const WindowAxis *axis = &plan->shape.window.axis[i];
        double n_inside = 0;

        for (int64_t tap = 0; tap < axis->kernel; tap++) {
            int64_t shift = tap * axis->dilation - axis->pad_begin;
            int64_t first = (MAX(-shift, 0) + axis->stride - 1) / axis->stride;
            int64_t end = (MAX(axis->n_in - shift, 0) + axis->stride - 1) / axis->stride;

            n_inside += (double)MAX(MIN(end, axis->n_out) - first, 0);
        }
        share *= n_inside / (double)(axis->kernel * axis->n_out);
    }
    return MIN(share, 1);
}

/* The lists below grow an axis at a time, from the last: the list so far is repeated for each place
 * on the new axis. They go backwards, so that the first copy is changed last. */

static void list_row_taps(const ConvPlan *plan, uint64_t *row_taps)
{
    size_t n_rows = 1, n_taps = 1;

    row_taps[0] = 1;
    for (int i = plan->shape.window.n_axes - 1; i >= 0; i--) {
        const WindowAxis *axis = &plan->shape.window.axis[i];

        for (int64_t at = axis->n_out - 1; at >= 0; at--) {
            uint64_t copies = 0;

            for (int64_t tap = 0; tap < axis->kernel; tap++)
                if (conv_tap_source(axis, plan->shape.is_transposed, at, tap) >= 0)
                    copies |= UINT64_C(1) << (size_t)tap * n_taps;
            for (size_t row = 0; row < n_rows; row++)
                row_taps[(size_t)at * n_rows + row] = row_taps[row] * copies;
        }
        n_rows *= (size_t)axis->n_out;
        n_taps *= (size_t)axis->kernel;
    }
    for (size_t row = n_rows; row < plan->sizes.n_images * n_rows; row++)
        row_taps[row] = row_taps[row - n_rows];
}

/* Place p is at (p * times + plus) / over. */
typedef struct {
    int64_t n_places, times, plus, over;
} Spacing;

static size_t offsets_repeat(size_t *offsets, size_t n, Spacing spacing, size_t stride)
{
    for (int64_t at = spacing.n_places - 1; at >= 0; at--) {
        size_t shift = (size_t)((at * spacing.times + spacing.plus) / spacing.over) * stride;

        for (size_t i = 0; i < n; i++)
            offsets[(size_t)at * n + i] = offsets[i] + shift;
    }
    return n * (size_t)spacing.n_places;
}

static TenonStatus offsets_prepare(TenonCall *call, const ConvPlan *plan, Direct *direct)
{
    const ConvSizes *sizes = &direct->sizes;
    const Window *window = &plan->shape.window;
    size_t n_rows = 1;

    direct->row_offsets = tenon_alloc(call, sizes->n_images * sizes->n_out_pixels, sizeof(size_t));
    direct->tap_offsets = tenon_alloc(call, sizes->n_taps, sizeof(size_t));
    if (!direct->row_offsets || !direct->tap_offsets)
        return TENON_OUT_OF_MEMORY;
    direct->n_runs = 1;
    for (int i = window->n_axes - 1; i >= 0; i--) {
        const WindowAxis *axis = &window->axis[i];
        size_t stride = direct->strides[i + 1];
        Spacing rows = {axis->n_out, axis->stride, 0, 1};
        Spacing taps = {axis->kernel, axis->dilation, direct->row_taps ? -axis->pad_begin : 0, 1};

        /* Where a tap meets an input, these two divisions leave the same remainder. */
        if (plan->shape.is_transposed) {
            rows = (Spacing){axis->n_out, 1, axis->pad_begin, axis->stride};
            taps = (Spacing){axis->kernel, -axis->dilation, 0, axis->stride};
        }
        n_rows = offsets_repeat(direct->row_offsets, n_rows, rows, stride);
        if (i < window->n_axes - 1 || axis->dilation > 1 || stride != sizes->group_in ||
            direct->row_taps)
            direct->n_runs = offsets_repeat(direct->tap_offsets, direct->n_runs, taps, stride);
    }
    offsets_repeat(direct->row_offsets, n_rows, (Spacing){(int64_t)sizes->n_images, 1, 0, 1},
                   direct->strides[0]);
    return TENON_OK;
}

static TenonStatus direct_prepare(TenonCall *call, ConvPlan *plan, bool is_paired,
                                  Packing *out_packing)
{
    Direct *direct = tenon_alloc(call, 1, sizeof *direct);

    if (!direct)
        return TENON_OUT_OF_MEMORY;

    ConvSizes *sizes = &direct->sizes;

    *sizes = plan->sizes;
    direct->is_paired = is_paired;
    direct->x_pitch = tenon_tensor_pitch(call->inputs[FUSED_X]);
    if (is_paired) {
        sizes->group_in /= 2;
        direct->x_pitch = sizes->n_in_channels /= 2;
    }
    plan->details = direct;
    plan->product = direct_multiply;
    direct->packed_length =
        gemm_packed_length(call->isa, sizes->n_taps * sizes->group_in, sizes->group_out);
    *out_packing =
        (Packing){is_paired ? "paired" : "direct",
                  size_times(sizes->n_groups, direct->packed_length), direct_pack, plan, is_paired};
    if (sizes->n_in_channels == 0)
        return TENON_OK;
    if (plan->shape.is_transposed || conv_direct_share(plan) < 1) {
        direct->row_taps =
            tenon_alloc(call, sizes->n_images * sizes->n_out_pixels, sizeof(uint64_t));
        if (!direct->row_taps)
            return TENON_OUT_OF_MEMORY;
        list_row_taps(plan, direct->row_taps);
    }
    TENON_TRY(frame_prepare(call, plan, direct));
    if (sizes->n_taps == 1 && !direct->is_framed && !direct->row_taps &&
        sizes->n_out_pixels == sizes->n_in_pixels)
        return TENON_OK;
    return offsets_prepare(call, plan, direct);
}

TenonStatus conv_direct(TenonCall *call, ConvPlan *plan, Packing *out_packing)
{
    return direct_prepare(call, plan, false, out_packing);
}

TenonStatus conv_paired(TenonCall *call, ConvPlan *plan, Packing *out_packing)
{
    if (!bf16_can_pair(call, plan->sizes.group_in))
        return TENON_DECLINED;
    return direct_prepare(call, plan, true, out_packing);
}
