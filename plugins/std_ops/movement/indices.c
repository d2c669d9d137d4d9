/* Where the indices of the Gather and Scatter operators point. */
#include "std_ops/movement/indices.h"

enum { DATA, INDICES };

/* Element @at of the indices as a position along @axis of the data. */
static inline TenonStatus index_read(const TenonCall *call, size_t at, int axis,
                                     size_t *out_position)
{
    const TenonTensor *indices = call->inputs[INDICES];
    int64_t dim = call->inputs[DATA]->dims[axis];
    int64_t index = indices->dtype == TENON_I64 ? ((const int64_t *)indices->data)[at]
                                                : ((const int32_t *)indices->data)[at];

    if (index < -dim || index >= dim)
        return tenon_fail(call, TENON_INVALID_DATA,
                          "index %" PRId64 " is out of range for axis %d of %s", index, axis,
                          tenon_describe(call, call->inputs[DATA]));
    *out_position = (size_t)(index < 0 ? index + dim : index);
    return TENON_OK;
}

static void list_append(IntList *list, const int64_t *dims, int begin, int end)
{
    for (int axis = begin; axis < end; axis++)
        list->at[list->n++] = dims[axis];
}

/* Completes @map for blocks that span the data's axes from @n_outer_axes on. */
static TenonStatus map_prepare(TenonCall *call, IndexMap map, int n_outer_axes)
{
    const TenonTensor *data = call->inputs[DATA];
    IndexMap *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    *plan = map;
    plan->block_length = (size_t)dims_product(data->dims, n_outer_axes, data->rank);
    strides_of_dims(n_outer_axes, data->dims, plan->strides);
    call->plan = plan;
    return TENON_OK;
}

static TenonStatus slices_infer(const TenonCall *call, IntList *out_dims)
{
    const TenonTensor *data = call->inputs[DATA], *indices = call->inputs[INDICES];
    int axis;

    TENON_TRY(axis_read(call, &axis));
    out_dims->n = 0;
    list_append(out_dims, data->dims, 0, axis);
    list_append(out_dims, indices->dims, 0, indices->rank);
    list_append(out_dims, data->dims, axis + 1, data->rank);
    return TENON_OK;
}

static TenonStatus slices_resolve(const TenonCall *call, const IndexMap *map, size_t first,
                                  size_t n, size_t *out_offsets)
{
    size_t dim = (size_t)call->inputs[DATA]->dims[map->axis];
    size_t at = first % map->n_per_batch, base = first / map->n_per_batch * dim;

    for (size_t i = 0; i < n; i++) {
        size_t position;

        TENON_TRY(index_read(call, at, map->axis, &position));
        out_offsets[i] = base + position;
        if (++at == map->n_per_batch) {
            at = 0;
            base += dim;
        }
    }
    return TENON_OK;
}

static TenonStatus slices_prepare(TenonCall *call)
{
    IndexMap map = {slices_resolve, .n_per_batch = call->inputs[INDICES]->n_elements};

    TENON_TRY(axis_read(call, &map.axis));
    map.n_blocks = axis_split(call->inputs[DATA], map.axis).n_outer * map.n_per_batch;
    return map_prepare(call, map, map.axis + 1);
}

const Indexing indexing_of_slices = {slices_infer, slices_prepare};

/* The dims of the indices, after any expansion. */
static TenonStatus elements_dims(const TenonCall *call, IntList *out_dims)
{
    const TenonTensor *indices = call->inputs[INDICES];

    *out_dims = (IntList){0};
    if (call->op->data == &indexing_of_expanded)
        TENON_TRY(dims_read(call, call->n_inputs - 1, "shape", out_dims));

    IntList shape = *out_dims;

    if (!dims_broadcast(&out_dims->n, out_dims->at, indices->rank, indices->dims))
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "cannot expand %s to %s",
                          tenon_describe(call, indices),
                          dims_describe(call, (size_t)shape.n, shape.at));
    return TENON_OK;
}

static TenonStatus elements_infer(const TenonCall *call, IntList *out_dims)
{
    const TenonTensor *data = call->inputs[DATA];
    int indexed;

    TENON_TRY(axis_read(call, &indexed));
    TENON_TRY(require_rank(call, INDICES, "indices", data->rank));
    TENON_TRY(elements_dims(call, out_dims));
    for (int axis = 0; axis < out_dims->n; axis++)
        if (axis >= data->rank ||
            (axis != indexed && data->dims[axis] >= 0 && out_dims->at[axis] > data->dims[axis]))
            return tenon_fail(
                call, TENON_SHAPE_MISMATCH, "on axis %d the indices, %s%s, exceed the data, %s",
                axis, tenon_dtype_name(call->inputs[INDICES]->dtype),
                dims_describe(call, (size_t)out_dims->n, out_dims->at), tenon_describe(call, data));
    return TENON_OK;
}

/* Where a row of blocks starts in the indices, and in the data but for the indexed axis. */
typedef struct {
    size_t index, data;
} RowStart;

static RowStart row_start(const IndexMap *map, size_t row)
{
    RowStart start = {0};

    for (int axis = map->n_axes - 2; axis >= 0; axis--) {
        size_t position = row % (size_t)map->dims[axis];

        start.index += position * (size_t)map->index_strides[axis];
        start.data += axis == map->axis ? 0 : position * (size_t)map->strides[axis];
        row /= (size_t)map->dims[axis];
    }
    return start;
}

static TenonStatus elements_resolve(const TenonCall *call, const IndexMap *map, size_t first,
                                    size_t n, size_t *out_offsets)
{
    int last = map->n_axes - 1;
    size_t n_columns = (size_t)map->dims[last], index_step = (size_t)map->index_strides[last];
    size_t column_step = map->axis != last, step = (size_t)map->strides[map->axis];

    for (size_t i = 0; i < n;) {
        RowStart start = row_start(map, (first + i) / n_columns);

        for (size_t column = (first + i) % n_columns; column < n_columns && i < n; column++, i++) {
            size_t position;

            TENON_TRY(index_read(call, start.index + column * index_step, map->axis, &position));
            out_offsets[i] = start.data + column * column_step + position * step;
        }
    }
    return TENON_OK;
}

/* Last axes that one index covers in full move as a block. */
static TenonStatus elements_prepare(TenonCall *call)
{
    const TenonTensor *data = call->inputs[DATA], *indices = call->inputs[INDICES];
    IndexMap map = {elements_resolve, .n_axes = data->rank};
    IntList dims;

    TENON_TRY(axis_read(call, &map.axis));
    TENON_TRY(elements_dims(call, &dims));
    strides_of_dims(indices->rank, indices->dims, map.index_strides);
    for (int axis = 0; axis < data->rank; axis++) {
        map.dims[axis] = dims.at[axis];
        map.index_strides[axis] *= indices->dims[axis] != 1;
    }
    while (map.n_axes - 1 > map.axis && indices->dims[map.n_axes - 1] == 1 &&
           map.dims[map.n_axes - 1] == data->dims[map.n_axes - 1])
        map.n_axes--;
    map.n_blocks = (size_t)dims_product(map.dims, 0, map.n_axes);
    return map_prepare(call, map, map.n_axes);
}

const Indexing indexing_of_elements = {elements_infer, elements_prepare};
const Indexing indexing_of_expanded = {elements_infer, elements_prepare};

static TenonStatus tuples_infer(const TenonCall *call, IntList *out_dims)
{
    const TenonTensor *data = call->inputs[DATA], *indices = call->inputs[INDICES];
    int64_t n_batch_axes = tenon_attr(call, "batch_dims")->i;
    bool fits = n_batch_axes >= 0 && n_batch_axes < MIN(data->rank, indices->rank);
    int64_t depth = fits ? last_dim(indices) : 0;

    for (int axis = 0; fits && axis < n_batch_axes; axis++)
        fits = dims_agree(data->dims[axis], indices->dims[axis]);
    if (!fits || depth > data->rank - n_batch_axes)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "indices %s cannot address data %s with %" PRId64 " batch dims",
                          tenon_describe(call, indices), tenon_describe(call, data), n_batch_axes);
    out_dims->n = depth < 0 ? TENON_UNKNOWN : 0;
    if (depth >= 0) {
        list_append(out_dims, indices->dims, 0, indices->rank - 1);
        list_append(out_dims, data->dims, (int)(n_batch_axes + depth), data->rank);
    }
    return TENON_OK;
}

static TenonStatus tuples_resolve(const TenonCall *call, const IndexMap *map, size_t first,
                                  size_t n, size_t *out_offsets)
{
    const TenonTensor *indices = call->inputs[INDICES];
    int depth = (int)last_dim(indices);

    for (size_t i = 0, at = first * (size_t)depth; i < n; i++) {
        out_offsets[i] = map->axis > 0
                             ? (first + i) / map->n_per_batch * (size_t)map->strides[map->axis - 1]
                             : 0;
        for (int axis = map->axis; axis < map->axis + depth; axis++) {
            size_t position;

            TENON_TRY(index_read(call, at++, axis, &position));
            out_offsets[i] += position * (size_t)map->strides[axis];
        }
    }
    return TENON_OK;
}

static TenonStatus tuples_prepare(TenonCall *call)
{
    const TenonTensor *indices = call->inputs[INDICES];
    int last = indices->rank - 1;
    IndexMap map = {tuples_resolve, .axis = (int)tenon_attr(call, "batch_dims")->i};

    map.n_blocks = (size_t)dims_product(indices->dims, 0, last);
    map.n_per_batch = (size_t)dims_product(indices->dims, map.axis, last);
    return map_prepare(call, map, map.axis + (int)indices->dims[last]);
}

const Indexing indexing_by_tuples = {tuples_infer, tuples_prepare};

TenonStatus indexing_prepare(TenonCall *call)
{
    return ((const Indexing *)call->op->data)->prepare(call);
}
