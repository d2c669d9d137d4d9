/* Operators that take evenly spaced positions along axes: Slice and ReverseSequence. */
#include "std_ops/movement/movement.h"

enum { DATA, STARTS, ENDS, AXES, STEPS };

/* What is taken along each axis of the input. */
typedef struct {
    int64_t first[TENON_MAX_RANK], step[TENON_MAX_RANK], count[TENON_MAX_RANK];
} Selection;

static int64_t bound_resolve(int64_t bound, int64_t dim, int64_t least, int64_t most)
{
    return MIN(MAX(bound < 0 ? bound + dim : bound, least), most);
}

/* Narrows @axis, which is whole so far. */
static void selection_narrow(Selection *selection, int64_t axis, int64_t start, int64_t end,
                             int64_t step)
{
    int64_t dim = selection->count[axis];

    if (dim < 0) {
        if (start != 0 || end != INT64_MAX || step != 1)
            selection->count[axis] = TENON_UNKNOWN;
        return;
    }
    start = bound_resolve(start, dim, 0, step > 0 ? dim : dim - 1);
    end = step > 0 ? bound_resolve(end, dim, 0, dim) : bound_resolve(end, dim, -1, dim - 1);
    selection->first[axis] = start;
    selection->count[axis] = (int64_t)steps_between(start, end, step);
    selection->step[axis] = selection->count[axis] > 1 ? step : 1;
}

static Selection selection_of_all(const TenonTensor *x)
{
    Selection selection = {0};

    for (int axis = 0; axis < x->rank; axis++) {
        selection.step[axis] = 1;
        selection.count[axis] = x->dims[axis];
    }
    return selection;
}

static TenonStatus selection_read(const TenonCall *call, Selection *out_selection)
{
    IntList starts, ends, axes, steps;

    TENON_TRY(int_list_read(call, STARTS, "starts", &starts));
    TENON_TRY(int_list_read(call, ENDS, "ends", &ends));
    TENON_TRY(int_list_read(call, STEPS, NULL, &steps));
    TENON_TRY(axes_read(call, AXES, starts.n, &axes));
    if (!starts.is_given || !ends.is_given)
        return tenon_fail(call, TENON_INVALID_GRAPH, "needs both starts and ends");
    if (ends.n != starts.n || axes.n != starts.n || (steps.n > 0 && steps.n != starts.n))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "has %d starts, %d ends, %d axes and %d steps", starts.n, ends.n, axes.n,
                          steps.n);

    *out_selection = selection_of_all(call->inputs[DATA]);
    for (int i = 0; i < axes.n; i++) {
        int64_t step = steps.n > 0 ? steps.at[i] : 1;

        if (step == 0)
            return tenon_fail(call, TENON_INVALID_DATA, "steps[%d] is 0", i);
        selection_narrow(out_selection, axes.at[i], starts.at[i], ends.at[i], step);
    }
    return TENON_OK;
}

/* Tells the planner if the selection is a block: neighbouring columns of neighbouring rows. */
static TenonStatus selection_declare(TenonCall *call, const Selection *selection)
{
    const TenonTensor *x = call->inputs[DATA];
    bool has_many_rows = false;
    int64_t offset = 0;

    if (x->n_elements == 0 || call->outputs[0]->n_elements == 0)
        return TENON_OK;
    for (int axis = 0; axis < x->rank; axis++) {
        if (selection->step[axis] != 1 ||
            (has_many_rows && axis < x->rank - 1 && selection->count[axis] < x->dims[axis]))
            return TENON_OK;
        has_many_rows |= selection->count[axis] > 1;
        offset = offset * x->dims[axis] + selection->first[axis];
    }
    return tenon_output_is_part(call, 0, DATA, (size_t)offset);
}

static TenonStatus slice_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[DATA];
    Selection selection;

    for (size_t input = STARTS; input <= STEPS; input++)
        if (x->rank < 0 || !input_is_settled(call, input))
            return output_open_axes(call, AXES);
    TENON_TRY(selection_read(call, &selection));
    TENON_TRY(tenon_set_shape(call, 0, x->rank, selection.count));
    return selection_declare(call, &selection);
}

static TenonStatus slice_prepare(TenonCall *call)
{
    const TenonTensor *x = call->inputs[DATA];
    int64_t src_strides[TENON_MAX_RANK], dst_strides[TENON_MAX_RANK];
    Strided copy = {.element_size = element_size_of(x)};
    Selection selection;

    TENON_TRY(selection_read(call, &selection));
    strides_of_tensor(x, src_strides);
    strides_of_tensor(call->outputs[0], dst_strides);
    for (int axis = 0; axis < x->rank; axis++) {
        strided_advance(&copy, selection.first[axis] * src_strides[axis], 0);
        strided_add_axis(&copy, selection.count[axis], selection.step[axis] * src_strides[axis],
                         dst_strides[axis]);
    }
    return movement_set_plan(call, &copy);
}

static const TenonOp slice = {
    TENON_OP_INIT,
    .name = "Slice",
    .signature = "data: T pitched, starts?: int32|int64 value, ends?: int32|int64 value, "
                 "axes?: int32|int64 value, steps?: int32|int64 value -> output: T pitched",
    .attributes = "starts?: ints, ends?: ints, axes?: ints",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = slice_infer,
    .prepare = slice_prepare,
    .run = movement_run_plan,
    .expand = lower_unpack,
};

static TenonStatus reverse_sequence_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[DATA];
    int64_t batch = tenon_attr(call, "batch_axis")->i, time = tenon_attr(call, "time_axis")->i;

    if (!(batch == 0 && time == 1) && !(batch == 1 && time == 0))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "batch_axis is %" PRId64 " and time_axis is %" PRId64
                          ", but one must be 0 and the other 1",
                          batch, time);
    if (x->rank < 2)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "the input, %s, needs batch and time axes",
                          tenon_describe(call, x));
    TENON_TRY(require_shape(call, 1, "sequence_lens", 1, &x->dims[batch]));
    return tenon_infer_like_input(call);
}

static TenonStatus reverse_sequence_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[DATA];
    int64_t batch = tenon_attr(call, "batch_axis")->i, time = 1 - batch, strides[TENON_MAX_RANK];

    strides_of_dims(x->rank, x->dims, strides);
    TENON_TRY(output_copy_input(call));
    for (int64_t sample = 0; sample < x->dims[batch]; sample++) {
        int64_t length = tensor_int_at(call->inputs[1], (size_t)sample);
        Strided copy = {.element_size = element_size_of(x)};

        if (length < 0 || length > x->dims[time])
            return tenon_fail(call, TENON_INVALID_DATA,
                              "sequence_lens[%" PRId64 "] is %" PRId64
                              ", but must be from 0 to %" PRId64,
                              sample, length, x->dims[time]);
        strided_advance(&copy, sample * strides[batch] + (length - 1) * strides[time],
                        sample * strides[batch]);
        strided_add_axis(&copy, length, -strides[time], strides[time]);
        strided_add_axis(&copy, strides[1], 1, 1);
        TENON_TRY(strided_copy(call, &copy, x->data, call->outputs[0]->data));
    }
    return TENON_OK;
}

static const TenonOp reverse_sequence = {
    TENON_OP_INIT,
    .name = "ReverseSequence",
    .since = 10,
    .signature = "input: T, sequence_lens: int32|int64 -> Y: T",
    .attributes = "batch_axis: int = 1, time_axis: int = 0",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = reverse_sequence_infer,
    .run = reverse_sequence_run,
    .expand = lower_unpack,
};

const TenonOp *const slice_ops[] = {&slice, &reverse_sequence, NULL};
