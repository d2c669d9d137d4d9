/* Operators whose output's size depends on data: Compress, NonZero and Unique. */
#include <math.h>
#include <stdlib.h>

#include "common/convert.h"
#include "std_ops/movement/movement.h"

/* Attribute "axis", or -1 if there is none and so the input counts as flat. */
static TenonStatus optional_axis_read(const TenonCall *call, int *out_axis)
{
    *out_axis = -1;
    return tenon_attr(call, "axis")->kind == TENON_ATTR_NONE ? TENON_OK : axis_read(call, out_axis);
}

static AxisSplit optional_axis_split(const TenonTensor *x, int axis)
{
    return axis < 0 ? (AxisSplit){1, x->n_elements, 1} : axis_split(x, axis);
}

/* The dims of @n slices of @x. */
static IntList selection_dims(const TenonTensor *x, int axis, int64_t n)
{
    IntList dims = {.n = axis < 0 ? 1 : x->rank, .at = {n}};

    for (int i = 0; axis >= 0 && i < x->rank; i++)
        dims.at[i] = i == axis ? n : x->dims[i];
    return dims;
}

static TenonStatus selection_infer(TenonCall *call)
{
    int axis;

    TENON_TRY(optional_axis_read(call, &axis));

    IntList dims = selection_dims(call->inputs[0], axis, TENON_UNKNOWN);

    return tenon_set_shape(call, 0, dims.n, dims.at);
}

/* Makes output 0 of the @n slices of input 0 at @positions. */
static TenonStatus selection_write(TenonCall *call, int axis, size_t n, const size_t *positions)
{
    const TenonTensor *x = call->inputs[0];
    IntList dims = selection_dims(x, axis, (int64_t)n);
    AxisSplit split = optional_axis_split(x, axis);
    size_t size = split.n_inner * element_size_of(x);

    TENON_TRY(tenon_alloc_output(call, 0, dims.n, dims.at));
    if (call->outputs[0]->n_elements == 0)
        return TENON_OK;

    char *dst = call->outputs[0]->data;

    for (size_t outer = 0; outer < split.n_outer; outer++)
        for (size_t i = 0; i < n; i++, dst += size)
            element_copy(dst, (const char *)x->data + (outer * split.n + positions[i]) * size,
                         size);
    return TENON_OK;
}

/* Lists the positions of the true ones among @n_flags, in memory that lasts for the callback. */
static TenonStatus flags_find(TenonCall *call, size_t n_flags, const uint8_t *flags, size_t *out_n,
                              size_t **out_positions)
{
    size_t n = 0;

    for (size_t i = 0; i < n_flags; i++)
        n += flags[i] != 0;

    size_t *positions = tenon_alloc(call, n + 1, sizeof *positions);

    if (!positions)
        return TENON_OUT_OF_MEMORY;
    *out_n = n;
    *out_positions = positions;
    /* Without a branch, which masks would mispredict; hence the spare place. */
    for (size_t i = 0; i < n_flags; i++) {
        *positions = i;
        positions += flags[i] != 0;
    }
    return TENON_OK;
}

static TenonStatus compress_infer(TenonCall *call)
{
    TENON_TRY(require_rank(call, 1, "condition", 1));
    return selection_infer(call);
}

static TenonStatus compress_run(TenonCall *call)
{
    const TenonTensor *condition = call->inputs[1];
    size_t n, *positions;
    int axis;

    TENON_TRY(optional_axis_read(call, &axis));

    size_t n_slices = optional_axis_split(call->inputs[0], axis).n;

    TENON_TRY(
        flags_find(call, MIN(condition->n_elements, n_slices), condition->data, &n, &positions));
    return selection_write(call, axis, n, positions);
}

static const TenonOp compress = {
    TENON_OP_INIT,
    .name = "Compress",
    .since = 9,
    .signature = "input: T, condition: bool -> output: T",
    .attributes = "axis?: int",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = compress_infer,
    .run = compress_run,
    .expand = lower_unpack,
};

/* @x as numbers that convert.h reads: a complex element is two of them. */
static TenonTensor as_numbers(const TenonTensor *x)
{
    TenonTensor numbers = {.dtype = x->dtype, .n_elements = x->n_elements, .data = x->data};

    if (x->dtype == TENON_C64 || x->dtype == TENON_C128) {
        numbers.dtype = x->dtype == TENON_C64 ? TENON_F32 : TENON_F64;
        numbers.n_elements *= 2;
    }
    return numbers;
}

static TenonStatus non_zero_infer(TenonCall *call)
{
    return tenon_set_shape(call, 0, 2, (int64_t[]){call->inputs[0]->rank, TENON_UNKNOWN});
}

/* A flag for each element of input 0 that is not zero, or NULL if there is no memory. */
static const uint8_t *non_zero_flags(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];

    if (x->dtype == TENON_BOOL && x->n_elements > 0)
        return x->data;

    TenonTensor numbers = as_numbers(x);
    uint8_t *flags = tenon_alloc(call, numbers.n_elements + 1, 1);

    if (!flags)
        return NULL;
    if (x->dtype == TENON_STRING)
        for (size_t i = 0; i < x->n_elements; i++)
            flags[i] = ((const TenonString *)x->data)[i].n_bytes > 0;
    else
        convert_elements(numbers.dtype, x->data, TENON_BOOL, flags, 0, numbers.n_elements,
                         (ConvertMode){0});
    for (size_t i = 0; numbers.dtype != x->dtype && i < x->n_elements; i++)
        flags[i] = flags[2 * i] | flags[2 * i + 1];
    return flags;
}

static TenonStatus non_zero_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    const uint8_t *flags = non_zero_flags(call);
    size_t n, *positions;

    if (!flags)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(flags_find(call, x->n_elements, flags, &n, &positions));
    TENON_TRY(tenon_alloc_output(call, 0, 2, (int64_t[]){x->rank, (int64_t)n}));

    int64_t *coordinates = call->outputs[0]->data;

    for (int axis = x->rank - 1; axis >= 0; axis--) {
        for (size_t i = 0; i < n; i++) {
            coordinates[(size_t)axis * n + i] = (int64_t)(positions[i] % (size_t)x->dims[axis]);
            positions[i] /= (size_t)x->dims[axis];
        }
    }
    return TENON_OK;
}

static const TenonOp non_zero = {
    TENON_OP_INIT,
    .name = "NonZero",
    .since = 9,
    .signature = "X: T -> Y: int64",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = non_zero_infer,
    .run = non_zero_run,
};

enum { UNIQUE_Y, UNIQUE_INDICES, UNIQUE_INVERSE, UNIQUE_COUNTS };

/* A slice of the input, to sort. It carries the tensor since qsort() passes no context. */
typedef struct {
    const struct SliceKeys *keys;
    size_t position;
} Slice;

/* Laid out as the input: strings, or else integers that are ordered as its numbers are. */
typedef struct SliceKeys {
    AxisSplit split;
    const TenonString *strings;
    const int64_t *ranks;
} SliceKeys;

/* An integer that sorts as @x does, with both zeros equal and every NaN last. */
static int64_t real_rank(double x)
{
    double magnitude = fabs(x);
    int64_t bits;

    memcpy(&bits, &magnitude, sizeof bits);
    return isnan(x) ? INT64_MAX : x < 0 ? -bits : bits;
}

static TenonStatus slice_keys_make(TenonCall *call, int axis, SliceKeys *out_keys)
{
    const TenonTensor *x = call->inputs[0];
    TenonTensor numbers = as_numbers(x);

    *out_keys = (SliceKeys){optional_axis_split(x, axis)};
    if (x->n_elements == 0) {
        out_keys->split.n_outer = 0;
        return TENON_OK;
    }
    if (x->dtype == TENON_STRING) {
        out_keys->strings = x->data;
        return TENON_OK;
    }

    int64_t *ranks = tenon_alloc(call, numbers.n_elements, sizeof *ranks);

    if (!ranks)
        return TENON_OUT_OF_MEMORY;
    if (dtype_is_integral(x->dtype))
        convert_to_integers(x->dtype, x->data, 0, x->n_elements, ranks);
    else
        for (size_t i = 0; i < numbers.n_elements; i++)
            ranks[i] = real_rank(element_read(numbers.dtype, x->data, i));
    for (size_t i = 0; x->dtype == TENON_U64 && i < x->n_elements; i++)
        ranks[i] ^= INT64_MIN;
    out_keys->split.n_inner *= numbers.n_elements / x->n_elements;
    out_keys->ranks = ranks;
    return TENON_OK;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int keys_compare(const SliceKeys *keys, size_t a, size_t b)
{
    if (keys->ranks)
        return ORDER(keys->ranks[a], keys->ranks[b]);

    TenonString left = keys->strings[a], right = keys->strings[b];
    size_t n_shared = MIN(left.n_bytes, right.n_bytes);
    int order = n_shared > 0 ? memcmp(left.bytes, right.bytes, n_shared) : 0;

    return order != 0 ? order : ORDER(left.n_bytes, right.n_bytes);
}

static int slices_compare(const Slice *a, const Slice *b)
{
    AxisSplit split = a->keys->split;

    for (size_t outer = 0; outer < split.n_outer; outer++) {
        for (size_t i = 0; i < split.n_inner; i++) {
            int order = keys_compare(a->keys, (outer * split.n + a->position) * split.n_inner + i,
                                     (outer * split.n + b->position) * split.n_inner + i);

            if (order != 0)
                return order;
        }
    }
    return 0;
}

static int slices_compare_stably(const void *a, const void *b)
{
    int order = slices_compare(a, b);

    return order != 0 ? order : ORDER(((const Slice *)a)->position, ((const Slice *)b)->position);
}

/* Equal slices form a group. Each array has room for a value per slice. */
typedef struct {
    size_t n_groups;
    size_t *first_of_group, *group_of_slice, *size_of_group;
} Grouping;

/* Numbers the groups in ascending order. */
static TenonStatus grouping_sort(TenonCall *call, const SliceKeys *keys, Grouping *grouping)
{
    size_t n = keys->split.n;
    Slice *slices = tenon_alloc(call, n + 1, sizeof *slices);

    if (!slices)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < n; i++)
        slices[i] = (Slice){keys, i};
    qsort(slices, n, sizeof *slices, slices_compare_stably);
    for (size_t i = 0; i < n; i++) {
        if (i == 0 || slices_compare(&slices[i - 1], &slices[i]) != 0)
            grouping->first_of_group[grouping->n_groups++] = slices[i].position;
        grouping->group_of_slice[slices[i].position] = grouping->n_groups - 1;
    }
    return TENON_OK;
}

/* Numbers the groups anew, in the order in which they first appear. */
static void grouping_unsort(Grouping *grouping, size_t n_slices)
{
    size_t *group_of = grouping->group_of_slice, *first_of = grouping->first_of_group;

    for (size_t i = 0, n_seen = 0; i < n_slices; i++) {
        size_t first = first_of[group_of[i]];

        group_of[i] = first == i ? n_seen++ : group_of[first];
    }
    for (size_t i = n_slices; i-- > 0;)
        first_of[group_of[i]] = i;
}

static TenonStatus list_write(TenonCall *call, size_t output, size_t n, const size_t *values)
{
    if (!tenon_output(call, output))
        return TENON_OK;
    TENON_TRY(tenon_alloc_output(call, output, 1, (int64_t[]){(int64_t)n}));
    for (size_t i = 0; i < n; i++)
        ((int64_t *)call->outputs[output]->data)[i] = (int64_t)values[i];
    return TENON_OK;
}

static TenonStatus unique_infer(TenonCall *call)
{
    for (size_t output = UNIQUE_INDICES; output <= UNIQUE_COUNTS; output++)
        TENON_TRY(tenon_set_shape(call, output, 1, (int64_t[]){TENON_UNKNOWN}));
    return selection_infer(call);
}

static TenonStatus unique_run(TenonCall *call)
{
    SliceKeys keys;
    int axis;

    TENON_TRY(optional_axis_read(call, &axis));
    TENON_TRY(slice_keys_make(call, axis, &keys));

    size_t n = keys.split.n, *arrays = tenon_alloc(call, n + 1, 3 * sizeof *arrays);

    if (!arrays)
        return TENON_OUT_OF_MEMORY;

    Grouping grouping = {0, arrays, arrays + n, arrays + 2 * n};

    TENON_TRY(grouping_sort(call, &keys, &grouping));
    if (tenon_attr(call, "sorted")->i == 0)
        grouping_unsort(&grouping, n);
    for (size_t i = 0; i < n; i++)
        grouping.size_of_group[grouping.group_of_slice[i]]++;
    TENON_TRY(list_write(call, UNIQUE_INDICES, grouping.n_groups, grouping.first_of_group));
    TENON_TRY(list_write(call, UNIQUE_INVERSE, n, grouping.group_of_slice));
    TENON_TRY(list_write(call, UNIQUE_COUNTS, grouping.n_groups, grouping.size_of_group));
    return selection_write(call, axis, grouping.n_groups, grouping.first_of_group);
}

static const TenonOp unique = {
    TENON_OP_INIT,
    .name = "Unique",
    .since = 11,
    .signature = "X: T -> Y: T, indices?: int64, inverse_indices?: int64, counts?: int64",
    .attributes = "axis?: int, sorted: int = 1",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = unique_infer,
    .run = unique_run,
    .expand = lower_unpack,
};

const TenonOp *const select_ops[] = {&compress, &non_zero, &unique, NULL};
