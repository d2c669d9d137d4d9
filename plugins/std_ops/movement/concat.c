/* Joining tensors along an axis and cutting one up: Concat and Split. */
#include "std_ops/movement/movement.h"

/* Tells the planner where the parts lie in the whole, if they are blocks of its rows. */
static TenonStatus parts_declare(TenonCall *call, int axis, bool joins)
{
    const TenonTensor *whole = joins ? call->outputs[0] : call->inputs[0];
    const TenonValue *const *parts = joins ? call->inputs : call->outputs;

    if (whole->n_elements == 0)
        return TENON_OK;

    AxisSplit split = axis_split(whole, axis);

    if (split.n_outer > 1 && axis < whole->rank - 1)
        return TENON_OK;
    for (size_t i = 0, offset = 0; i < (joins ? call->n_inputs : call->n_outputs); i++) {
        if (parts[i]->dims[axis] < 0)
            break;
        TENON_TRY(joins ? tenon_input_is_part(call, i, 0, offset)
                        : tenon_output_is_part(call, i, 0, offset));
        offset += (size_t)parts[i]->dims[axis] * split.n_inner;
    }
    return TENON_OK;
}

/* The plan of both operators is the axis. */
static TenonStatus parts_prepare(TenonCall *call)
{
    int *axis = tenon_alloc(call, 1, sizeof *axis);

    call->plan = axis;
    return axis ? axis_read(call, axis) : TENON_OUT_OF_MEMORY;
}

/* Copies each of @parts to its place in @whole if @joins, else from there. */
static TenonStatus parts_copy(const TenonCall *call, size_t n_parts, const TenonValue *const *parts,
                              const TenonTensor *whole, bool joins)
{
    int cut = *(const int *)call->plan;
    int64_t strides[TENON_MAX_RANK], offset = 0;

    strides_of_tensor(whole, strides);
    for (size_t i = 0; i < n_parts; i++) {
        const TenonTensor *part = parts[i];
        const char *place = (const char *)whole->data + (size_t)offset * element_size_of(whole);

        if (part->n_elements > 0 && part->data != place)
            TENON_TRY(joins ? strided_copy_block(call, part->dims, part, 0, whole, offset)
                            : strided_copy_block(call, part->dims, whole, offset, part, 0));
        offset += part->dims[cut] * strides[cut];
    }
    return TENON_OK;
}

/* Adds input @index to the @dims of the result so far. */
static TenonStatus concat_add(const TenonCall *call, size_t index, int joined, int64_t *dims)
{
    const TenonTensor *x = call->inputs[index];

    for (int axis = 0; axis < x->rank; axis++) {
        if (axis == joined)
            continue;
        if (!dims_agree(dims[axis], x->dims[axis]))
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "input %zu is %s, but those before it have %" PRId64 " on axis %d",
                              index, tenon_describe(call, x), dims[axis], axis);
        if (dims[axis] == TENON_UNKNOWN || x->dims[axis] >= 0)
            dims[axis] = x->dims[axis];
    }
    if (dims[joined] < 0 || x->dims[joined] < 0)
        dims[joined] = dims[joined] == 0 ? x->dims[joined] : TENON_UNKNOWN;
    else if (__builtin_add_overflow(dims[joined], x->dims[joined], &dims[joined]))
        return tenon_fail(call, TENON_OVERFLOW, "input %zu, %s, makes axis %d overflow", index,
                          tenon_describe(call, x), joined);
    return TENON_OK;
}

static TenonStatus concat_infer(TenonCall *call)
{
    const TenonTensor *first = call->inputs[0];
    int64_t dims[TENON_MAX_RANK];
    int joined;

    TENON_TRY(axis_read(call, &joined));
    for (int axis = 0; axis < TENON_MAX_RANK; axis++)
        dims[axis] = axis == joined ? 0 : TENON_UNKNOWN;
    for (size_t i = 0; i < call->n_inputs; i++) {
        TENON_TRY(require_rank(call, i, "each part", first->rank));
        /* Exporters give a part that adds nothing, such as an empty cache, any other dims. */
        if (call->inputs[i]->dims[joined] != 0)
            TENON_TRY(concat_add(call, i, joined, dims));
    }
    TENON_TRY(tenon_set_shape(call, 0, first->rank, dims[joined] == 0 ? first->dims : dims));
    return parts_declare(call, joined, true);
}

static TenonStatus concat_run(TenonCall *call)
{
    return parts_copy(call, call->n_inputs, call->inputs, call->outputs[0], true);
}

static const TenonOp concat = {
    TENON_OP_INIT,
    .name = "Concat",
    .signature = "inputs...: T pitched -> result: T pitched",
    .attributes = "axis: int = 1",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = concat_infer,
    .prepare = parts_prepare,
    .run = concat_run,
    .expand = lower_unpack,
};

/* The sizes that a node lists, in an input or an attribute. */
static TenonStatus split_sizes_listed(const TenonCall *call, int64_t total, int64_t *out_sizes)
{
    const TenonTensor *input = tenon_input(call, 1);
    const TenonAttr *attr = tenon_attr(call, "split");
    size_t n_sizes = input ? input->n_elements : attr->n_values;
    int64_t sum = 0;

    if (n_sizes != call->n_outputs)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "split has %zu sizes for %zu outputs",
                          n_sizes, call->n_outputs);
    for (size_t i = 0; i < n_sizes; i++) {
        out_sizes[i] = input ? tensor_int_at(input, i) : attr->ints[i];
        if (out_sizes[i] < 0 || __builtin_add_overflow(sum, out_sizes[i], &sum))
            return tenon_fail(call, TENON_INVALID_DATA, "split[%zu] cannot be %" PRId64, i,
                              out_sizes[i]);
    }
    if (!dims_agree(sum, total))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the sizes add up to %" PRId64 ", but the axis has %" PRId64, sum, total);
    return TENON_OK;
}

/* Equal sizes; since opset 18, the last may be smaller. */
static TenonStatus split_sizes_equal(const TenonCall *call, int64_t total, int64_t *out_sizes)
{
    const TenonAttr *count = tenon_attr(call, "num_outputs");
    size_t n = call->n_outputs;

    if (count->kind != TENON_ATTR_NONE && count->i != (int64_t)n)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "num_outputs is %" PRId64 ", but the node has %zu", count->i, n);
    if (total >= 0 && (size_t)total % n != 0 && call->node->opset < 18)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "cannot split %" PRId64 " into %zu equal parts", total, n);

    int64_t size = (int64_t)divide_up((size_t)MAX(total, 0), n);

    for (size_t i = 0; i < n; i++) {
        out_sizes[i] = total < 0 ? TENON_UNKNOWN : MIN(size, total);
        total -= MAX(out_sizes[i], 0);
    }
    return TENON_OK;
}

static TenonStatus split_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0], *listed = tenon_input(call, 1);
    int64_t dims[TENON_MAX_RANK], *sizes = tenon_alloc(call, call->n_outputs, sizeof *sizes);
    int axis;

    if (!sizes)
        return TENON_OUT_OF_MEMORY;
    if (x->rank < 0)
        return TENON_OK;
    TENON_TRY(axis_read(call, &axis));

    bool is_settled = input_is_settled(call, 1);

    if (is_settled && (listed ? listed->n_elements : tenon_attr(call, "split")->n_values) > 0)
        TENON_TRY(split_sizes_listed(call, x->dims[axis], sizes));
    else
        TENON_TRY(split_sizes_equal(call, is_settled ? x->dims[axis] : TENON_UNKNOWN, sizes));
    memcpy(dims, x->dims, (size_t)x->rank * sizeof *dims);
    for (size_t i = 0; i < call->n_outputs; i++) {
        dims[axis] = sizes[i];
        TENON_TRY(tenon_set_shape(call, i, x->rank, dims));
    }
    return parts_declare(call, axis, false);
}

static TenonStatus split_run(TenonCall *call)
{
    return parts_copy(call, call->n_outputs, call->outputs, call->inputs[0], false);
}

static const TenonOp split = {
    TENON_OP_INIT,
    .name = "Split",
    .since = 2,
    .signature = "input: T pitched, split?: int32|int64 value -> outputs...: T pitched",
    .attributes = "axis: int = 0, split?: ints, num_outputs?: int",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = split_infer,
    .prepare = parts_prepare,
    .run = split_run,
    .expand = lower_unpack,
};

static TenonStatus split_1_expand(TenonCall *call, TenonGraph *patch)
{
    TenonNode *node = tenon_graph_add_node(patch, "Split", 13, NULL, 1, call->node->inputs,
                                           call->n_outputs, NULL);

    tenon_node_set_attr(node, "axis", tenon_attr(call, "axis"));
    tenon_node_set_attr(node, "split", tenon_attr(call, "split"));
    if (tenon_input(call, 1))
        tenon_node_set_input(node, 1, lower_cast(patch, call->node->inputs[1], TENON_I64));
    return lower_to_each(call, patch, node->outputs);
}

/* Its sizes are floats. */
static const TenonOp split_1 = {
    TENON_OP_INIT,
    .name = "Split",
    .until = 1,
    .signature = "input: T, split?: numbers -> outputs...: T",
    .attributes = "axis: int = 0, split?: ints",
    .expand = split_1_expand,
};

const TenonOp *const concat_ops[] = {&concat, &split, &split_1, NULL};
