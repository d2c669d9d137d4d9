/* RotaryEmbedding: turns pairs of each head's elements by angles that depend on the position. */
#include "common/dtypes.h"
#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/attention/heads.h"

enum { X, COS, SIN, POSITIONS };

typedef struct {
    Heads heads;
    size_t n_pairs;
    size_t pair_stride, partner_offset;
    size_t batch_stride; /* of the positions, or of the caches' rows: 0 where batches share them */
} RotaryPlan;

/* Without num_heads, a head is as long as the caches say. */
static TenonStatus read_heads(const TenonCall *call, Heads *out_heads)
{
    const TenonTensor *x = call->inputs[X], *cos = call->inputs[COS];
    int64_t n_heads = tenon_attr(call, "num_heads")->i, n_pairs = cos->dims[cos->rank - 1];

    if (x->rank == 4)
        n_heads = 0;
    else if (x->rank == 3 && n_heads == 0 && n_pairs > 0 &&
             tenon_attr(call, "rotary_embedding_dim")->i == 0)
        n_heads = x->dims[2] / (2 * n_pairs);
    return heads_read(call, x, "the input", n_heads, out_heads);
}

static TenonStatus read_shapes(const TenonCall *call, RotaryPlan *plan)
{
    const TenonTensor *cos = call->inputs[COS], *positions = tenon_input(call, POSITIONS);
    const Heads *heads = &plan->heads;

    TENON_TRY(require_rank(call, COS, "cos_cache", positions ? 2 : 3));
    TENON_TRY(require_shape(call, SIN, "sin_cache", (size_t)cos->rank, cos->dims));
    TENON_TRY(require_rank(call, POSITIONS, "position_ids", 2));
    TENON_TRY(read_heads(call, &plan->heads));

    int64_t n_turned = tenon_attr(call, "rotary_embedding_dim")->i;
    int64_t width = cos->dims[cos->rank - 1];

    if (n_turned < 0 || n_turned > heads->size || n_turned % 2 != 0)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "rotary_embedding_dim %" PRId64
                          " must be even and at most the head size %" PRId64,
                          n_turned, heads->size);
    /* Only a stated size may leave columns of the caches unused. */
    if (n_turned == 0 ? 2 * width != heads->size : 2 * width < n_turned)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "cos_cache is %s, but needs a column for each pair of %" PRId64
                          " elements",
                          tenon_describe(call, cos), n_turned ? n_turned : heads->size);

    const TenonTensor *per_token = positions ? positions : cos;

    if ((per_token->dims[0] != 1 && per_token->dims[0] != heads->n_batches) ||
        per_token->dims[1] != heads->n_tokens)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "%s is %s, but the input has %" PRId64 " batches of %" PRId64 " tokens",
                          positions ? "position_ids" : "cos_cache", tenon_describe(call, per_token),
                          heads->n_batches, heads->n_tokens);

    bool is_interleaved = tenon_attr(call, "interleaved")->i != 0;

    plan->n_pairs = (size_t)(n_turned ? n_turned / 2 : width);
    plan->pair_stride = is_interleaved ? 2 : 1;
    plan->partner_offset = is_interleaved ? 1 : plan->n_pairs;
    plan->batch_stride = per_token->dims[0] == 1 ? 0 : (size_t)heads->n_tokens;
    return TENON_OK;
}

static TenonStatus rotary_infer(TenonCall *call)
{
    const TenonTensor *positions = tenon_input(call, POSITIONS);
    bool is_known = !positions || tenon_shape_is_known(positions);

    for (size_t i = X; i <= SIN; i++)
        is_known &= tenon_shape_is_known(call->inputs[i]);
    if (is_known)
        TENON_TRY(read_shapes(call, &(RotaryPlan){0}));
    return tenon_infer_like_input(call);
}

static TenonStatus rotary_prepare(TenonCall *call)
{
    RotaryPlan *plan = tenon_alloc(call, 1, sizeof *plan);

    call->plan = plan;
    return plan ? read_shapes(call, plan) : TENON_OUT_OF_MEMORY;
}

static void rotate(const RotaryPlan *plan, const float *cos, const float *sin, const float *x,
                   float *y)
{
    for (size_t i = 0; i < plan->n_pairs; i++) {
        size_t first = i * plan->pair_stride, second = first + plan->partner_offset;
        float real = x[first], imaginary = x[second];

        y[first] = cos[i] * real - sin[i] * imaginary;
        y[second] = sin[i] * real + cos[i] * imaginary;
    }
    for (size_t i = 2 * plan->n_pairs; i < (size_t)plan->heads.size; i++)
        y[i] = x[i];
}

static TenonStatus rotary_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const RotaryPlan *plan = call->plan;
    const Heads *heads = &plan->heads;
    const TenonTensor *cos = call->inputs[COS], *positions = tenon_input(call, POSITIONS);

    (void)worker;
    for (size_t i = begin; i < end; i++) {
        size_t batch = i / (size_t)heads->n_tokens, token = i % (size_t)heads->n_tokens;
        size_t at = batch * plan->batch_stride + token;
        size_t row = positions ? (size_t)tensor_int_at(positions, at) : at;
        size_t offset = row * (size_t)cos->dims[cos->rank - 1];

        for (size_t head = 0; head < (size_t)heads->n_heads; head++)
            rotate(plan, (const float *)cos->data + offset,
                   (const float *)call->inputs[SIN]->data + offset,
                   heads_row(heads, call->inputs[X], batch, head, token),
                   heads_row(heads, call->outputs[0], batch, head, token));
    }
    return TENON_OK;
}

static TenonStatus rotary_run(TenonCall *call)
{
    const Heads *heads = &((const RotaryPlan *)call->plan)->heads;

    TENON_TRY(heads_require_within(call, POSITIONS, "position", call->inputs[COS]->dims[0] - 1));
    return tenon_parallel_for(call, (size_t)(heads->n_batches * heads->n_tokens),
                              grain_for((size_t)(heads->n_heads * heads->size)), rotary_task, call);
}

static const TenonOp rotary_embedding = {
    TENON_OP_INIT,
    .name = "RotaryEmbedding",
    .since = 23,
    .signature = "x: T, cos_cache: T, sin_cache: T, position_ids?: int64 -> y: T",
    .attributes = "interleaved: int = 0, num_heads: int = 0, rotary_embedding_dim: int = 0",
    .dtypes = FLOATS_UP_TO_F32,
    .traits = TENON_PURE | TENON_IN_PLACE | TENON_PARTIAL_DIMS,
    .infer = rotary_infer,
    .prepare = rotary_prepare,
    .run = rotary_run,
    .expand = lower_widen,
};

const TenonOp *const rotary_ops[] = {&rotary_embedding, NULL};
