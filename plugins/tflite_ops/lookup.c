/* DYNAMIC_UPDATE_SLICE and HASHTABLE_LOOKUP, whose data say where to copy to or from. */
#include <stdlib.h>

#include "common/dtypes.h"
#include "common/shape.h"
#include "common/strided.h"
#include "tflite_ops/tflite.h"

#define MOVABLE_DTYPES (TENON_ANY_DTYPE & ~SUB_BYTE_DTYPES)

enum { OPERAND, UPDATE, STARTS };

static TenonStatus update_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[OPERAND], *update = call->inputs[UPDATE];

    TENON_TRY(require_rank(call, UPDATE, "update", x->rank));
    TENON_TRY(require_shape(call, STARTS, "start_indices", LIST(int64_t, x->rank)));
    for (int axis = 0; axis < x->rank; axis++)
        if (x->dims[axis] >= 0 && update->dims[axis] > x->dims[axis])
            return tenon_fail(call, TENON_SHAPE_MISMATCH, "the update %s does not fit in %s",
                              tenon_describe(call, update), tenon_describe(call, x));
    return tenon_infer_like_input(call);
}

static TenonStatus update_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[OPERAND], *update = call->inputs[UPDATE];
    const TenonTensor *y = call->outputs[0];
    int64_t offset = 0;

    for (int axis = 0; axis < x->rank; axis++) {
        int64_t start = tensor_int_at(call->inputs[STARTS], (size_t)axis);

        offset = offset * x->dims[axis] + MIN(MAX(start, 0), x->dims[axis] - update->dims[axis]);
    }
    TENON_TRY(strided_copy_block(call, x->dims, x, 0, y, 0));
    return strided_copy_block(call, update->dims, update, 0, y, offset);
}

static const TenonOp dynamic_update_slice = {
    TFLITE_OP("DYNAMIC_UPDATE_SLICE"),
    .signature = "operand: T, update: T, start_indices: int32|int64 -> y: T",
    .dtypes = MOVABLE_DTYPES,
    .traits = TENON_PURE | TENON_IN_PLACE | TENON_PARTIAL_DIMS,
    .infer = update_infer,
    .run = update_run,
};

enum { LOOKUPS, KEYS, VALUES };

static TenonStatus hashtable_infer(TenonCall *call)
{
    const TenonTensor *lookups = call->inputs[LOOKUPS], *values = call->inputs[VALUES];
    int64_t dims[TENON_MAX_RANK];

    TENON_TRY(require_rank(call, LOOKUPS, "lookups", 1));
    if (values->rank == 0)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "values must have a row for each key");
    TENON_TRY(require_shape(call, KEYS, "keys", 1, values->dims));
    memcpy(dims, values->dims, (size_t)values->rank * sizeof *dims);
    dims[0] = lookups->dims[0];
    TENON_TRY(tenon_set_shape(call, 0, values->rank, dims));
    return tenon_set_shape(call, 1, 1, dims);
}

static int key_compare(const void *a, const void *b)
{
    int32_t left = *(const int32_t *)a, right = *(const int32_t *)b;

    return (left > right) - (left < right);
}

static TenonStatus hashtable_run(TenonCall *call)
{
    const TenonTensor *values = call->inputs[VALUES];
    const int32_t *lookups = call->inputs[LOOKUPS]->data, *keys = call->inputs[KEYS]->data;
    size_t n_lookups = call->inputs[LOOKUPS]->n_elements, n_keys = call->inputs[KEYS]->n_elements;
    size_t row_bytes = tenon_tensor_n_bytes(call->outputs[0]) / n_lookups;
    char *rows = call->outputs[0]->data;
    uint8_t *hits = call->outputs[1]->data;

    for (size_t i = 1; i < n_keys; i++)
        if (keys[i] < keys[i - 1])
            return tenon_fail(call, TENON_INVALID_DATA, "keys must rise, but %d follows %d",
                              keys[i], keys[i - 1]);
    for (size_t i = 0; i < n_lookups; i++) {
        const int32_t *key = bsearch(&lookups[i], keys, n_keys, sizeof *keys, key_compare);

        hits[i] = key != NULL;
        if (key)
            memcpy(rows + i * row_bytes, (char *)values->data + (key - keys) * row_bytes,
                   row_bytes);
        else
            memset(rows + i * row_bytes, 0, row_bytes);
    }
    return TENON_OK;
}

static const TenonOp hashtable_lookup = {
    TFLITE_OP("HASHTABLE_LOOKUP"),
    .signature = "lookups: int32, keys: int32, values: T -> rows: T, hits: uint8",
    .dtypes = MOVABLE_DTYPES,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = hashtable_infer,
    .run = hashtable_run,
};

const TenonOp *const tflite_lookup_ops[] = {&dynamic_update_slice, &hashtable_lookup, NULL};
