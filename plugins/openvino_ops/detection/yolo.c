/* RegionYolo and ReorgYolo, lowered to standard operators. */
#include "openvino_ops/detection/detection.h"

/* With a softmax, as in YOLOv2, every region is there; without, only those in the mask. */
static int64_t count_regions(const TenonCall *call)
{
    return tenon_attr(call, "do_softmax")->i ? tenon_attr(call, "num")->i
                                             : (int64_t)tenon_attr(call, "mask")->n_values;
}

/* The dims of @x, with those from `axis` to `end_axis` made one. */
static TenonStatus flattened_dims(const TenonCall *call, TenonGraph *patch, TenonOperand *x,
                                  TenonOperand **out_dims)
{
    int first, last;

    TENON_TRY(axis_resolve(call, tenon_attr(call, "axis")->i, 4, &first));
    TENON_TRY(axis_resolve(call, tenon_attr(call, "end_axis")->i, 4, &last));
    if (first > last)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "axis %d comes after end_axis %d", first,
                          last);
    *out_dims = JOIN(patch, lower_dims(patch, x, 0, first),
                     APPLY(patch, "ReduceProd", lower_dims(patch, x, first, last + 1)),
                     lower_dims(patch, x, last + 1, 4));
    return TENON_OK;
}

/* A region's channels are x and y, the other coordinates, the objectness, and the classes. */
static TenonStatus region_expand(TenonCall *call, TenonGraph *patch)
{
    enum { CENTRE, SIZE, OBJECTNESS, CLASSES, N_PARTS };
    int64_t n_coords = tenon_attr(call, "coords")->i, n_classes = tenon_attr(call, "classes")->i;
    bool has_softmax = tenon_attr(call, "do_softmax")->i;
    TenonOperand *x = call->node->inputs[0], *dims = lower_dims(patch, x, 0, 4), *parts[N_PARTS];

    TENON_TRY(REQUIRE_COUNTS(call, 2, "coords"));
    TENON_TRY(REQUIRE_COUNTS(call, 0, "classes", "num"));

    int64_t n_regions = count_regions(call), n_entries = n_coords + 1 + n_classes;

    TENON_TRY(require_shape(call, 0, "data",
                            LIST(int64_t, -1, dims_times(n_regions, n_entries), -1, -1)));
    if (has_softmax)
        TENON_TRY(flattened_dims(call, patch, x, &dims));

    TenonOperand *shape = JOIN(patch, lower_dims(patch, x, 0, 1), INTS(patch, n_regions, n_entries),
                               lower_dims(patch, x, 2, TENON_MAX_RANK));
    TenonOperand *const *raw = lower_split(patch, lower_reshape(patch, x, shape), 2, N_PARTS,
                                           INTS(patch, 2, n_coords - 2, 1, n_classes));

    parts[CENTRE] = APPLY(patch, "Sigmoid", raw[CENTRE]);
    parts[SIZE] = raw[SIZE];
    parts[OBJECTNESS] = APPLY(patch, "Sigmoid", raw[OBJECTNESS]);
    parts[CLASSES] = APPLY(patch, has_softmax ? "Softmax" : "Sigmoid", raw[CLASSES]);
    if (has_softmax)
        tenon_node_set_int(parts[CLASSES]->producer, "axis", 2);
    return lower_to(call, patch,
                    lower_reshape(patch, lower_concat(patch, 2, N_PARTS, parts), dims));
}

static const TenonOp region_yolo = {
    DETECTION_OP("RegionYolo"),
    .signature = "data: T -> regions: T",
    .attributes = "coords: int, classes: int, num: int, do_softmax: int = 1, mask?: ints, "
                  "axis: int = 1, end_axis: int = -1, anchors?: floats",
    .expand = region_expand,
};

/* Darknet reads the input's memory as if it had fewer channels and more pixels. A SpaceToDepth of
 * that has the input's shape, and its memory is the output's. */
static TenonStatus reorg_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonAttr *strides = tenon_attr(call, "stride");
    const TenonTensor *data = call->inputs[0];
    int64_t stride = strides->n_values > 0 ? strides->ints[0] : 0;

    if (stride < 1 || stride > INT16_MAX)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "stride is %" PRId64 ", but must be from 1 to %d", stride, INT16_MAX);
    TENON_TRY(require_rank(call, 0, "data", 4));
    for (int axis = 1; axis < data->rank; axis++)
        if (data->dims[axis] > 0 && data->dims[axis] % (axis == 1 ? stride * stride : stride) != 0)
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "stride %" PRId64 " must divide the sides of %s, and its square the "
                              "channels",
                              stride, tenon_describe(call, data));

    TenonOperand *x = call->node->inputs[0], *dims = APPLY(patch, "Shape", x);
    TenonOperand *sides = INTS(patch, 1, 1, stride, stride);
    TenonOperand *channels = INTS(patch, 1, stride * stride, 1, 1);
    TenonOperand *wide = APPLY(patch, "Mul", APPLY(patch, "Div", dims, channels), sides);
    TenonOperand *deep = APPLY(patch, "Mul", APPLY(patch, "Div", dims, sides), channels);
    TenonOperand *y = APPLY(patch, "SpaceToDepth", lower_reshape(patch, x, wide));

    tenon_node_set_int(y->producer, "blocksize", stride);
    return lower_to(call, patch, lower_reshape(patch, y, deep));
}

static const TenonOp reorg_yolo = {
    OPENVINO_OP("ReorgYolo"),     .signature = "data: T -> reorganised: T",
    .attributes = "stride: ints", .dtypes = TENON_NUMBERS,
    .traits = TENON_PURE,         .expand = reorg_expand,
};

const TenonOp *const openvino_yolo_ops[] = {&region_yolo, &reorg_yolo, NULL};
