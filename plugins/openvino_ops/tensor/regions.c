/* Poolings whose regions follow from the output's size: AdaptiveAvgPool, AdaptiveMaxPool and
 * AvgPoolBackprop. Their private forms work channels-last between Transposes. */
#include "common/perm.h"
#include "common/rules.h"
#include "openvino_ops/tensor/region_walk.h"
#include "openvino_ops/tensor/tensor.h"

enum { DATA, SIZES };
enum { VALUES, INDICES };

/* Gives the outputs the dims of the channels-last data, but the spatial ones that input SIZES lists
 * after its first @n_skipped. */
static TenonStatus resized_infer(TenonCall *call, int n_skipped)
{
    const TenonTensor *x = call->inputs[DATA], *sizes = call->inputs[SIZES];
    int64_t dims[TENON_MAX_RANK];

    if (x->rank < 0)
        return TENON_OK;
    if (x->rank < 3)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "input 0 is %s, but needs batch, channel and spatial axes",
                          tenon_describe(call, x));
    TENON_TRY(
        require_shape(call, SIZES, "the output's shape", LIST(int64_t, n_skipped + x->rank - 2)));
    memcpy(dims, x->dims, (size_t)x->rank * sizeof *dims);
    for (int i = 0; i < x->rank - 2; i++) {
        dims[i + 1] = sizes->data ? tensor_int_at(sizes, (size_t)n_skipped + i) : TENON_UNKNOWN;
        if (sizes->data && (dims[i + 1] < 0 || (dims[i + 1] > 0 && x->dims[i + 1] == 0)))
            return tenon_fail(call, TENON_INVALID_DATA,
                              "spatial axis %d cannot go from a size of %" PRId64 " to %" PRId64, i,
                              MAX(x->dims[i + 1], -1), dims[i + 1]);
    }
    for (size_t i = 0; i < call->n_outputs; i++)
        TENON_TRY(tenon_set_shape(call, i, x->rank, dims));
    return TENON_OK;
}

static TenonStatus adaptive_infer(TenonCall *call)
{
    return resized_infer(call, 0);
}

/* Position i covers floor(i * n_in / n_out) up to ceil((i + 1) * n_in / n_out). */
static TenonStatus adaptive_prepare(TenonCall *call)
{
    Regions *regions;

    TENON_TRY(regions_prepare(call, &regions));
    regions->finds_maximum = call->op->data != NULL;
    for (RegionAxis *axis = regions->axis; axis < regions->axis + regions->n_axes; axis++) {
        for (size_t i = 0, first = 0, rest = 0; i < axis->n_out; i++) {
            size_t n = divide_up(rest + axis->n_in, axis->n_out);

            axis->spans[i] = (RegionSpan){first, n, 1 / (double)n};
            first += (rest + axis->n_in) / axis->n_out;
            rest = (rest + axis->n_in) % axis->n_out;
        }
    }
    return TENON_OK;
}

/* Yields the rank of the data, which also shows in input SIZES: that has @n_missing dims fewer. */
static TenonStatus rank_read(const TenonCall *call, int n_missing, int *out_rank)
{
    int64_t rank = call->inputs[DATA]->rank, n_sizes = input_length(call, SIZES);

    TENON_TRY(require_known(call, rank >= 0 || n_sizes >= 0, "the rank of the data"));
    rank = rank >= 0 ? rank : MIN(n_sizes, TENON_MAX_RANK + 1) + n_missing;
    if (rank < 3 || rank > TENON_MAX_RANK)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the data, of rank %" PRId64 ", needs batch, channel and spatial axes",
                          rank);
    *out_rank = (int)rank;
    return require_shape(call, SIZES, "the output's shape", LIST(int64_t, rank - n_missing));
}

/* Builds the private @opcode between Transposes, and yields that node. */
static TenonNode *between_transposes(const TenonCall *call, TenonGraph *patch, const char *opcode,
                                     int rank)
{
    TenonDType dtype = call->inputs[DATA]->dtype;
    TenonOperand *inputs[] = {
        perm_apply(patch, call->node->inputs[DATA], perm_to_channels_last(rank)),
        call->node->inputs[SIZES]};
    size_t n_outputs = 1 + node_output_is_read(call->node, INDICES);
    TenonNode *node = tenon_graph_add_node(patch, opcode, TENON_NEWEST_OPSET, NULL, N_ITEMS(inputs),
                                           inputs, n_outputs, NULL);

    for (size_t i = 0; i < n_outputs; i++)
        output_from(call, patch, i,
                    perm_apply(patch, node->outputs[i], perm_to_channels_first(rank)),
                    i == INDICES ? TENON_I64 : dtype);
    return node;
}

/* The standard pooling that does the job if the regions are all alike, or else NULL. */
static TenonOperand *even_pooling(const TenonCall *call, TenonGraph *patch, bool finds_maximum)
{
    const TenonTensor *x = call->inputs[DATA], *sizes = call->inputs[SIZES];
    int64_t kernel[WINDOW_MAX_AXES];
    bool is_global = true, is_even = true;

    if (!tenon_input_is_constant(call, SIZES) || x->rank < 0 ||
        node_output_is_read(call->node, INDICES))
        return NULL;
    for (size_t i = 0; i < sizes->n_elements; i++) {
        int64_t n_in = x->dims[i + 2], n_out = tensor_int_at(sizes, i);

        is_global &= n_out == 1 && n_in != 0;
        is_even &= n_in > 0 && n_in <= WINDOW_MAX_EXTENT && n_out > 0 && n_in % n_out == 0;
        kernel[i] = is_even ? n_in / n_out : 0;
    }
    if (is_global)
        return APPLY(patch, finds_maximum ? "GlobalMaxPool" : "GlobalAveragePool",
                     call->node->inputs[DATA]);
    if (!is_even)
        return NULL;

    TenonOperand *y =
        APPLY(patch, finds_maximum ? "MaxPool" : "AveragePool", call->node->inputs[DATA]);

    tenon_node_set_ints(y->producer, "kernel_shape", sizes->n_elements, kernel);
    tenon_node_set_ints(y->producer, "strides", sizes->n_elements, kernel);
    return y;
}

static TenonStatus adaptive_expand(TenonCall *call, TenonGraph *patch)
{
    bool finds_maximum = call->op->data != NULL;
    int rank;

    TENON_TRY(rank_read(call, 2, &rank));
    if (lower_widen(call, patch) != TENON_DECLINED)
        return TENON_OK;

    TenonOperand *y = even_pooling(call, patch, finds_maximum);

    if (y)
        lower_output(call, patch, VALUES, y);
    else
        between_transposes(call, patch,
                           finds_maximum ? "tenon::AdaptiveMaxPoolChannelsLast"
                                         : "tenon::AdaptiveAvgPoolChannelsLast",
                           rank);
    return TENON_OK;
}

static TenonStatus adaptive_max_infer_types(TenonCall *call)
{
    return element_type_set(call, INDICES, "index_element_type");
}

/* Reads the forward pooling, which must give the shape of the data, the deltas. */
static TenonStatus backprop_read(const TenonCall *call, Window *out_window)
{
    const TenonTensor *deltas = call->inputs[DATA], *y = call->outputs[0];

    TENON_TRY(window_read(call, y->rank - 2, y->dims + 1, NULL, out_window));
    for (int i = 0; i < out_window->n_axes; i++)
        if (!dims_agree(out_window->axis[i].n_out, deltas->dims[i + 1]))
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "on spatial axis %d the pooling gives %" PRId64
                              " positions, but the deltas have %" PRId64,
                              i, out_window->axis[i].n_out, deltas->dims[i + 1]);
    return TENON_OK;
}

static TenonStatus backprop_infer(TenonCall *call)
{
    const TenonTensor *deltas = call->inputs[DATA], *shape = call->inputs[SIZES];
    Window window;

    TENON_TRY(resized_infer(call, 2));
    if (deltas->rank < 0 || !shape->data)
        return TENON_OK;

    int64_t stated[] = {tensor_int_at(shape, 0), tensor_int_at(shape, 1)};
    int64_t found[] = {deltas->dims[0], last_dim(deltas)};

    for (size_t i = 0; i < N_ITEMS(found); i++)
        if (found[i] >= 0 && found[i] != stated[i])
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "forward_shape[%zu] is %" PRId64 ", but the deltas have %" PRId64, i,
                              stated[i], found[i]);
    return backprop_read(call, &window);
}

/* A position gets a share of each window that covers it. */
static void backprop_axis_fill(const WindowAxis *window, bool counts_padding, RegionAxis *axis)
{
    for (int64_t at = 0; at < window->n_in; at++) {
        int64_t padded = at + window->pad_begin;
        int64_t first =
            padded < window->kernel ? 0 : (padded - window->kernel) / window->stride + 1;
        int64_t end = MIN(padded / window->stride + 1, window->n_out);

        axis->spans[at] = (RegionSpan){(size_t)first, (size_t)MAX(end - first, 0), 1};
    }
    for (int64_t at = 0; at < window->n_out; at++) {
        int64_t start = at * window->stride - window->pad_begin;
        int64_t n_inside = MIN(start + window->kernel, window->n_in) - MAX(start, 0);

        axis->weights[at] = 1 / (double)(counts_padding ? window->kernel : MAX(n_inside, 1));
    }
}

static TenonStatus backprop_prepare(TenonCall *call)
{
    Regions *regions;
    Window window;

    TENON_TRY(backprop_read(call, &window));
    TENON_TRY(regions_prepare(call, &regions));
    for (int i = 0; i < regions->n_axes; i++) {
        RegionAxis *axis = &regions->axis[i];

        axis->weights = tenon_alloc(call, axis->n_in, sizeof *axis->weights);
        if (!axis->weights)
            return TENON_OUT_OF_MEMORY;
        backprop_axis_fill(&window.axis[i], tenon_attr(call, "count_include_pad")->i, axis);
    }
    return TENON_OK;
}

static TenonStatus backprop_expand(TenonCall *call, TenonGraph *patch)
{
    int rank;

    TENON_TRY(rank_read(call, 0, &rank));
    if (lower_widen(call, patch) != TENON_DECLINED)
        return TENON_OK;

    TenonNode *node = between_transposes(call, patch, "tenon::AvgPoolBackpropChannelsLast", rank);

    tenon_node_set_int(node, "count_include_pad", !tenon_attr(call, "exclude-pad")->i);
    return window_attrs_copy(call, node);
}

#define LAYER_OP(type, ...)                                                                        \
    (&(const TenonOp){OPENVINO_OP(type), .dtypes = TENON_FLOATS, .traits = TENON_PURE, __VA_ARGS__})

#define CHANNELS_LAST_OP(type, ...)                                                                \
    (&(const TenonOp){TENON_OP_INIT, .domain = "tenon", .name = type "ChannelsLast",               \
                      .dtypes = TENON_DTYPES(TENON_F32, TENON_F64),                                \
                      .traits = TENON_PURE | TENON_PARTIAL_INPUTS, .run = regions_run,             \
                      __VA_ARGS__})

#define RESIZING "data: T, sizes: integers value -> values: T"

static const bool maximum = true;

const TenonOp *const tensor_regions_ops[] = {
    LAYER_OP("AdaptiveAvgPool", .since = 8, .signature = RESIZING, .expand = adaptive_expand),
    LAYER_OP("AdaptiveMaxPool", .since = 8, .signature = RESIZING ", indices?: int32|int64",
             .attributes = "index_element_type: i32|i64 = i64", .data = &maximum,
             .infer_types = adaptive_max_infer_types, .expand = adaptive_expand),
    /* No opset has it. Its attributes are AvgPool's, and it takes the whole shape of that one's
     * input. */
    LAYER_OP("AvgPoolBackprop",
             .signature = "deltas: T, forward_shape: integers value -> output: T",
             .attributes = AUTO_PAD_ATTRIBUTE ", kernel: ints, strides?: ints, pads_begin?: ints, "
                                              "pads_end?: ints, exclude-pad: int = 1",
             .expand = backprop_expand),
    CHANNELS_LAST_OP("AdaptiveAvgPool", .signature = RESIZING, .infer = adaptive_infer,
                     .prepare = adaptive_prepare),
    CHANNELS_LAST_OP("AdaptiveMaxPool", .signature = RESIZING ", indices?: int64", .data = &maximum,
                     .infer = adaptive_infer, .prepare = adaptive_prepare),
    CHANNELS_LAST_OP("AvgPoolBackprop", .signature = RESIZING,
                     .attributes =
                         "auto_pad: NOTSET|SAME_UPPER|SAME_LOWER = NOTSET, kernel_shape: ints, "
                         "strides?: ints, pads?: ints, count_include_pad: int = 0",
                     .infer = backprop_infer, .prepare = backprop_prepare),
    NULL,
};
