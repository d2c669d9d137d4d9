/* What the poolings share: the output's shape, and which input pixels each output pixel covers. */
#include "std_ops/pooling/plan.h"

#include "common/util.h"

static TenonStatus read_window(const TenonCall *call, Window *out_window)
{
    const PoolForm *form = call->op->data;
    const TenonTensor *x = call->inputs[0];
    const int64_t *spatial_dims = x->dims + (form->is_channels_last ? 1 : 2);

    if (x->rank < 3)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "input 0 is %s, but needs batch, channel and spatial axes",
                          tenon_describe(call, x));
    if (!form->is_global)
        return window_read(call, x->rank - 2, spatial_dims, NULL, out_window);

    out_window->n_axes = x->rank - 2;
    for (int i = 0; i < out_window->n_axes; i++)
        out_window->axis[i] = (WindowAxis){.n_in = spatial_dims[i],
                                           .n_out = 1,
                                           .kernel = spatial_dims[i],
                                           .stride = 1,
                                           .dilation = 1};
    return TENON_OK;
}

TenonStatus pool_infer(TenonCall *call)
{
    const PoolForm *form = call->op->data;
    const TenonTensor *x = call->inputs[0];
    int64_t dims[TENON_MAX_RANK];
    Window window;

    TENON_TRY(read_window(call, &window));
    memcpy(dims, x->dims, (size_t)x->rank * sizeof *dims);
    for (int i = 0; i < window.n_axes; i++)
        dims[i + (form->is_channels_last ? 1 : 2)] = window.axis[i].n_out;
    for (size_t i = 0; i < call->n_outputs; i++)
        TENON_TRY(tenon_set_shape(call, i, x->rank, dims));
    return TENON_OK;
}

/* How many taps of a window that starts at @start lie before @limit. */
static size_t taps_before(const WindowAxis *axis, int64_t start, int64_t limit)
{
    size_t n_taps = divide_up((size_t)MAX(limit - start, 0), (size_t)axis->dilation);

    return MIN(n_taps, (size_t)axis->kernel);
}

static PoolSpan span_at(const WindowAxis *axis, int64_t position, bool counts_padding)
{
    int64_t start = position * axis->stride - axis->pad_begin;
    size_t n_skipped = taps_before(axis, start, 0);
    size_t n_taps = taps_before(axis, start, axis->n_in) - n_skipped;

    return (PoolSpan){
        .first = n_taps ? (size_t)(start + (int64_t)n_skipped * axis->dilation) : 0,
        .n_taps = n_taps,
        /* What ceil_mode adds beyond the padding never counts. */
        .n_counted = counts_padding ? taps_before(axis, start, axis->n_in + axis->pad_end) : n_taps,
    };
}

TenonStatus pool_prepare(TenonCall *call)
{
    const PoolForm *form = call->op->data;
    const TenonTensor *y = call->outputs[0];
    bool counts_padding = tenon_attr(call, "count_include_pad")->i != 0;
    PoolPlan *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(read_window(call, &plan->window));
    plan->n_channels = form->is_channels_last ? (size_t)y->dims[y->rank - 1] : 1;
    plan->n_out_pixels = y->n_elements / plan->n_channels;
    plan->n_image_pixels = plan->max_taps = 1;
    for (int i = 0; i < plan->window.n_axes; i++) {
        const WindowAxis *axis = &plan->window.axis[i];
        PoolSpan *spans = tenon_alloc(call, (size_t)axis->n_out, sizeof *spans);

        if (!spans)
            return TENON_OUT_OF_MEMORY;
        for (int64_t position = 0; position < axis->n_out; position++)
            spans[position] = span_at(axis, position, counts_padding);
        plan->spans[i] = spans;
        plan->n_image_pixels *= (size_t)axis->n_in;
        plan->max_rows = plan->max_taps;
        plan->max_taps *= (size_t)MAX(MIN(axis->kernel, axis->n_in), 1);
    }
    /* Workers' rows share no cache line. */
    plan->max_rows = round_up(plan->max_rows, 64 / sizeof(size_t));
    call->plan = plan;
    call->n_flops = (double)y->n_elements * (double)plan->max_taps;
    return tenon_reserve_scratch(call, plan->max_rows, call->n_workers * sizeof(size_t), NULL);
}

PoolStrip pool_strip_at(const TenonCall *call, size_t begin, size_t end, size_t worker)
{
    const PoolPlan *plan = call->plan;
    int last = plan->window.n_axes - 1;
    size_t width = (size_t)plan->window.axis[last].n_out, rest = begin / width;
    size_t pitch = (size_t)plan->window.axis[last].n_in;
    size_t *rows = (size_t *)call->scratch + worker * plan->max_rows;
    PoolStrip strip = {
        .rows = rows,
        .n_rows = 1,
        .n_counted_rows = 1,
        .spans = plan->spans[last] + begin % width,
        .n_spans = MIN(width - begin % width, end - begin),
        .dilation = (size_t)plan->window.axis[last].dilation,
    };

    /* Each axis, from the inside out, repeats the rows so far once for each of its taps. */
    rows[0] = 0;
    size_t origin = 0;
    for (int i = last - 1; i >= 0; i--) {
        const WindowAxis *axis = &plan->window.axis[i];
        PoolSpan span = plan->spans[i][rest % (size_t)axis->n_out];

        for (size_t r = strip.n_rows; r < strip.n_rows * span.n_taps; r++)
            rows[r] = rows[r - strip.n_rows] + (size_t)axis->dilation * pitch;
        strip.n_rows *= span.n_taps;
        strip.n_counted_rows *= (double)span.n_counted;
        origin += span.first * pitch;
        pitch *= (size_t)axis->n_in;
        rest /= (size_t)axis->n_out;
    }
    for (size_t r = 0; r < strip.n_rows; r++)
        rows[r] += rest * plan->n_image_pixels + origin;
    return strip;
}
