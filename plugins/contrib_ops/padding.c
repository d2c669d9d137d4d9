/* tenon::PaddingBias, which turns any of ONNX Runtime's padding masks into a bias for the scores.
 *
 * A mask is [batch, keys] or [batch, queries, keys], positive for what counts, or a vector: where
 * each batch's keys end, then perhaps where they start. Only the shapes tell the forms apart, and
 * those may be unknown when the attention is lowered. */
#include "common/shape.h"
#include "contrib_ops/contrib.h"

enum { MASK, QUERY, KEY };

static TenonStatus padding_infer(TenonCall *call)
{
    const TenonTensor *mask = call->inputs[MASK], *key = call->inputs[KEY];

    TENON_TRY(require_rank(call, QUERY, "query", 3));
    TENON_TRY(contrib_refuse(call, mask->rank > 3, "a padding mask of rank 4"));
    if (key->rank < 3)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "key must have rank 3 or 4, but is %s",
                          tenon_describe(call, key));

    int64_t n_batches = call->inputs[QUERY]->dims[0], n_queries = call->inputs[QUERY]->dims[1];
    int64_t n_keys = key->dims[key->rank - 2];
    const int64_t *dims = mask->dims;
    bool fits = false;

    if (mask->rank == 1)
        fits = dims_agree(dims[0], n_batches) || dims[0] == 2 * n_batches ||
               (dims[0] / 3 == n_batches && dims[0] % 3 == 2);
    else if (mask->rank > 1)
        fits = dims_agree(dims[0], n_batches) && dims_agree(dims[mask->rank - 1], n_keys) &&
               (mask->rank == 2 || dims_agree(dims[1], n_queries));
    /* One column moves all scores alike, whatever it holds. */
    if (mask->rank == 2 && dims[1] == 1 && (dims[0] == 1 || dims_agree(dims[0], n_batches)))
        return tenon_set_shape(call, 0, LIST(int64_t, dims[0], 1, 1, 1));
    if (!fits)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the padding mask %s does not fit [batch,queries,keys] of %s",
                          tenon_describe(call, mask),
                          dims_describe(call, LIST(int64_t, n_batches, n_queries, n_keys)));
    return tenon_set_shape(call, 0,
                           LIST(int64_t, n_batches, 1, mask->rank == 3 ? n_queries : 1, n_keys));
}

static TenonStatus padding_run(TenonCall *call)
{
    const TenonTensor *output = call->outputs[0];
    const int32_t *mask = call->inputs[MASK]->data;
    float *bias = output->data, filter = tenon_attr(call, "filter")->f;

    if (call->inputs[MASK]->rank > 1) {
        for (size_t i = 0; i < output->n_elements; i++)
            bias[i] = mask[i] > 0 ? 0 : filter;
        return TENON_OK;
    }

    int64_t n_batches = output->dims[0], n_keys = output->dims[3];
    bool has_starts = call->inputs[MASK]->dims[0] == 2 * n_batches;

    for (int64_t batch = 0; batch < n_batches; batch++) {
        int64_t start = has_starts ? mask[n_batches + batch] : 0, end = mask[batch];

        if (start < 0 || start > n_keys || end < 0 || end > n_keys)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "batch %" PRId64 " cannot use keys %" PRId64 " to %" PRId64
                              " of %" PRId64,
                              batch, start, end, n_keys);
        for (int64_t key = 0; key < n_keys; key++)
            *bias++ = key >= start && key < end ? 0 : filter;
    }
    return TENON_OK;
}

static const TenonOp padding_bias = {
    TENON_OP_INIT,
    .domain = "tenon",
    .name = "PaddingBias",
    .signature = "mask: int32, query: floats shape, key: floats shape -> bias: float32",
    .attributes = "filter: float",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = padding_infer,
    .run = padding_run,
};

const TenonOp *const contrib_padding_ops[] = {&padding_bias, NULL};
