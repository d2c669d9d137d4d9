/* Col2Im: adds sliding blocks back into the image that they came from. */
#include "common/window.h"
#include "std_ops/movement/combine.h"
#include "std_ops/movement/movement.h"

enum { COLUMNS, IMAGE_SHAPE, BLOCK_SHAPE };

typedef struct {
    Window window;
    Combine add;
    size_t n_taps, n_blocks, n_pixels;
} Folding;

static TenonStatus col2im_window(const TenonCall *call, Window *out_window)
{
    IntList image, block;

    TENON_TRY(dims_read(call, IMAGE_SHAPE, "image_shape", &image));
    TENON_TRY(dims_read(call, BLOCK_SHAPE, "block_shape", &block));
    if (image.n != block.n)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "image_shape has %d values, but block_shape has %d", image.n, block.n);
    for (int i = 0; i < image.n; i++)
        if (image.at[i] > WINDOW_MAX_EXTENT)
            return tenon_fail(call, TENON_LIMIT_EXCEEDED,
                              "image_shape[%d] is %" PRId64 ", above %d", i, image.at[i],
                              WINDOW_MAX_EXTENT);
    return window_read(call, image.n, image.at, block.at, out_window);
}

static TenonStatus col2im_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[COLUMNS];
    int64_t dims[TENON_MAX_RANK], n_taps = 1, n_blocks = 1;
    Window window;

    TENON_TRY(require_rank(call, COLUMNS, "the columns", 3));
    if (x->rank < 0 || !input_is_settled(call, IMAGE_SHAPE) ||
        !input_is_settled(call, BLOCK_SHAPE)) {
        int64_t n_axes = input_length(call, IMAGE_SHAPE);

        return n_axes < 0 ? TENON_OK : output_set_rank(call, 2 + n_axes);
    }
    TENON_TRY(col2im_window(call, &window));
    for (int i = 0; i < window.n_axes; i++) {
        TENON_TRY(dim_multiply(call, n_taps, window.axis[i].kernel, &n_taps));
        TENON_TRY(dim_multiply(call, n_blocks, window.axis[i].n_out, &n_blocks));
        dims[2 + i] = window.axis[i].n_in;
    }
    if ((x->dims[1] > 0 && x->dims[1] % n_taps != 0) || !dims_agree(x->dims[2], n_blocks))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the columns are %s, but the image has %" PRId64 " blocks of %" PRId64
                          " pixels",
                          tenon_describe(call, x), n_blocks, n_taps);
    dims[0] = x->dims[0];
    dims[1] = x->dims[1] < 0 ? TENON_UNKNOWN : x->dims[1] / n_taps;
    return tenon_set_shape(call, 0, 2 + window.n_axes, dims);
}

static TenonStatus col2im_prepare(TenonCall *call)
{
    const TenonTensor *x = call->inputs[COLUMNS], *y = call->outputs[0];
    Folding *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    plan->n_taps = (size_t)(x->dims[1] / y->dims[1]);
    plan->n_blocks = (size_t)x->dims[2];
    plan->n_pixels = (size_t)dims_product(y->dims, 2, y->rank);
    call->plan = plan;
    TENON_TRY(col2im_window(call, &plan->window));
    return combine_find(call, x->dtype, REDUCE_ADD, &plan->add);
}

/* The way from the blocks whose pixel @tap lies inside the image to those pixels. */
static Strided tap_route(const Folding *plan, size_t element_size, int64_t tap)
{
    int64_t n_taps = (int64_t)plan->n_taps, src_stride = (int64_t)plan->n_blocks;
    int64_t dst_stride = (int64_t)plan->n_pixels;
    Strided route = {.element_size = element_size};

    for (int i = 0; i < plan->window.n_axes; i++) {
        const WindowAxis *axis = &plan->window.axis[i];

        n_taps /= axis->kernel;
        src_stride /= axis->n_out;
        dst_stride /= axis->n_in;

        int64_t origin = tap / n_taps % axis->kernel * axis->dilation - axis->pad_begin;
        int64_t first = (int64_t)steps_between(origin, 0, axis->stride);
        int64_t end = MIN((int64_t)steps_between(origin, axis->n_in, axis->stride), axis->n_out);

        if (end <= first)
            return (Strided){element_size, .n_axes = 1, .axis = {{.n = 0}}};
        strided_advance(&route, first * src_stride, (origin + first * axis->stride) * dst_stride);
        strided_add_axis(&route, end - first, src_stride, axis->stride * dst_stride);
    }
    return route;
}

static void add_along(const Folding *plan, Strided *route, const char *src, char *dst)
{
    ptrdiff_t size = (ptrdiff_t)route->element_size;
    StridedAxis row = {1, size, size};

    if (route->n_axes > 0 && route->axis[route->n_axes - 1].src_step == size)
        row = strided_take_axis(route, route->n_axes - 1);
    for (size_t i = 0, n_rows = strided_count(route); i < n_rows; i++) {
        StridedPlace place = strided_place(route, i);

        plan->add(REDUCE_ADD, row.n, src + place.src, dst + place.dst, (size_t)row.dst_step);
    }
}

static TenonStatus col2im_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Folding *plan = call->plan;
    size_t size = element_size_of(call->outputs[0]);

    (void)worker;
    for (size_t plane = begin; plane < end; plane++) {
        const char *columns = call->inputs[COLUMNS]->data;
        char *image = (char *)call->outputs[0]->data + plane * plan->n_pixels * size;

        memset(image, 0, plan->n_pixels * size);
        for (size_t tap = 0; tap < plan->n_taps; tap++) {
            Strided route = tap_route(plan, size, (int64_t)tap);

            add_along(plan, &route, columns + (plane * plan->n_taps + tap) * plan->n_blocks * size,
                      image);
        }
    }
    return TENON_OK;
}

static TenonStatus col2im_run(TenonCall *call)
{
    const Folding *plan = call->plan;

    return tenon_parallel_for(call, call->outputs[0]->n_elements / plan->n_pixels,
                              grain_for(plan->n_taps * plan->n_blocks), col2im_task, call);
}

static const TenonOp col2im = {
    TENON_OP_INIT,
    .name = "Col2Im",
    .since = 18,
    .signature = "input: T, image_shape: int64 value, block_shape: int64 value -> output: T",
    .attributes = "dilations?: ints, pads?: ints, strides?: ints",
    .dtypes = TENON_NUMBERS | TENON_DTYPES(TENON_BOOL, TENON_C64, TENON_C128),
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = col2im_infer,
    .prepare = col2im_prepare,
    .run = col2im_run,
    .expand = lower_widen,
};

const TenonOp *const col2im_ops[] = {&col2im, NULL};
