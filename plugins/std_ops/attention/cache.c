/* tenon::AppendTokens, which extends a cache of keys or values: see common/lower_attention.h. */
#include "common/shape.h"
#include "common/util.h"
#include "std_ops/attention/heads.h"
#include "std_ops/families.h"

enum { TOKENS, PAST, STARTS, LENGTH };

typedef struct {
    Heads tokens, past, present;
} CachePlan;

static TenonStatus read_shapes(const TenonCall *call, CachePlan *plan)
{
    const TenonTensor *past = tenon_input(call, PAST), *length = tenon_input(call, LENGTH);
    const Heads *tokens = &plan->tokens;

    TENON_TRY(heads_read(call, call->inputs[TOKENS], "key or value",
                         tenon_attr(call, "num_heads")->i, &plan->tokens));
    TENON_TRY(require_shape(
        call, PAST, "the past",
        LIST(int64_t, tokens->n_batches, tokens->n_heads, TENON_UNKNOWN, tokens->size)));
    TENON_TRY(heads_require_per_batch(call, STARTS, "past lengths", tokens));
    TENON_TRY(require_scalar(call, LENGTH, "the total length"));

    plan->past = (Heads){0};
    if (past)
        TENON_TRY(heads_read(call, past, "the past", 0, &plan->past));

    int64_t n_past = plan->past.n_tokens;

    plan->present = *tokens;
    if (n_past < 0 || tokens->n_tokens < 0 || (length && !length->data)) {
        plan->present.n_tokens = TENON_UNKNOWN;
        return TENON_OK;
    }

    int64_t n_most = n_past + tokens->n_tokens;
    int64_t n_total = length ? tensor_int_at(length, 0) : n_most;

    /* Without starts, the whole past is kept. */
    if (n_total < (tenon_input(call, STARTS) ? tokens->n_tokens : n_most) || n_total > n_most)
        return tenon_fail(call, TENON_INVALID_DATA,
                          "%" PRId64 " past and %" PRId64 " new tokens cannot total %" PRId64,
                          n_past, tokens->n_tokens, n_total);
    plan->present.n_tokens = MAX(n_past, n_total);
    return TENON_OK;
}

static TenonStatus append_infer(TenonCall *call)
{
    CachePlan plan;

    for (size_t i = 0; i < call->n_inputs; i++)
        if (call->inputs[i] && call->inputs[i]->rank < 0)
            return tenon_set_shape(call, 0, 4, (int64_t[]){-1, -1, -1, -1});
    TENON_TRY(read_shapes(call, &plan));
    return heads_set_shape(call, 0, 4, &plan.present);
}

static TenonStatus append_prepare(TenonCall *call)
{
    CachePlan *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    call->plan = plan;
    TENON_TRY(read_shapes(call, plan));
    return heads_read(call, call->outputs[0], "the present", 0, &plan->present);
}

static TenonStatus append_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const CachePlan *plan = call->plan;
    const TenonTensor *tokens = call->inputs[TOKENS], *starts = tenon_input(call, STARTS);
    size_t n_heads = (size_t)plan->tokens.n_heads, n_new = (size_t)plan->tokens.n_tokens;
    size_t row_n_bytes = (size_t)plan->tokens.size * tenon_dtype_size(tokens->dtype);

    (void)worker;
    for (size_t i = begin; i < end; i++) {
        size_t batch = i / n_heads, head = i % n_heads;
        size_t start = starts ? heads_for_batch(starts, batch) : (size_t)plan->past.n_tokens;
        char *to = heads_row(&plan->present, call->outputs[0], batch, head, 0);

        if (start > 0)
            memcpy(to, heads_row(&plan->past, call->inputs[PAST], batch, head, 0),
                   start * row_n_bytes);
        for (size_t token = 0; token < n_new; token++)
            memcpy(to + (start + token) * row_n_bytes,
                   heads_row(&plan->tokens, tokens, batch, head, token), row_n_bytes);
        memset(to + (start + n_new) * row_n_bytes, 0,
               ((size_t)plan->present.n_tokens - start - n_new) * row_n_bytes);
    }
    return TENON_OK;
}

static TenonStatus append_run(TenonCall *call)
{
    const CachePlan *plan = call->plan;
    const Heads *present = &plan->present;

    TENON_TRY(heads_require_within(call, STARTS, "past length",
                                   present->n_tokens - plan->tokens.n_tokens));
    return tenon_parallel_for(call, (size_t)(present->n_batches * present->n_heads),
                              grain_for(present->head_stride), append_task, call);
}

static const TenonOp append_tokens = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "AppendTokens",
    .signature = "tokens: T, past?: T, starts?: int64, length?: int32|int64 value -> present: T",
    .attributes = "num_heads: int = 0",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS | TENON_PARTIAL_INPUTS,
    .infer = append_infer,
    .prepare = append_prepare,
    .run = append_run,
};

const TenonOp *const cache_ops[] = {&append_tokens, NULL};
