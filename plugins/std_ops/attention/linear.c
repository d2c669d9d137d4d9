/* LinearAttention: each head keeps a matrix that tokens decay, write to and read from in turn. */
#include <math.h>

#include "common/dtypes.h"
#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/attention/heads.h"
#include "std_ops/attention/row_kernels.h"

enum { QUERY, KEY, VALUE, PAST, DECAY, BETA };
enum { Y, PRESENT };

/* The bits of update_rule's place among its choices. */
enum { RULE_GATED = 1, RULE_DELTA = 2 };

typedef struct {
    Heads query, key, value, decay, beta, y, state;
    float scale;
    size_t scratch_length; /* of each worker */
} LinearPlan;

static TenonStatus require_for_rule(const TenonCall *call, size_t index, const char *what, int bit)
{
    const TenonAttr *rule = tenon_attr(call, "update_rule");
    bool is_needed = (rule->i & bit) != 0;

    if (is_needed != (tenon_input(call, index) != NULL))
        return tenon_fail(call, TENON_INVALID_GRAPH, "update_rule %s %s %s (input %zu)", rule->s,
                          is_needed ? "needs" : "takes no", what, index);
    return TENON_OK;
}

static TenonStatus linear_infer_types(TenonCall *call)
{
    TENON_TRY(require_for_rule(call, DECAY, "decay", RULE_GATED));
    TENON_TRY(require_for_rule(call, BETA, "beta", RULE_DELTA));
    return tenon_set_dtype(call, PRESENT,
                           call->inputs[tenon_input(call, PAST) ? PAST : QUERY]->dtype);
}

/* Reads input @index, which has a number for each head of keys, or else @other_width in all. */
static TenonStatus read_gate(const TenonCall *call, size_t index, const char *what,
                             const Heads *key, int64_t other_width, Heads *out_gate)
{
    const TenonTensor *gate = tenon_input(call, index);

    if (!gate)
        return TENON_OK;

    int64_t width =
        gate->rank == 3 && dims_agree(gate->dims[2], other_width) ? other_width : key->n_heads;

    TENON_TRY(
        require_shape(call, index, what, LIST(int64_t, key->n_batches, key->n_tokens, width)));
    TENON_TRY(heads_read(call, gate, what, width == 1 ? 1 : key->n_heads, out_gate));
    if (width == 1)
        out_gate->head_stride = 0;
    return TENON_OK;
}

static TenonStatus read_shapes(const TenonCall *call, LinearPlan *plan)
{
    const TenonTensor *query = call->inputs[QUERY], *key = call->inputs[KEY];
    int64_t n_kv_heads = tenon_attr(call, "kv_num_heads")->i;

    TENON_TRY(require_rank(call, QUERY, "query", 3));
    TENON_TRY(require_shape(call, KEY, "key", LIST(int64_t, query->dims[0], query->dims[1], -1)));
    TENON_TRY(require_rank(call, VALUE, "value", 3));
    TENON_TRY(heads_read(call, query, "query", tenon_attr(call, "q_num_heads")->i, &plan->query));
    TENON_TRY(heads_read(call, key, "key", n_kv_heads, &plan->key));
    TENON_TRY(heads_read(call, call->inputs[VALUE], "value", n_kv_heads, &plan->value));
    TENON_TRY(heads_check_attention(call, &plan->query, &plan->key, &plan->value));
    TENON_TRY(read_gate(call, DECAY, "decay", &plan->key, key->dims[2], &plan->decay));
    TENON_TRY(read_gate(call, BETA, "beta", &plan->key, 1, &plan->beta));

    plan->y = plan->query;
    plan->y.size = plan->value.size;
    plan->state = (Heads){query->dims[0], n_kv_heads, plan->key.size, plan->value.size};
    return require_shape(
        call, PAST, "past_state",
        LIST(int64_t, query->dims[0], n_kv_heads, plan->key.size, plan->value.size));
}

static TenonStatus linear_infer(TenonCall *call)
{
    LinearPlan plan;

    TENON_TRY(read_shapes(call, &plan));
    TENON_TRY(heads_set_shape(call, Y, 3, &plan.y));
    return heads_set_shape(call, PRESENT, 4, &plan.state);
}

static TenonStatus linear_prepare(TenonCall *call)
{
    LinearPlan *plan = tenon_alloc(call, 1, sizeof *plan);
    float scale = tenon_attr(call, "scale")->f;

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(read_shapes(call, plan));
    TENON_TRY(heads_read(call, call->outputs[Y], "y", plan->query.n_heads, &plan->y));
    TENON_TRY(heads_read(call, call->outputs[PRESENT], "state", 0, &plan->state));
    plan->scale = scale != 0 ? scale : (float)heads_default_scale(plan->key.size);
    plan->scratch_length = round_up((size_t)(2 * plan->key.size + plan->value.size), 16);
    call->plan = plan;
    return tenon_reserve_scratch(call, plan->scratch_length, call->n_workers * sizeof(float), NULL);
}

/* state = decay state + key (beta (value - the decayed state's answer to the key))^T */
static void write_token(const TenonCall *call, size_t batch, size_t head, size_t token,
                        float *state, float *scratch)
{
    const LinearPlan *plan = call->plan;
    const RowKernels *kernels = row_kernels(call->isa);
    size_t n_rows = (size_t)plan->key.size, width = (size_t)plan->value.size;
    const float *key = heads_row(&plan->key, call->inputs[KEY], batch, head, token);
    const float *value = heads_row(&plan->value, call->inputs[VALUE], batch, head, token);
    const float *log_decays = tenon_input(call, DECAY)
                                  ? heads_row(&plan->decay, call->inputs[DECAY], batch, head, token)
                                  : &(float){0};
    float *decays = scratch, *decayed_key = decays + n_rows, *correction = decayed_key + n_rows;

    for (size_t i = 0; i < n_rows; i++) {
        decays[i] = i == 0 || plan->decay.size > 1 ? expf(log_decays[i]) : decays[0];
        decayed_key[i] = decays[i] * key[i];
    }
    if (tenon_input(call, BETA)) {
        const float *beta = heads_row(&plan->beta, call->inputs[BETA], batch, head, token);

        kernels->sum_rows(&(Rows){state, n_rows, width, width}, decayed_key, correction);
        kernels->blend(width, *beta, value, -*beta, correction);
        value = correction;
    }
    for (size_t i = 0; i < n_rows; i++)
        kernels->blend(width, key[i], value, decays[i], state + i * width);
}

static void run_head(const TenonCall *call, size_t batch, size_t kv_head, float *scratch)
{
    const LinearPlan *plan = call->plan;
    const RowKernels *kernels = row_kernels(call->isa);
    size_t group_size = (size_t)(plan->query.n_heads / plan->key.n_heads);
    size_t n_bytes = plan->state.head_stride * sizeof(float), width = (size_t)plan->value.size;
    float *state = heads_row(&plan->state, call->outputs[PRESENT], batch, kv_head, 0);

    if (tenon_input(call, PAST))
        memcpy(state, heads_row(&plan->state, call->inputs[PAST], batch, kv_head, 0), n_bytes);
    else
        memset(state, 0, n_bytes);

    for (size_t token = 0; token < (size_t)plan->key.n_tokens; token++) {
        write_token(call, batch, kv_head, token, state, scratch);
        for (size_t head = kv_head * group_size; head < (kv_head + 1) * group_size; head++) {
            float *y = heads_row(&plan->y, call->outputs[Y], batch, head, token);

            kernels->sum_rows(&(Rows){state, (size_t)plan->key.size, width, width},
                              heads_row(&plan->query, call->inputs[QUERY], batch, head, token), y);
            kernels->affine(width, plan->scale, 0, y);
        }
    }
}

static TenonStatus linear_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const LinearPlan *plan = call->plan;
    size_t n_heads = (size_t)plan->key.n_heads;

    for (size_t i = begin; i < end; i++)
        run_head(call, i / n_heads, i % n_heads,
                 (float *)call->scratch + worker * plan->scratch_length);
    return tenon_check_cancelled(call);
}

static TenonStatus linear_run(TenonCall *call)
{
    const LinearPlan *plan = call->plan;

    return tenon_parallel_for(call, (size_t)(plan->key.n_batches * plan->key.n_heads),
                              grain_for((size_t)plan->key.n_tokens * plan->state.head_stride),
                              linear_task, call);
}

static const TenonOp linear_attention = {
    TENON_OP_INIT,
    .name = "LinearAttention",
    .since = 27,
    .signature = "query: T, key: T, value: T, past_state?: float16|bfloat16|float32, decay?: T, "
                 "beta?: T -> output: T, present_state: float16|bfloat16|float32",
    .attributes = "q_num_heads: int, kv_num_heads: int, scale: float = 0, chunk_size: int = 64, "
                  "update_rule: linear|gated|delta|gated_delta = gated_delta",
    .dtypes = FLOATS_UP_TO_F32,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer_types = linear_infer_types,
    .infer = linear_infer,
    .prepare = linear_prepare,
    .run = linear_run,
    .expand = lower_widen,
};

const TenonOp *const linear_ops[] = {&linear_attention, NULL};
