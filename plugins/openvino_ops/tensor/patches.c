/* ExtractImagePatches, which works channels-last between Transposes, as the poolings do. */
#include "common/perm.h"
#include "common/strided.h"
#include "common/window.h"
#include "openvino_ops/tensor/tensor.h"

static TenonStatus patches_read(const TenonCall *call, Window *out_window)
{
    TENON_TRY(require_rank(call, 0, "the image", 4));
    return window_read(call, 2, call->inputs[0]->dims + 1, NULL, out_window);
}

static TenonStatus patches_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    int64_t depth = TENON_UNKNOWN;
    Window window;

    TENON_TRY(patches_read(call, &window));

    const WindowAxis *rows = &window.axis[0], *columns = &window.axis[1];

    if (x->dims[3] >= 0 &&
        __builtin_mul_overflow(x->dims[3], rows->kernel * columns->kernel, &depth))
        return tenon_fail(call, TENON_OVERFLOW,
                          "patches of %" PRId64 " by %" PRId64 " are too large", rows->kernel,
                          columns->kernel);
    return tenon_set_shape(call, 0, LIST(int64_t, x->dims[0], rows->n_out, columns->n_out, depth));
}

typedef struct {
    const TenonCall *call;
    Window window;
} PatchesRun;

/* The position that @tap of window @at reads, or a negative one in the padding. */
static int64_t tap_position(const WindowAxis *axis, int64_t at, int64_t tap)
{
    int64_t position = at * axis->stride + tap * axis->dilation - axis->pad_begin;

    return position < axis->n_in ? position : -1;
}

/* The items are the patches. */
static TenonStatus patches_task(void *context, size_t begin, size_t end, size_t worker)
{
    const PatchesRun *run = context;
    const WindowAxis rows = run->window.axis[0], columns = run->window.axis[1];
    const TenonTensor *x = run->call->inputs[0], *y = run->call->outputs[0];
    size_t size = tenon_dtype_size(x->dtype), pixel_size = (size_t)x->dims[3] * size;
    char *to = (char *)y->data + begin * (size_t)y->dims[3] * size;

    (void)worker;
    for (int64_t patch = (int64_t)begin; patch < (int64_t)end; patch++) {
        int64_t band = patch / columns.n_out, first_row = band / rows.n_out * rows.n_in;

        for (int64_t i = 0; i < rows.kernel; i++) {
            int64_t row = tap_position(&rows, band % rows.n_out, i);

            for (int64_t j = 0; j < columns.kernel; j++, to += pixel_size) {
                int64_t column = tap_position(&columns, patch % columns.n_out, j);

                if (row < 0 || column < 0)
                    memset(to, 0, pixel_size);
                else
                    element_copy(to,
                                 (char *)x->data +
                                     (size_t)((first_row + row) * columns.n_in + column) *
                                         pixel_size,
                                 pixel_size);
            }
        }
    }
    return TENON_OK;
}

static TenonStatus patches_run(TenonCall *call)
{
    const TenonTensor *y = call->outputs[0];
    PatchesRun run = {call};

    TENON_TRY(patches_read(call, &run.window));
    return tenon_parallel_for(call, y->n_elements / (size_t)y->dims[3],
                              grain_for((size_t)y->dims[3]), patches_task, &run);
}

static const TenonOp patches_channels_last = {
    TENON_OP_INIT,
    .domain = "tenon",
    .name = "PatchesChannelsLast",
    .attributes = WINDOW_ATTRIBUTES,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = patches_infer,
    .run = patches_run,
    .expand = lower_unpack,
};

static TenonStatus extract_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *y = APPLY(patch, "tenon::PatchesChannelsLast",
                            perm_apply(patch, call->node->inputs[0], perm_to_channels_last(4)));

    TENON_TRY(require_rank(call, 0, "the image", 4));
    TENON_TRY(window_attrs_copy(call, y->producer));
    tenon_node_set_attr(y->producer, "kernel_shape", tenon_attr(call, "sizes"));
    tenon_node_set_attr(y->producer, "dilations", tenon_attr(call, "rates"));
    return lower_to(call, patch, perm_apply(patch, y, perm_to_channels_first(4)));
}

static const TenonOp extract_image_patches = {
    OPENVINO_OP("ExtractImagePatches"),
    .since = 3,
    .attributes = "sizes: ints, strides: ints, rates: ints, auto_pad: valid|same_upper|same_lower",
    .traits = TENON_PURE,
    .expand = extract_expand,
};

const TenonOp *const tensor_patches_ops[] = {&extract_image_patches, &patches_channels_last, NULL};
