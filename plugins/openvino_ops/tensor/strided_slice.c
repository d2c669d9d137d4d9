/* StridedSlice, NumPy's basic indexing, as a Slice, a Squeeze and an Unsqueeze.
 *
 * The masks settle which axis each entry of the lists is for. The lists themselves go through
 * nodes, which fold away if they are constants. */
#include "openvino_ops/tensor/tensor.h"

enum { DATA, BEGIN, END, STRIDE };

/* Axes after the ellipsis count from the end, so the rank need not be known. */
typedef struct {
    int n_entries;
    IntList entries, axes;  /* that the Slice takes */
    IntList removed, added; /* axes of the input, and of the output */
} Indexing;

static bool mask_has(const TenonCall *call, const char *mask, int64_t entry)
{
    const TenonAttr *bits = tenon_attr(call, mask);

    return (size_t)entry < bits->n_values && bits->ints[entry] != 0;
}

static void list_push(IntList *list, int64_t value)
{
    list->at[list->n++] = value;
}

static TenonStatus count_entries(const TenonCall *call, int *out_n_entries)
{
    static const char *const names[] = {[BEGIN] = "begin", [END] = "end", [STRIDE] = "stride"};
    int64_t n = TENON_UNKNOWN;

    for (size_t i = BEGIN; i <= STRIDE; i++) {
        TENON_TRY(require_shape(call, i, names[i], 1, &n));
        if (n < 0 && tenon_input(call, i))
            n = input_length(call, i);
    }
    TENON_TRY(require_known(call, n >= 0, "the length of begin, end or stride"));
    if (n > 2 * TENON_MAX_RANK)
        return tenon_fail(call, TENON_LIMIT_EXCEEDED,
                          "%" PRId64 " entries are too many for the rank limit of %d", n,
                          TENON_MAX_RANK);
    *out_n_entries = (int)n;
    return TENON_OK;
}

static bool entry_takes_all(const TenonCall *call, int entry)
{
    const TenonTensor *strides = tenon_input(call, STRIDE);

    return mask_has(call, "begin_mask", entry) && mask_has(call, "end_mask", entry) &&
           (!strides ||
            (tenon_input_is_constant(call, STRIDE) && tensor_int_at(strides, (size_t)entry) == 1));
}

/* Adds @entry, which is for @axis of the input and @new_axis of the output, and moves those on by
 * @step as far as it uses them up. */
static void entry_add(const TenonCall *call, Indexing *indexing, int entry, int step, int *axis,
                      int *new_axis)
{
    bool shrinks = mask_has(call, "shrink_axis_mask", entry);

    if (mask_has(call, "new_axis_mask", entry)) {
        list_push(&indexing->added, *new_axis);
        *new_axis += step;
        return;
    }
    if (shrinks || !entry_takes_all(call, entry)) {
        list_push(&indexing->entries, entry);
        list_push(&indexing->axes, *axis);
    }
    if (shrinks)
        list_push(&indexing->removed, *axis);
    else
        *new_axis += step;
    *axis += step;
}

static TenonStatus indexing_read(const TenonCall *call, Indexing *indexing)
{
    const TenonTensor *data = call->inputs[DATA];
    int entry = 0, front = 0, new_front = 0, back = -1, new_back = -1;

    TENON_TRY(count_entries(call, &indexing->n_entries));
    for (; entry < indexing->n_entries && !mask_has(call, "ellipsis_mask", entry); entry++)
        entry_add(call, indexing, entry, 1, &front, &new_front);
    for (int last = indexing->n_entries - 1; last > entry; last--) {
        if (mask_has(call, "ellipsis_mask", last))
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "entries %d and %d are both an ellipsis", entry, last);
        entry_add(call, indexing, last, -1, &back, &new_back);
    }
    if (data->rank >= 0 && front - back - 1 > data->rank)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "cannot index %d axes of %s",
                          front - back - 1, tenon_describe(call, data));
    return TENON_OK;
}

static TenonOperand *list_operand(TenonGraph *patch, const IntList *list)
{
    return lower_ints(patch, (size_t)list->n, list->at);
}

/* The entries of input @index that the Slice takes. */
static TenonOperand *entries_of(const TenonCall *call, TenonGraph *patch, const Indexing *indexing,
                                size_t index)
{
    TenonOperand *list = input_as(call, patch, index, TENON_I64);
    bool takes_all = indexing->entries.n == indexing->n_entries;

    if (input_length(call, index) < 0)
        list = lower_reshape(patch, list, INTS(patch, indexing->n_entries));
    return takes_all ? list : APPLY(patch, "Gather", list, list_operand(patch, &indexing->entries));
}

/* @marked for the entries that @mask has, else @others. */
static TenonOperand *choose(const TenonCall *call, TenonGraph *patch, const Indexing *indexing,
                            const char *mask, TenonOperand *marked, TenonOperand *others)
{
    IntList bits = {0};
    int n_marked = 0;

    for (int i = 0; i < indexing->entries.n; i++) {
        list_push(&bits, mask_has(call, mask, indexing->entries.at[i]));
        n_marked += bits.at[i] != 0;
    }
    if (n_marked == 0 || n_marked == bits.n)
        return n_marked == 0 ? others : marked;
    return APPLY(patch, "Where", lower_cast(patch, list_operand(patch, &bits), TENON_BOOL), marked,
                 others);
}

/* @if_equal where @a is @b, else @otherwise. */
static TenonOperand *switch_on(TenonGraph *patch, TenonOperand *a, int64_t b, int64_t if_equal,
                               TenonOperand *otherwise)
{
    return APPLY(patch, "Where", APPLY(patch, "Equal", a, INTS(patch, b)), INTS(patch, if_equal),
                 otherwise);
}

static TenonOperand *slice_build(const TenonCall *call, TenonGraph *patch, const Indexing *indexing)
{
    TenonOperand *ones = APPLY(patch, "Expand", INTS(patch, 1), INTS(patch, indexing->entries.n));
    TenonOperand *strides =
        tenon_input(call, STRIDE) ? entries_of(call, patch, indexing, STRIDE) : ones;
    TenonOperand *steps = choose(call, patch, indexing, "shrink_axis_mask", ones, strides);
    TenonOperand *signs = APPLY(patch, "Sign", steps);
    TenonOperand *starts =
        choose(call, patch, indexing, "begin_mask", switch_on(patch, signs, -1, -1, INTS(patch, 0)),
               entries_of(call, patch, indexing, BEGIN));
    TenonOperand *ends = choose(call, patch, indexing, "end_mask",
                                switch_on(patch, signs, -1, INT64_MIN, INTS(patch, INT64_MAX)),
                                entries_of(call, patch, indexing, END));
    TenonOperand *next = switch_on(patch, starts, -1, INT64_MAX, APPLY(patch, "Add", starts, ones));

    ends = choose(call, patch, indexing, "shrink_axis_mask", next, ends);
    return APPLY(patch, "Slice", call->node->inputs[DATA], starts, ends,
                 list_operand(patch, &indexing->axes), steps);
}

static TenonStatus strided_slice_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *y = call->node->inputs[DATA];
    Indexing indexing = {0};

    TENON_TRY(indexing_read(call, &indexing));
    if (indexing.entries.n > 0)
        y = slice_build(call, patch, &indexing);
    if (indexing.removed.n > 0)
        y = APPLY(patch, "Squeeze", y, list_operand(patch, &indexing.removed));
    if (indexing.added.n > 0)
        y = APPLY(patch, "Unsqueeze", y, list_operand(patch, &indexing.added));
    return lower_to(call, patch, y);
}

static const TenonOp strided_slice = {
    OPENVINO_OP("StridedSlice"),
    .signature = "data: T, begin: integers, end: integers, stride?: integers -> output: T",
    .attributes = "begin_mask?: ints, end_mask?: ints, new_axis_mask?: ints, "
                  "shrink_axis_mask?: ints, ellipsis_mask?: ints",
    .traits = TENON_PURE,
    .expand = strided_slice_expand,
};

const TenonOp *const tensor_strided_slice_ops[] = {&strided_slice, NULL};
