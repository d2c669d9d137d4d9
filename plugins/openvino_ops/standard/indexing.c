/* Layers that read or write the places that other tensors name. */
#include "common/convert.h"
#include "openvino_ops/standard/standard.h"

#define SLICE_BOUNDS                                                                               \
    "start: integers value, stop: integers value, step: integers value, axes?: integers value"

/* Scatters to the slice's positions in the flattened data. */
static TenonStatus slice_scatter_expand(TenonCall *call, TenonGraph *patch)
{
    static const Twin slice = {"Slice", "02354", BIT(2) | BIT(3) | BIT(4) | BIT(5)};
    TenonOperand *x = call->node->inputs[0], *shape = APPLY(patch, "Shape", x),
                 *flat = INTS(patch, -1);
    TenonNode *places = twin_add(call, patch, &slice);

    tenon_node_set_input(
        places, 0, lower_reshape(patch, lower_count_to(patch, APPLY(patch, "Size", x)), shape));

    TenonOperand *y = APPLY(patch, "ScatterElements", APPLY(patch, "Reshape", x, flat),
                            APPLY(patch, "Reshape", places->outputs[0], flat),
                            APPLY(patch, "Reshape", call->node->inputs[1], flat));

    return lower_to(call, patch, lower_reshape(patch, y, shape));
}

/* Before opset 8, the batch axes of the result are one. */
static TenonStatus gather_nd_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *y = twin_add(call, patch, call->op->data)->outputs[0];
    int64_t n_batch_axes = tenon_attr(call, "batch_dims")->i;

    if (call->node->opset < 8 && n_batch_axes > 1) {
        TenonOperand *batch = APPLY(patch, "ReduceProd", lower_dims(patch, y, 0, n_batch_axes));

        y = lower_reshape(patch, y,
                          JOIN(patch, batch, lower_dims(patch, y, n_batch_axes, INT64_MAX)));
    }
    return lower_to(call, patch, y);
}

static TenonOperand *scatter(TenonGraph *patch, TenonOperand *x, TenonOperand *indices,
                             TenonOperand *updates, const char *reduction)
{
    TenonOperand *y = APPLY(patch, "ScatterND", x, indices, updates);

    tenon_node_set_string(y->producer, "reduction", reduction);
    return y;
}

#define REDUCTIONS "none|copy|sum|sub|prod|min|max"

static TenonStatus scatter_nd_expand(TenonCall *call, TenonGraph *patch)
{
    static const char *const reductions[] = {"none", "none", "add", "add", "mul", "min", "max"};
    const TenonAttr *reduction = tenon_attr(call, "reduction");
    TenonOperand *updates = call->node->inputs[2];

    /* For a single element, the update may be a vector of one. */
    if (call->inputs[1]->rank == 1 && updates->type->rank == 1 &&
        call->inputs[1]->dims[0] == call->inputs[0]->rank)
        updates = APPLY(patch, "Squeeze", updates, INTS(patch, 0));
    if (strcmp(reduction->s, "sub") == 0)
        updates = APPLY(patch, "Neg", updates);
    return lower_to(call, patch,
                    scatter(patch, call->node->inputs[0], input_as_indices(call, patch, 1), updates,
                            reductions[reduction->i]));
}

/* A spare last segment takes the rows beyond num_segments. Each segment starts as one of its rows,
 * so only an empty one keeps the fill. */
static TenonStatus segment_max_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0], *ids = input_as_list(call, patch, 1);
    TenonOperand *one = INTS(patch, 1), *n_segments = input_as_list(call, patch, 2);
    double lowest, highest;

    convert_range(x->type->dtype, &lowest, &highest);
    if (!n_segments)
        n_segments =
            APPLY(patch, "Add", APPLY(patch, "ReduceMax", JOIN(patch, INTS(patch, -1), ids)), one);

    TenonOperand *fill =
        lower_scalar(patch, x->type->dtype, tenon_attr(call, "fill_mode")->i ? lowest : 0);
    TenonOperand *shape =
        JOIN(patch, APPLY(patch, "Add", n_segments, one), lower_dims(patch, x, 1, INT64_MAX));
    TenonOperand *rows = APPLY(patch, "Unsqueeze", APPLY(patch, "Min", ids, n_segments), one);
    TenonOperand *y = scatter(patch, APPLY(patch, "Expand", fill, shape), rows, x, "none");

    y = scatter(patch, y, rows, x, "max");
    return lower_to(call, patch, APPLY(patch, "Slice", y, INTS(patch, 0), n_segments));
}

/* Appends an entry at column 0 of each empty row, and sorts all by their places. */
static TenonStatus fill_empty_rows_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *shape = input_as_list(call, patch, 1), *first = INTS(patch, 0),
                 *second = INTS(patch, 1);
    TenonOperand *indices = input_as(call, patch, 2, TENON_I64);
    TenonOperand *rows = APPLY(patch, "Slice", indices, first, second, second);
    TenonOperand *is_empty = APPLY(patch, "Expand", lower_scalar(patch, TENON_BOOL, 1),
                                   APPLY(patch, "Gather", shape, first));

    TENON_TRY(require_shape(call, 1, "dense_shape", LIST(int64_t, 2)));
    TENON_TRY(require_shape(call, 2, "the indices", LIST(int64_t, TENON_UNKNOWN, 2)));
    is_empty = scatter(
        patch, is_empty, rows,
        APPLY(patch, "Expand", lower_scalar(patch, TENON_BOOL, 0), lower_dims(patch, rows, 0, 1)),
        "none");

    TenonOperand *added =
        APPLY(patch, "Mul", APPLY(patch, "Transpose", APPLY(patch, "NonZero", is_empty)),
              INTS(patch, 1, 0));
    TenonOperand *values =
        JOIN(patch, call->node->inputs[0],
             APPLY(patch, "Expand", call->node->inputs[3], lower_dims(patch, added, 0, 1)));
    TenonOperand *width = APPLY(patch, "Max", APPLY(patch, "Gather", shape, second), second);

    indices = JOIN(patch, indices, added);

    TenonOperand *keys =
        APPLY(patch, "Neg", APPLY(patch, "MatMul", indices, JOIN(patch, width, second)));
    TenonOperand *order = largest_first(patch, keys, APPLY(patch, "Shape", keys));

    lower_output(call, patch, 1, APPLY(patch, "Gather", values, order));
    lower_output(call, patch, 2, is_empty);
    return lower_to(
        call, patch,
        lower_cast(patch, APPLY(patch, "Gather", indices, order), call->outputs[0]->dtype));
}

static TenonStatus unique_infer_types(TenonCall *call)
{
    TENON_TRY(element_type_set(call, 1, "index_element_type"));
    TENON_TRY(element_type_set(call, 2, "index_element_type"));
    return element_type_set(call, 3, "count_element_type");
}

static TenonStatus unique_expand(TenonCall *call, TenonGraph *patch)
{
    TenonNode *unique = twin_add(call, patch, call->op->data);
    int64_t axis;

    if (tenon_input(call, 1)) {
        TENON_TRY(constant_axis_read(call, 1, &axis));
        tenon_node_set_int(unique, "axis", axis);
    }
    for (size_t i = 1; i < call->n_outputs; i++)
        lower_output(call, patch, i,
                     lower_cast(patch, unique->outputs[i], call->outputs[i]->dtype));
    return lower_to(call, patch, unique->outputs[0]);
}

const TenonOp *const standard_indexing_ops[] = {
    LAYER("Slice", twin_expand, .signature = "x: T, " SLICE_BOUNDS " -> y: T",
          TWIN("Slice", "01243", BIT(1) | BIT(2) | BIT(3) | BIT(4))),
    LAYER("SliceScatter", slice_scatter_expand,
          .signature = "x: T, updates: T, " SLICE_BOUNDS " -> y: T"),
    LAYER("GatherElements", twin_expand, .signature = "x: T, indices: integers -> y: T",
          .attributes = "axis: int",
          TWIN("GatherElements", .indices = BIT(1), .attrs = {{"axis"}})),
    LAYER("GatherND", gather_nd_expand, .signature = "x: T, indices: integers -> y: T",
          .attributes = "batch_dims: int = 0",
          TWIN("GatherND", .indices = BIT(1), .attrs = {{"batch_dims"}})),
    LAYER("ScatterNDUpdate", scatter_nd_expand,
          .signature = "x: T, indices: integers, updates: T -> y: T",
          .attributes = "reduction: " REDUCTIONS " = none"),
    LAYER("SegmentMax", segment_max_expand, .dtypes = TENON_NUMBERS,
          .signature = "x: T, segment_ids: integers, num_segments?: integers value -> y: T",
          .attributes = "fill_mode: zero|lowest"),
    LAYER("SparseFillEmptyRows", fill_empty_rows_expand, .dtypes = TENON_NUMBERS,
          .signature = "values: T, dense_shape: int32|int64 value, indices: I=int32|int64, "
                       "default_value: T -> filled_indices: I, filled_values: T, was_empty: bool"),
    LAYER("GridSample", twin_expand, .signature = "x: T, grid: floats -> y: T",
          .attributes = "align_corners: int = 0, mode: bilinear|bicubic|nearest = bilinear, "
                        "padding_mode: zeros|border|reflection = zeros",
          .dtypes = TENON_NUMBERS,
          TWIN("GridSample", .attrs = {{"align_corners"}, {"mode"}, {"padding_mode"}})),
    LAYER("Unique", unique_expand, .dtypes = TENON_NUMBERS | BOOLS,
          .signature = "x: T, axis?: integers value -> y: T, indices: int32|int64, "
                       "inverse: int32|int64, counts: int32|int64",
          .attributes = "sorted: int = 1, index_element_type: string = i64, "
                        "count_element_type: string = i64",
          .infer_types = unique_infer_types, TWIN("Unique", "0", .attrs = {{"sorted"}})),
    NULL,
};
