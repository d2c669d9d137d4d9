/* Operators that cut a tensor into parts, or reverse it. Codes pass as they are. */
#include "operator.h"

#define LARGEST VECTOR(INT64_MAX)

static TenonStatus slice(Op *op)
{
    TenonOperand *begins = list(op, 1), *sizes = list(op, 2);
    TenonOperand *ends =
        NODE("Where", NODE("Less", sizes, VECTOR(0)), LARGEST, NODE("Add", begins, sizes));

    return put_raw(op, 0, NODE("Slice", raw(op, 0), begins, ends));
}

/* What the masks of a strided slice make of its entries. An axis after the ellipsis counts from
 * the end, so that the rank need not be known. */
typedef struct {
    IntList entries, axes;                      /* of those that cut an axis */
    IntList dropped, added;                     /* axes of the input, and of the output */
    uint32_t begin_mask, end_mask, shrink_mask; /* with a bit for each of @entries */
} Cuts;

static void append(IntList *list, int64_t value)
{
    list->at[list->n++] = value;
}

static Cuts read_cuts(const Op *op, int n_entries)
{
    uint32_t all = (uint32_t)((UINT64_C(1) << n_entries) - 1);
    uint32_t ellipses = (uint32_t)option(op, "ellipsis_mask")->i & all;
    uint32_t adds = (uint32_t)option(op, "new_axis_mask")->i & all & ~ellipses;
    uint32_t drops = (uint32_t)option(op, "shrink_axis_mask")->i & all & ~ellipses & ~adds;
    int from = 0, to = 0;
    Cuts cuts = {0};

    for (int i = 0; i < n_entries; i++) {
        uint32_t later = all & ~(BIT(i) | (BIT(i) - 1));

        if (ellipses & BIT(i)) {
            from = -__builtin_popcount(later & ~adds);
            to = -__builtin_popcount(later & ~drops);
        } else if (adds & BIT(i)) {
            append(&cuts.added, to++);
        } else {
            cuts.begin_mask |= (uint32_t)(option(op, "begin_mask")->i >> i & 1) << cuts.axes.n;
            cuts.end_mask |= (uint32_t)(option(op, "end_mask")->i >> i & 1) << cuts.axes.n;
            cuts.shrink_mask |= (drops >> i & 1) << cuts.axes.n;
            if (drops & BIT(i))
                append(&cuts.dropped, from);
            to += !(drops & BIT(i));
            append(&cuts.entries, i);
            append(&cuts.axes, from++);
        }
    }
    return cuts;
}

static TenonOperand *vector_of(const Op *op, const IntList *list)
{
    return lower_ints(op->graph, (size_t)list->n, list->at);
}

/* @chosen for the entries that @mask has, else @others. */
static TenonOperand *masked(const Op *op, const Cuts *cuts, uint32_t mask, TenonOperand *chosen,
                            TenonOperand *others)
{
    IntList bits = {0};

    if (mask == 0)
        return others;
    for (int i = 0; i < cuts->axes.n; i++)
        append(&bits, mask >> i & 1);
    return NODE("Where", cast(op, vector_of(op, &bits), TENON_BOOL), chosen, others);
}

static bool steps_forwards(const Op *op)
{
    IntList steps;
    bool is_forwards = constant_list(op, 3, &steps);

    for (int i = 0; i < steps.n; i++)
        is_forwards &= steps.at[i] > 0;
    return is_forwards;
}

static TenonOperand *cut(const Op *op, const Cuts *cuts)
{
    TenonOperand *entries = vector_of(op, &cuts->entries), *axes = vector_of(op, &cuts->axes);
    TenonOperand *zero = VECTOR(0), *one = VECTOR(1), *last = VECTOR(-1);
    TenonOperand *begins = NODE("Gather", list(op, 1), entries);
    TenonOperand *ends = NODE("Gather", list(op, 2), entries);
    TenonOperand *steps =
        masked(op, cuts, cuts->shrink_mask, one, NODE("Gather", list(op, 3), entries));
    TenonOperand *is_forwards = NODE("Greater", steps, zero);
    TenonOperand *sizes = NODE("Gather", NODE("Shape", raw(op, 0)), axes);

    begins = masked(op, cuts, cuts->begin_mask, NODE("Where", is_forwards, zero, last), begins);
    if (option(op, "offset")->i)
        ends = NODE("Add", ends,
                    NODE("Where", NODE("Less", begins, zero), NODE("Add", begins, sizes), begins));
    ends = masked(op, cuts, cuts->end_mask, NODE("Where", is_forwards, LARGEST, VECTOR(INT64_MIN)),
                  ends);
    ends =
        masked(op, cuts, cuts->shrink_mask,
               NODE("Where", NODE("Equal", begins, last), LARGEST, NODE("Add", begins, one)), ends);

    /* Backwards from before the first element is nothing, where Slice would take that element. */
    if (!steps_forwards(op))
        ends = NODE("Where",
                    NODE("Or", is_forwards, NODE("GreaterOrEqual", begins, NODE("Neg", sizes))),
                    ends, zero);
    return NODE("Slice", raw(op, 0), begins, ends, axes, steps);
}

static TenonStatus strided_slice(Op *op)
{
    int64_t n_entries = TENON_UNKNOWN;
    TenonOperand *y = raw(op, 0);

    for (size_t i = 1; i <= 3; i++)
        if (op->inputs[i]->rank == 1)
            n_entries = MAX(n_entries, op->inputs[i]->dims[0]);
    if (n_entries < 0)
        n_entries = op->inputs[0]->rank;
    if (n_entries < 0 || n_entries > 2 * TENON_MAX_RANK)
        return op_fail(op, TENON_SHAPE_NOT_INFERABLE,
                       "the file must give its bounds a length of up to %d", 2 * TENON_MAX_RANK);

    Cuts cuts = read_cuts(op, (int)n_entries);

    if (cuts.axes.n > 0)
        y = cut(op, &cuts);
    if (cuts.dropped.n > 0)
        y = NODE("Squeeze", y, vector_of(op, &cuts.dropped));
    if (cuts.added.n > 0)
        y = NODE("Unsqueeze", y, vector_of(op, &cuts.added));
    return put_raw(op, 0, y);
}

/* Cuts @x into the outputs, along input @axis_input: into @sizes, or with NULL into equal parts. */
static TenonStatus put_parts(const Op *op, TenonOperand *x, size_t axis_input, TenonOperand *sizes)
{
    IntList axis;

    if (constant_list(op, axis_input, &axis) && axis.n == 1) {
        TenonNode *node = add_node(op, "Split", LIST(TenonOperand *, x, sizes), op->n_outputs);

        tenon_node_set_int(node, "axis", axis.at[0]);
        if (!sizes)
            tenon_node_set_int(node, "num_outputs", (int64_t)op->n_outputs);
        for (size_t i = 0; i < op->n_outputs; i++)
            put_raw(op, i, node->outputs[i]);
        return TENON_OK;
    }

    TenonOperand *axes = list(op, axis_input), *begin = VECTOR(0);
    TenonOperand *share =
        NODE("Div", NODE("Gather", NODE("Shape", x), axes), VECTOR((int64_t)op->n_outputs));

    for (size_t i = 0; i < op->n_outputs; i++) {
        TenonOperand *end =
            NODE("Add", begin, sizes ? NODE("Gather", sizes, VECTOR((int64_t)i)) : share);

        put_raw(op, i, NODE("Slice", x, begin, end, axes));
        begin = end;
    }
    return TENON_OK;
}

static TenonStatus split(Op *op)
{
    return put_parts(op, raw(op, 1), 0, NULL);
}

/* One size may be -1, for what the others leave. */
static TenonStatus split_v(Op *op)
{
    TenonOperand *sizes = list(op, 1);
    IntList known;
    bool may_be_open = !constant_list(op, 1, &known);

    for (int i = 0; i < known.n; i++)
        may_be_open |= known.at[i] < 0;
    if (may_be_open) {
        TenonOperand *whole = NODE("Gather", NODE("Shape", raw(op, 0)), list(op, 2));
        TenonOperand *rest = NODE("Sub", whole, NODE("ReduceSum", NODE("Relu", sizes)));

        sizes = NODE("Where", NODE("Equal", sizes, VECTOR(-1)), rest, sizes);
    }
    return put_parts(op, raw(op, 0), 2, sizes);
}

static TenonStatus unpack(Op *op)
{
    int64_t axis = option(op, "axis")->i;
    TenonNode *node = add_node(op, "Split", 1, op->operands, op->n_outputs);

    tenon_node_set_int(node, "axis", axis);
    tenon_node_set_int(node, "num_outputs", (int64_t)op->n_outputs);
    for (size_t i = 0; i < op->n_outputs; i++)
        put_raw(op, i, NODE("Squeeze", node->outputs[i], VECTOR(axis)));
    return TENON_OK;
}

static TenonStatus reverse(Op *op)
{
    TenonOperand *axes = list(op, 1), *n_axes = NODE("Shape", axes);
    TenonOperand *back = NODE("Expand", VECTOR(-1), n_axes);

    return put_raw(
        op, 0,
        NODE("Slice", raw(op, 0), back, NODE("Expand", VECTOR(INT64_MIN), n_axes), axes, back));
}

/* ReverseSequence wants the time and the batch first. */
static TenonStatus reverse_sequence(Op *op)
{
    int64_t perm[TENON_MAX_RANK], inverse[TENON_MAX_RANK];
    int rank, time, batch;

    TENON_TRY(rank_of(op, 0, &rank));
    TENON_TRY(resolve_axis(op, option(op, "seq_dim")->i, rank, &time));
    TENON_TRY(resolve_axis(op, option(op, "batch_dim")->i, rank, &batch));
    if (time == batch)
        return op_fail(op, TENON_INVALID_ATTRIBUTE, "seq_dim and batch_dim are both %d", time);
    for (int axis = 0, next = 2; axis < rank; axis++) {
        inverse[axis] = axis == time ? 0 : axis == batch ? 1 : next++;
        perm[inverse[axis]] = axis;
    }

    TenonOperand *x = lower_transpose(op->graph, raw(op, 0), (size_t)rank, perm);

    return put_raw(op, 0,
                   lower_transpose(op->graph, NODE("ReverseSequence", x, longs(op, 1)),
                                   (size_t)rank, inverse));
}

const Lowering slice_lowerings[] = {
    {"REVERSE_SEQUENCE", 2, 1, reverse_sequence,
     .options = OPTIONS(87, {"seq_dim", INT}, {"batch_dim", INT})},
    {"REVERSE_V2", 2, 1, reverse},
    {"SLICE", 3, 1, slice},
    {"SPLIT", 2, 1, split},
    {"SPLIT_V", 3, 1, split_v},
    {"STRIDED_SLICE", 4, 1, strided_slice,
     .options = OPTIONS(32, {"begin_mask", INT}, {"end_mask", INT}, {"ellipsis_mask", INT},
                        {"new_axis_mask", INT}, {"shrink_axis_mask", INT}, {"offset", BYTE})},
    {"UNPACK", 1, 1, unpack, .options = OPTIONS(64, {"num", INT}, {"axis", INT})},
    {NULL},
};
