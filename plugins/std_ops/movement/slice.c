/* Slice: evenly spaced positions along some axes. */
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

static TenonStatus slice_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[DATA];
    Selection selection;

    for (size_t input = STARTS; input <= STEPS; input++)
        if (x->rank < 0 || !input_is_settled(call, input))
            return output_open_axes(call, AXES);
    TENON_TRY(selection_read(call, &selection));
    return tenon_set_shape(call, 0, x->rank, selection.count);
}

static TenonStatus slice_prepare(TenonCall *call)
{
    const TenonTensor *x = call->inputs[DATA];
    int64_t src_strides[TENON_MAX_RANK], dst_strides[TENON_MAX_RANK];
    Strided copy = {.element_size = element_size_of(x)};
    Selection selection;

    TENON_TRY(selection_read(call, &selection));
    strides_of_dims(x->rank, x->dims, src_strides);
    strides_of_dims(x->rank, selection.count, dst_strides);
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
    .signature = "data: T, starts?: int32|int64 value, ends?: int32|int64 value, "
                 "axes?: int32|int64 value, steps?: int32|int64 value -> output: T",
    .attributes = "starts?: ints, ends?: ints, axes?: ints",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = slice_infer,
    .prepare = slice_prepare,
    .run = movement_run_plan,
    .expand = lower_unpack,
};

const TenonOp *const slice_ops[] = {&slice, NULL};
