/* ArrayFeatureExtractor and FeatureVectorizer, which pick and join columns of features. */
#include "common/shape.h"
#include "ml_ops/families.h"
#include "ml_ops/lookup.h"

static TenonStatus require_some_axis(const TenonCall *call, size_t index)
{
    if (call->inputs[index]->rank == 0)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "input %zu must have an axis, but is %s",
                          index, tenon_describe(call, call->inputs[index]));
    return TENON_OK;
}

/* A vector counts as one row, and the indices as a flat list. */
static TenonStatus extractor_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0], *indices = call->inputs[1];
    int64_t dims[TENON_MAX_RANK] = {1};
    int rank = MAX(x->rank, 2);

    TENON_TRY(require_some_axis(call, 0));
    memcpy(dims, x->dims, (size_t)(x->rank - 1) * sizeof *dims);
    dims[rank - 1] = dims_product(indices->dims, 0, indices->rank);
    return tenon_set_shape(call, 0, rank, dims);
}

static TenonStatus extractor_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const TenonTensor *x = call->inputs[0];
    const int64_t *indices = call->inputs[1]->data;
    size_t n_indices = call->inputs[1]->n_elements, n_columns = (size_t)last_dim(x);
    List features = list_of_tensor("x", x);

    (void)worker;
    for (size_t row = begin; row < end; row++)
        for (size_t i = 0; i < n_indices; i++)
            list_copy_element(features, row * n_columns + (size_t)indices[i],
                              call->outputs[0]->data, row * n_indices + i);
    return TENON_OK;
}

static TenonStatus extractor_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    const int64_t *indices = call->inputs[1]->data;
    size_t n_indices = call->inputs[1]->n_elements;

    for (size_t i = 0; i < n_indices; i++)
        if (indices[i] < 0 || indices[i] >= last_dim(x))
            return tenon_fail(call, TENON_INVALID_DATA,
                              "index %" PRId64 " is out of range for the last axis of %s",
                              indices[i], tenon_describe(call, x));
    return tenon_parallel_for(call, (size_t)dims_product(x->dims, 0, x->rank - 1),
                              grain_for(n_indices), extractor_task, call);
}

static const TenonOp array_feature_extractor = {
    ML_OP_INIT,
    .name = "ArrayFeatureExtractor",
    .signature = "x: T, indices: int64 -> y: T",
    .dtypes = KEY_DTYPES,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = extractor_infer,
    .run = extractor_run,
};

static TenonStatus vectorizer_infer(TenonCall *call)
{
    List widths = list_of_attr(call, "inputdimensions");
    int64_t dims[] = {TENON_UNKNOWN, 0};

    TENON_TRY(list_require_length(call, widths, call->n_inputs));
    for (size_t i = 0; i < call->n_inputs; i++) {
        const TenonTensor *x = call->inputs[i];
        size_t width;

        TENON_TRY(require_some_axis(call, i));
        TENON_TRY(list_index_at(call, widths, i, INT32_MAX, &width));

        int64_t n_rows = x->rank == 1 ? 1 : x->dims[0];

        if (!dims_agree(n_rows, dims[0]))
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "input %zu is %s, but those before it have %" PRId64 " rows", i,
                              tenon_describe(call, x), dims[0]);
        dims[0] = dims[0] < 0 ? n_rows : dims[0];
        dims[1] += (int64_t)width;
    }
    return tenon_set_shape(call, 0, 2, dims);
}

/* Each input's rows are cut, or padded with zeros, to the width that the node states. */
static TenonStatus vectorizer_run(TenonCall *call)
{
    const int64_t *widths = tenon_attr(call, "inputdimensions")->ints;
    const TenonTensor *y = call->outputs[0];
    size_t n_rows = (size_t)y->dims[0];
    float *to = y->data;

    memset(to, 0, tenon_tensor_n_bytes(y));
    for (size_t row = 0; row < n_rows; row++) {
        for (size_t i = 0; i < call->n_inputs; to += widths[i++]) {
            const TenonTensor *x = call->inputs[i];
            size_t n = x->n_elements / n_rows;
            const char *from = (const char *)x->data + row * n * tenon_dtype_size(x->dtype);

            convert_elements(x->dtype, from, TENON_F32, to, 0, MIN(n, (size_t)widths[i]),
                             (ConvertMode){0});
        }
    }
    return TENON_OK;
}

static const TenonOp feature_vectorizer = {
    ML_OP_INIT,
    .name = "FeatureVectorizer",
    .signature = "x...: numbers -> y: float32",
    .attributes = "inputdimensions: ints",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = vectorizer_infer,
    .run = vectorizer_run,
};

const TenonOp *const ml_columns_ops[] = {&array_feature_extractor, &feature_vectorizer, NULL};
