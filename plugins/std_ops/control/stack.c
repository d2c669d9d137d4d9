/* Gathers the slices that a body yields, one in each turn, into the outputs of Loop and Scan. */
#include "std_ops/control/stack.h"

#include <stdlib.h>

#include "common/shape.h"
#include "common/util.h"
#include "std_ops/sequence/columns.h"

struct Stack {
    TenonTensor slice; /* the type of every slice; it has no dtype until the first comes */
    int64_t dims[TENON_MAX_RANK];
    char *data;
    size_t n_bytes;  /* allocated */
    size_t n_zeroed; /* the bytes that hold slices or zeros */
};

TenonStatus stack_set_type(TenonCall *call, size_t output, const TenonValue *slice)
{
    if (slice->kind != TENON_TENSOR)
        return tenon_fail(call, TENON_TYPE_MISMATCH,
                          "output %zu can only stack tensors, but the body gives it %s", output,
                          tenon_describe(call, slice));
    return tenon_set_dtype(call, output, slice->dtype);
}

/* Resolves the axis of @axes, and writes the dims of the whole. */
static TenonStatus stacked_dims(const TenonCall *call, const TenonTensor *slice, StackAxes *axes,
                                int64_t *out_dims)
{
    int axis;

    TENON_TRY(axis_resolve(call, axes->axis, slice->rank + 1, &axis));
    axes->axis = axis;
    dims_splice(slice, axis, 0, axes->n_dims, axes->dims, out_dims);
    return TENON_OK;
}

TenonStatus stack_set_shape(TenonCall *call, size_t output, const TenonTensor *slice,
                            StackAxes axes)
{
    int64_t dims[TENON_MAX_RANK + 2];

    if (slice->rank < 0)
        return TENON_OK;
    TENON_TRY(stacked_dims(call, slice, &axes, dims));
    return tenon_set_shape(call, output, slice->rank + axes.n_dims, dims);
}

TenonStatus stacks_init(Stacks *stacks, TenonCall *call)
{
    *stacks = (Stacks){call, tenon_alloc(call, call->n_outputs, sizeof(Stack))};
    return stacks->at ? TENON_OK : TENON_OUT_OF_MEMORY;
}

void stacks_clear(Stacks *stacks)
{
    for (size_t i = 0; stacks->at && i < stacks->call->n_outputs; i++)
        free(stacks->at[i].data);
}

static void stack_begin(Stack *stack, const TenonTensor *slice)
{
    int rank = MAX(slice->rank, 0);

    for (int axis = 0; axis < rank; axis++)
        stack->dims[axis] = MAX(slice->dims[axis], 0);
    stack->slice =
        (TenonTensor){TENON_VALUE_INIT, .dtype = slice->dtype, .rank = rank, .dims = stack->dims,
                      .n_elements = dims_product(stack->dims, 0, rank)};
}

static TenonStatus stack_grow(const TenonCall *call, Stack *stack, size_t n_slices)
{
    int64_t n_bytes;

    if (__builtin_mul_overflow(n_slices, tenon_tensor_n_bytes(&stack->slice), &n_bytes))
        return tenon_fail(call, TENON_OVERFLOW, "%zu slices of %s are too many", n_slices,
                          tenon_describe(call, &stack->slice));
    if ((size_t)n_bytes > stack->n_bytes || !stack->data) {
        size_t n_wanted = MAX(MAX((size_t)n_bytes, 2 * stack->n_bytes), 64);
        char *data = realloc(stack->data, n_wanted);

        if (!data)
            return tenon_fail(call, TENON_OUT_OF_MEMORY, "no memory for %zu slices of %s", n_slices,
                              tenon_describe(call, &stack->slice));
        stack->data = data;
        stack->n_bytes = n_wanted;
    }
    if ((size_t)n_bytes > stack->n_zeroed) {
        memset(stack->data + stack->n_zeroed, 0, n_bytes - stack->n_zeroed);
        stack->n_zeroed = n_bytes;
    }
    return TENON_OK;
}

/* Moves the bytes of @strings, which the body's next turn takes back, to the call's memory. */
static TenonStatus strings_keep(TenonCall *call, size_t n_strings, TenonString *strings)
{
    size_t n_bytes = 0;

    for (size_t i = 0; i < n_strings; i++)
        n_bytes += strings[i].n_bytes;

    char *bytes = tenon_alloc(call, n_bytes + 1, 1);

    if (!bytes)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < n_strings; bytes += strings[i++].n_bytes)
        if (strings[i].n_bytes > 0)
            strings[i].bytes = memcpy(bytes, strings[i].bytes, strings[i].n_bytes);
    return TENON_OK;
}

TenonStatus stacks_put(Stacks *stacks, size_t output, size_t position, const TenonTensor *slice)
{
    TenonCall *call = stacks->call;
    Stack *stack = &stacks->at[output];
    size_t n = slice->n_elements;

    if (!tenon_output(call, output))
        return TENON_OK;
    if (stack->slice.dtype == TENON_NO_DTYPE)
        stack_begin(stack, slice);
    if (!shapes_equal(&stack->slice, slice))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the body gives output %zu first %s and then %s", output,
                          tenon_describe(call, &stack->slice), tenon_describe(call, slice));
    TENON_TRY(stack_grow(call, stack, position + 1));
    columns_copy(slice->dtype, 1, n, (Columns){slice->data},
                 (Columns){stack->data, 0, position * n});
    if (slice->dtype == TENON_STRING)
        return strings_keep(call, n, (TenonString *)stack->data + position * n);
    return TENON_OK;
}

/* Yields a copy of the stack's slices that has them side by side along @axis. */
static TenonStatus stack_interleave(TenonCall *call, const Stack *stack, size_t n_slices, int axis,
                                    void **out_data)
{
    const TenonTensor *slice = &stack->slice;
    size_t n_rows = dims_product(slice->dims, 0, axis);
    size_t width = dims_product(slice->dims, axis, slice->rank);

    *out_data = tenon_alloc(call, n_slices, tenon_tensor_n_bytes(slice));
    if (!*out_data)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < n_slices; i++)
        columns_copy(slice->dtype, n_rows, width,
                     (Columns){stack->data, width, i * slice->n_elements},
                     (Columns){*out_data, n_slices * width, i * width});
    return TENON_OK;
}

TenonStatus stacks_emit(Stacks *stacks, size_t output, const TenonTensor *slice, StackAxes axes)
{
    TenonCall *call = stacks->call;
    Stack *stack = &stacks->at[output];
    size_t n_slices = dims_product(axes.dims, 0, axes.n_dims);
    int64_t dims[TENON_MAX_RANK + 2];

    if (!tenon_output(call, output))
        return TENON_OK;
    if (stack->slice.dtype == TENON_NO_DTYPE)
        stack_begin(stack, slice);
    TENON_TRY(stack_grow(call, stack, n_slices));
    TENON_TRY(stacked_dims(call, &stack->slice, &axes, dims));

    TenonTensor whole = {TENON_VALUE_INIT, .dtype = stack->slice.dtype,
                         .rank = stack->slice.rank + axes.n_dims, .dims = dims,
                         .data = stack->data};

    if (axes.axis > 0 && stack->n_zeroed > 0)
        TENON_TRY(stack_interleave(call, stack, n_slices, (int)axes.axis, &whole.data));
    return tenon_set_output(call, output, &whole);
}
