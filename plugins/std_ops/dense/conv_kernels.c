/* The convolution steps that are no matrix products. Their vectors run along the channels. */
#include "std_ops/dense/conv_kernels.h"

#include "common/util.h"
#include "std_ops/dense/epilogue_vf32.h"

enum { RUN_PIXELS = 8, SHORT_RUN_PIXELS = 5 };

/* The width of the kernel and the stride. With these as constants, a vector of the input is loaded
 * once for all the outputs that use it. A width of 0 stands for any axis. */
typedef struct {
    size_t kernel, stride;
    size_t n_sums; /* that a run computes */
} Form;

/* Neighbouring outputs, no more than its form has sums. */
typedef struct {
    size_t pixel, n_pixels;
    int64_t start;   /* the input pixel, perhaps in the padding, under the first one's first tap */
    uint32_t inside; /* bit j: pixel @start + j is in the input, and some output reads it */
} Run;

SPECIALISED void add_row(const DepthwiseRow *row, Form form, Run run, size_t x, const float *w,
                         size_t n_lanes, vf32 *sums)
{
    vf32 weights[7];

    UNROLLED_FOR (tap, form.kernel)
        weights[tap] = lanes_load_f32(w + tap * row->w_pitch, n_lanes);
    PIN_SCALAR(run.inside);
    UNROLLED_FOR (j, (form.n_sums - 1) * form.stride + form.kernel) {
        if (__builtin_expect(run.inside >> j & 1, 1)) {
            vf32 value = lanes_load_f32(row->x + x, n_lanes);

            PIN_VECTOR(value);
            UNROLLED_FOR (p, form.n_sums)
                if (j >= p * form.stride && j - p * form.stride < form.kernel)
                    sums[p] += value * weights[j - p * form.stride];
        }
        x += row->x_pitch;
    }
}

SPECIALISED void add_any_row(const DepthwiseRow *row, Run run, size_t x, const float *w,
                             size_t n_lanes, vf32 *sums)
{
    const WindowAxis axis = *row->axis;

    for (int64_t tap = 0; tap < axis.kernel; tap++, w += row->w_pitch) {
        vf32 weight = lanes_load_f32(w, n_lanes);

        UNROLLED_FOR (p, RUN_PIXELS) {
            size_t j = (size_t)(tap * axis.dilation + (int64_t)p * axis.stride);

            if ((size_t)run.start + j < (size_t)axis.n_in)
                sums[p] += lanes_load_f32(row->x + (x + j * row->x_pitch), n_lanes) * weight;
        }
    }
}

/* All of the epilogue but the bias and the span. */
SPECIALISED void finish_run(const DepthwiseRow *row, Form form, Run run, size_t channel,
                            size_t n_lanes, vf32 *sums)
{
    const Epilogue *epilogue = &row->epilogue;
    size_t at = run.pixel * epilogue->addend_stride + channel;

    if (epilogue->addend) {
        PIN_SCALAR(at);
        UNROLLED_FOR (p, form.n_sums) {
            if (p < run.n_pixels)
                sums[p] += lanes_load_f32(epilogue->addend + at, n_lanes);
            at += epilogue->addend_stride;
        }
    }
    clamp_all(epilogue, form.n_sums, sums);
    at = run.pixel * row->y_pitch + channel;
    PIN_SCALAR(at);
    UNROLLED_FOR (p, form.n_sums) {
        if (p < run.n_pixels)
            lanes_store_f32(row->y + at, sums[p], n_lanes);
        at += row->y_pitch;
    }
}

SPECIALISED void depthwise_lanes(const DepthwiseRow *row, Form form, Run run, size_t channel,
                                 size_t n_lanes)
{
    const float *bias = row->epilogue.bias;
    vf32 sums[RUN_PIXELS], first = bias ? lanes_load_f32(bias + channel, n_lanes) : (vf32){0};

    UNROLLED_FOR (p, form.n_sums)
        sums[p] = first;
    for (size_t i = 0; i < row->n_terms; i++) {
        size_t pixel = row->terms[i].pixel * (size_t)row->axis->n_in + (size_t)run.start;
        size_t x = pixel * row->x_pitch + channel;
        const float *w =
            row->w + row->terms[i].tap * (size_t)row->axis->kernel * row->w_pitch + channel;

        if (form.kernel)
            add_row(row, form, run, x, w, n_lanes, sums);
        else
            add_any_row(row, run, x, w, n_lanes, sums);
    }
    finish_run(row, form, run, channel, n_lanes, sums);
}

SPECIALISED void depthwise_run(const DepthwiseRow *row, Form form, Run run)
{
    EACH_VECTOR(channel, n_lanes, row->n_channels,
                depthwise_lanes(row, form, run, channel, n_lanes));
}

static uint32_t bits_below(int64_t n)
{
    return BIT(MIN(MAX(n, 0), 31)) - 1;
}

SPECIALISED void depthwise_form(const DepthwiseRow *shared, Form form, size_t begin, size_t end)
{
    const DepthwiseRow row = *shared; /* which no store can change */
    const WindowAxis *axis = row.axis;

    for (; begin < end; begin += RUN_PIXELS) {
        Run run = {begin, MIN(end - begin, (size_t)RUN_PIXELS),
                   (int64_t)begin * axis->stride - axis->pad_begin};
        int64_t n_read = ((int64_t)run.n_pixels - 1) * axis->stride + axis->kernel;

        run.inside = bits_below(MIN(axis->n_in - run.start, n_read)) & ~bits_below(-run.start);
        /* The commonest kernel has a second form, for narrow images and the ends of rows. */
        if (form.kernel == 3 && run.n_pixels <= SHORT_RUN_PIXELS)
            depthwise_run(&row, (Form){form.kernel, form.stride, SHORT_RUN_PIXELS}, run);
        else
            depthwise_run(&row, form, run);
    }
}

#define FOR_EACH_FORM(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1) X(0, 0)

#define DEFINE_FORM(kernel, stride)                                                                \
    static __attribute__((noinline)) void depthwise_##kernel##_##stride(const DepthwiseRow *row,   \
                                                                        size_t begin, size_t end)  \
    {                                                                                              \
        depthwise_form(row, (Form){kernel, stride, RUN_PIXELS}, begin, end);                       \
    }
FOR_EACH_FORM(DEFINE_FORM)

static void depthwise(const DepthwiseRow *row, size_t begin, size_t end)
{
    const WindowAxis *axis = row->axis;

#define TRY_FORM(k, s)                                                                             \
    if (k == 0 || (axis->kernel == k && axis->stride == s && axis->dilation == 1)) {               \
        depthwise_##k##_##s(row, begin, end);                                                      \
        return;                                                                                    \
    }
    FOR_EACH_FORM(TRY_FORM)
}

static void gather(size_t n_channels, size_t n_terms, const ConvTerm *terms, const float *x,
                   size_t pixel_stride, const Epilogue *epilogue, float *y)
{
    for (size_t channel = 0; channel < n_channels; channel += VF32_LANES) {
        size_t n_lanes = MIN(n_channels - channel, (size_t)VF32_LANES);
        vf32 sum = {0};

        for (size_t i = 0; i < n_terms; i++)
            sum += lanes_load_f32(
                x + terms[i].pixel * pixel_stride + terms[i].tap * n_channels + channel, n_lanes);
        finish_lanes(epilogue, sum, 0, channel, n_lanes, y, 0);
    }
}

const ConvKernels ISA_NAME(conv_kernels) = {depthwise, gather};
