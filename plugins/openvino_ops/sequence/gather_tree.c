/* GatherTree: follows each beam of a beam search back through its parents. */
#include "common/lower.h"
#include "common/shape.h"
#include "common/strided.h"
#include "openvino_ops/sequence/sequence.h"

enum { STEP_IDS, PARENT_IDS, LENGTHS, END_TOKEN };

static TenonStatus gather_tree_infer(TenonCall *call)
{
    const int64_t *dims = call->inputs[STEP_IDS]->dims;

    TENON_TRY(require_rank(call, STEP_IDS, "step_ids", 3));
    TENON_TRY(require_shape(call, PARENT_IDS, "parent_ids", 3, dims));
    TENON_TRY(require_shape(call, LENGTHS, "max_seq_len", 1, dims + 1));
    TENON_TRY(require_scalar(call, END_TOKEN, "end_token"));
    return tenon_infer_like_input(call);
}

/* From its first end token on, and beyond @length, a beam holds only end tokens. */
static TenonStatus beam_trace(const TenonCall *call, size_t entry, size_t beam, size_t length)
{
    const TenonTensor *ids = call->inputs[STEP_IDS], *end_token = call->inputs[END_TOKEN];
    size_t width = ids->dims[2], pitch = ids->dims[1] * width, size = tenon_dtype_size(ids->dtype);
    char *y = (char *)call->outputs[0]->data + (entry * width + beam) * size;
    int64_t parent = (int64_t)beam, end = tensor_int_at(end_token, 0);

    for (size_t step = length; step-- > 0;) {
        if (parent < 0 || (size_t)parent >= width)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "parent_ids[%zu,%zu] names beam %" PRId64 ", but there are %zu",
                              step + 1, entry, parent, width);

        size_t at = step * pitch + entry * width + parent;

        element_copy(y + step * pitch * size, (const char *)ids->data + at * size, size);
        if (tensor_int_at(ids, at) == end)
            length = step + 1;
        parent = tensor_int_at(call->inputs[PARENT_IDS], at);
    }
    for (size_t step = length; step < (size_t)ids->dims[0]; step++)
        element_copy(y + step * pitch * size, end_token->data, size);
    return TENON_OK;
}

static TenonStatus gather_tree_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const int64_t *dims = call->inputs[STEP_IDS]->dims;

    (void)worker;
    for (size_t entry = begin; entry < end; entry++) {
        int64_t length = tensor_int_at(call->inputs[LENGTHS], entry);

        if (length < 0)
            return tenon_fail(call, TENON_INVALID_DATA, "max_seq_len[%zu] cannot be %" PRId64,
                              entry, length);
        for (int64_t beam = 0; beam < dims[2]; beam++)
            TENON_TRY(beam_trace(call, entry, beam, MIN(length, dims[0])));
    }
    return TENON_OK;
}

static TenonStatus gather_tree_run(TenonCall *call)
{
    const int64_t *dims = call->inputs[STEP_IDS]->dims;

    return tenon_parallel_for(call, dims[1], grain_for(dims[0] * dims[2]), gather_tree_task, call);
}

static const TenonOp gather_tree = {
    OPENVINO_OP("GatherTree"),
    .signature = "step_ids: T, parent_ids: T, max_seq_len: T, end_token: T -> final_ids: T",
    .dtypes = TENON_NUMBERS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = gather_tree_infer,
    .expand = lower_widen,
    .run = gather_tree_run,
};

const TenonOp *const openvino_gather_tree_ops[] = {&gather_tree, NULL};
