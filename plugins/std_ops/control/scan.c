/* Scan: runs a body over the slices of some tensors, carrying states of fixed shapes.
 *
 *   node   (states..., scanned...) -> (states..., stacked...)
 *   body   (states..., slices...)  -> (states..., slices...)
 *
 * In opset 8 every tensor has a leading batch axis, whose entries are scanned one by one, each to
 * a length that an extra first input may give. */
#include "common/shape.h"
#include "common/util.h"
#include "std_ops/control/control.h"
#include "std_ops/control/stack.h"
#include "std_ops/control/subgraph.h"
#include "std_ops/sequence/columns.h"

/* One of the body's inputs, and the node's input that it is cut from. */
typedef struct {
    const TenonTensor *whole;
    int axis, n_axes; /* those that the cut removes */
    bool is_reversed;
    TenonTensor slice;
    int64_t dims[TENON_MAX_RANK];
} Feed;

typedef struct {
    const TenonGraph *body;
    bool is_batched;
    size_t n_states;
    int64_t n_batches, length; /* perhaps unknown before `run` */
    const TenonAttr *output_axes, *output_directions;
    Feed *feeds;
    const TenonValue **inputs, **results; /* the body's */
} Scan;

static bool is_batched(const TenonCall *call)
{
    return call->op->since < 9;
}

static const char *input_directions_name(const TenonCall *call)
{
    return is_batched(call) ? "directions" : "scan_input_directions";
}

/* Sets up @index of the body's inputs. Whether its dims fit the others' is for scan_measure(). */
static TenonStatus feed_init(const TenonCall *call, const Scan *scan, size_t index)
{
    const TenonTensor *whole = call->inputs[scan->is_batched + index];
    bool is_scanned = index >= scan->n_states;
    Feed *feed = &scan->feeds[index];

    feed->whole = whole;
    feed->n_axes = scan->is_batched + is_scanned;
    feed->slice = (TenonTensor){TENON_VALUE_INIT, .dtype = whole->dtype, .rank = TENON_UNKNOWN,
                                .dims = feed->dims};
    scan->inputs[index] = &feed->slice;
    if (whole->rank < 0)
        return TENON_OK;
    if (whole->rank < feed->n_axes)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "input %zu must have rank %d or more, but is %s",
                          scan->is_batched + index, feed->n_axes, tenon_describe(call, whole));
    if (is_scanned) {
        size_t nth = index - scan->n_states;

        feed->is_reversed = attr_int_or(tenon_attr(call, input_directions_name(call)), nth, 0);
        TENON_TRY(axis_resolve(call, attr_int_or(tenon_attr(call, "scan_input_axes"), nth, 0),
                               whole->rank, &feed->axis));
    }
    feed->slice.rank = dims_splice(whole, feed->axis, feed->n_axes, 0, NULL, feed->dims);
    feed->slice.n_elements = MAX(dims_product(feed->dims, 0, feed->slice.rank), 0);
    return TENON_OK;
}

static TenonStatus scan_init(Scan *scan, TenonCall *call)
{
    const TenonGraph *body = tenon_attr(call, "body")->graph;

    *scan = (Scan){
        .body = body,
        .is_batched = is_batched(call),
        .n_states = body->n_inputs - tenon_attr(call, "num_scan_inputs")->i,
        .n_batches = is_batched(call) ? TENON_UNKNOWN : 1,
        .length = TENON_UNKNOWN,
        .output_axes = tenon_attr(call, "scan_output_axes"),
        .output_directions = tenon_attr(call, "scan_output_directions"),
        .feeds = tenon_alloc(call, body->n_inputs, sizeof *scan->feeds),
        .inputs = tenon_alloc(call, body->n_inputs, sizeof *scan->inputs),
        .results = tenon_alloc(call, body->n_outputs, sizeof *scan->results),
    };
    if (!scan->feeds || !scan->inputs || !scan->results)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < body->n_inputs; i++)
        TENON_TRY(feed_init(call, scan, i));
    return TENON_OK;
}

static TenonStatus share_dim(const TenonCall *call, const char *what, const TenonTensor *x,
                             int axis, int64_t *dim)
{
    if (!dims_agree(*dim, x->dims[axis]))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the inputs must share one %s, but it is %" PRId64
                          " and then axis %d of %s",
                          what, *dim, axis, tenon_describe(call, x));
    if (*dim < 0)
        *dim = x->dims[axis];
    return TENON_OK;
}

static TenonStatus scan_measure(const TenonCall *call, Scan *scan)
{
    for (size_t i = 0; i < scan->body->n_inputs; i++) {
        const Feed *feed = &scan->feeds[i];

        if (feed->whole->rank < 0)
            continue;
        if (scan->is_batched)
            TENON_TRY(share_dim(call, "batch size", feed->whole, 0, &scan->n_batches));
        if (i >= scan->n_states)
            TENON_TRY(share_dim(call, "length", feed->whole, feed->axis + scan->is_batched,
                                &scan->length));
    }
    return scan->is_batched ? require_shape(call, 0, "sequence_lens", 1, &scan->n_batches)
                            : TENON_OK;
}

/* How the slices of a stacked output are counted. */
static StackAxes stacked_axes(const Scan *scan, size_t output)
{
    if (scan->is_batched)
        return (StackAxes){0, 2, {scan->n_batches, scan->length}};
    return (StackAxes){
        attr_int_or(scan->output_axes, output - scan->n_states, 0), 1, {scan->length}};
}

static TenonStatus require_list(const TenonCall *call, const char *name, size_t n_values,
                                bool holds_flags)
{
    const TenonAttr *list = tenon_attr(call, name);

    if (list->n_values != 0 && list->n_values != n_values)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "%s must have %zu entries, but has %zu",
                          name, n_values, list->n_values);
    for (size_t i = 0; holds_flags && i < list->n_values; i++)
        if (list->ints[i] != 0 && list->ints[i] != 1)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "%s must hold 0 or 1, but holds %" PRId64, name, list->ints[i]);
    return TENON_OK;
}

static TenonStatus scan_check_node(const TenonCall *call)
{
    size_t n_fed = call->n_inputs - is_batched(call);
    int64_t n_scanned = tenon_attr(call, "num_scan_inputs")->i;

    if (n_scanned < 1 || (size_t)n_scanned > n_fed)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "num_scan_inputs must be from 1 to %zu, but is %" PRId64, n_fed,
                          n_scanned);

    size_t n_states = n_fed - n_scanned, n_results = MAX(call->n_outputs, n_states);

    TENON_TRY(require_subgraph(call, "body", is_batched(call), n_fed, n_results));
    TENON_TRY(require_list(call, "scan_input_axes", n_scanned, false));
    TENON_TRY(require_list(call, input_directions_name(call), n_scanned, true));
    TENON_TRY(require_list(call, "scan_output_axes", n_results - n_states, false));
    return require_list(call, "scan_output_directions", n_results - n_states, true);
}

static TenonStatus scan_infer_types(TenonCall *call)
{
    Scan scan;

    TENON_TRY(scan_check_node(call));
    TENON_TRY(scan_init(&scan, call));
    TENON_TRY(tenon_subgraph_infer(call, scan.body, scan.inputs, NULL));
    for (size_t i = 0; i < scan.body->n_outputs; i++) {
        const TenonValue *result = scan.body->outputs[i]->type;

        TENON_TRY(stack_set_type(call, i, result));
        if (i < scan.n_states)
            TENON_TRY(require_one_type(call, i, scan.inputs[i], result));
    }
    return TENON_OK;
}

static TenonStatus scan_infer(TenonCall *call)
{
    Scan scan;

    TENON_TRY(scan_init(&scan, call));
    TENON_TRY(scan_measure(call, &scan));
    for (size_t i = 0; i < call->n_outputs; i++) {
        if (i < scan.n_states)
            TENON_TRY(set_shared_shape(call, i, scan.feeds[i].whole, scan.feeds[i].whole));
        else
            TENON_TRY(
                stack_set_shape(call, i, scan.body->outputs[i]->type, stacked_axes(&scan, i)));
    }
    return TENON_OK;
}

/* Fills the slice of @feed from @position along the axes that it lacks. */
static const TenonTensor *feed_cut(const Feed *feed, size_t position)
{
    const TenonTensor *whole = feed->whole, *slice = &feed->slice;
    size_t width = dims_product(slice->dims, feed->axis, slice->rank);
    size_t row_length = dims_product(whole->dims, feed->axis, whole->rank);

    if (tenon_dtype_size(slice->dtype) == 0)
        memset(slice->data, 0, tenon_tensor_n_bytes(slice));
    columns_copy(slice->dtype, dims_product(slice->dims, 0, feed->axis), width,
                 (Columns){whole->data, row_length, position * width},
                 (Columns){slice->data, width});
    return slice;
}

static TenonStatus take_step(TenonCall *call, Scan *scan, Stacks *stacks, size_t batch, size_t step,
                             size_t n_steps)
{
    size_t forward = batch * scan->length + step;
    size_t backward = batch * scan->length + n_steps - 1 - step;

    for (size_t i = scan->n_states; i < scan->body->n_inputs; i++)
        feed_cut(&scan->feeds[i], scan->feeds[i].is_reversed ? backward : forward);
    TENON_TRY(tenon_subgraph_run(call, scan->body, scan->inputs, scan->results));

    for (size_t i = 0; i < scan->n_states; i++) {
        if (!shapes_equal(scan->results[i], &scan->feeds[i].slice))
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "the body turns state %zu from %s into %s", i,
                              tenon_describe(call, &scan->feeds[i].slice),
                              tenon_describe(call, scan->results[i]));
        scan->inputs[i] = scan->results[i];
    }
    for (size_t i = scan->n_states; i < call->n_outputs; i++) {
        bool is_reversed = attr_int_or(scan->output_directions, i - scan->n_states, 0);

        TENON_TRY(stacks_put(stacks, i, is_reversed ? backward : forward, scan->results[i]));
    }
    return TENON_OK;
}

static TenonStatus scan_batch(TenonCall *call, Scan *scan, Stacks *stacks, size_t batch)
{
    const TenonTensor *lengths = scan->is_batched ? call->inputs[0] : NULL;
    int64_t n_steps = lengths ? tensor_int_at(lengths, batch) : scan->length;

    if (n_steps < 0 || n_steps > scan->length)
        return tenon_fail(call, TENON_INVALID_DATA,
                          "sequence_lens[%zu] must be from 0 to %" PRId64 ", but is %" PRId64,
                          batch, scan->length, n_steps);
    for (size_t i = 0; i < scan->n_states; i++)
        scan->inputs[i] = feed_cut(&scan->feeds[i], batch);
    for (int64_t step = 0; step < n_steps; step++)
        TENON_TRY(take_step(call, scan, stacks, batch, step, n_steps));
    for (size_t i = 0; i < scan->n_states; i++)
        TENON_TRY(stacks_put(stacks, i, batch, scan->inputs[i]));
    return tenon_check_cancelled(call);
}

static TenonStatus scan_run(TenonCall *call)
{
    STACKS_AUTO stacks = {0};
    Scan scan;

    TENON_TRY(stacks_init(&stacks, call));
    TENON_TRY(scan_init(&scan, call));
    TENON_TRY(scan_measure(call, &scan));
    for (size_t i = 0; i < scan.body->n_inputs; i++) {
        TenonTensor *slice = &scan.feeds[i].slice;

        slice->data = tenon_alloc(call, tenon_tensor_n_bytes(slice), 1);
        if (!slice->data)
            return TENON_OUT_OF_MEMORY;
    }
    for (int64_t batch = 0; batch < scan.n_batches; batch++)
        TENON_TRY(scan_batch(call, &scan, &stacks, batch));

    bool has_run = scan.body->n_outputs > 0 && scan.results[0];

    if (!has_run)
        TENON_TRY(tenon_subgraph_infer(call, scan.body, scan.inputs, scan.results));
    for (size_t i = 0; i < call->n_outputs; i++) {
        if (i < scan.n_states)
            TENON_TRY(stacks_emit(&stacks, i, &scan.feeds[i].slice,
                                  (StackAxes){0, scan.is_batched, {scan.n_batches}}));
        else
            TENON_TRY(stacks_emit(&stacks, i, scan.results[i], stacked_axes(&scan, i)));
    }
    return TENON_OK;
}

static const TenonOp batched_scan_op = {
    TENON_OP_INIT,
    .name = "Scan",
    .since = 8,
    .until = 8,
    .signature = "sequence_lens?: integers, inputs...: tensor -> outputs...: tensor",
    .attributes = "body: graph, num_scan_inputs: int, directions?: ints",
    .traits = TENON_PARTIAL_INPUTS,
    .infer_types = scan_infer_types,
    .infer = scan_infer,
    .run = scan_run,
};

static const TenonOp scan_op = {
    TENON_OP_INIT,
    .name = "Scan",
    .since = 9,
    .signature = "inputs...: tensor -> outputs...: tensor",
    .attributes = "body: graph, num_scan_inputs: int, scan_input_axes?: ints, "
                  "scan_input_directions?: ints, scan_output_axes?: ints, "
                  "scan_output_directions?: ints",
    .traits = TENON_PARTIAL_INPUTS,
    .infer_types = scan_infer_types,
    .infer = scan_infer,
    .run = scan_run,
};

const TenonOp *const scan_ops[] = {&batched_scan_op, &scan_op, NULL};
