/* The shapes, checks and descriptor of tenon::Attend. */
#include "std_ops/attention/attend.h"

#include <math.h>

#include "common/shape.h"
#include "std_ops/families.h"

static TenonStatus attend_infer_types(TenonCall *call)
{
    const TenonTensor *mask = tenon_input(call, ATTEND_MASK);
    TenonDType dtype = call->inputs[ATTEND_QUERY]->dtype;
    int64_t stage = tenon_attr(call, "scores_stage")->i;

    if (mask && mask->dtype != TENON_BOOL && mask->dtype != dtype)
        return tenon_fail(call, TENON_TYPE_MISMATCH, "the mask must be bool or %s, but is %s",
                          tenon_dtype_name(dtype), tenon_describe(call, mask));
    if (stage < STAGE_SCALED || stage > STAGE_NORMALISED)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "the output mode of the scores must be 0 to 3, not %" PRId64, stage);
    return TENON_OK;
}

/* Needs plan->scores. */
static TenonStatus read_mask(const TenonCall *call, const TenonTensor *mask, AttendPlan *plan)
{
    const Heads *scores = &plan->scores;
    const int64_t full[] = {scores->n_batches, scores->n_heads, scores->n_tokens, scores->size};
    int64_t dims[] = {1, 1, 1, 1};
    bool pads = tenon_attr(call, "pads_mask")->i != 0 && mask->rank > 0;
    bool fits = mask->rank <= 4;

    for (int axis = 4 - mask->rank; fits && axis < 4; axis++) {
        dims[axis] = mask->dims[mask->rank - 4 + axis];
        fits = dims_agree(dims[axis], full[axis]) || dims[axis] == 1 ||
               (axis == 3 && pads && dims[axis] < full[axis]);
    }
    if (!fits)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "the mask %s does not broadcast to %s",
                          tenon_describe(call, mask), dims_describe(call, N_ITEMS(full), full));

    ScoreStep *step = &plan->steps[plan->n_steps++];

    *step = (ScoreStep){mask->dtype == TENON_BOOL ? STEP_KEEP : STEP_ADD, ATTEND_MASK,
                        .is_per_query = dims[3] == 1 && !pads, .fill = -INFINITY};
    TENON_TRY(heads_read(call, &(TenonTensor){.rank = 4, .dims = dims}, "mask", 0, &step->layout));
    step->layout.batch_stride *= dims[0] != 1;
    step->layout.head_stride *= dims[1] != 1;
    step->layout.token_stride *= dims[2] != 1;
    if (pads)
        plan->n_unmasked_keys = (size_t)MIN(dims[3], full[3]);
    return TENON_OK;
}

static TenonStatus read_shapes(const TenonCall *call, AttendPlan *plan)
{
    const TenonTensor *mask = tenon_input(call, ATTEND_MASK);
    int64_t n_heads = tenon_attr(call, "q_num_heads")->i;
    int64_t n_kv_heads = tenon_attr(call, "kv_num_heads")->i;

    TENON_TRY(heads_read(call, call->inputs[ATTEND_QUERY], "query", n_heads, &plan->query));
    TENON_TRY(heads_read(call, call->inputs[ATTEND_KEY], "key", n_kv_heads, &plan->key));
    TENON_TRY(heads_read(call, call->inputs[ATTEND_VALUE], "value", n_kv_heads, &plan->value));
    TENON_TRY(heads_check_attention(call, &plan->query, &plan->key, &plan->value));
    TENON_TRY(heads_require_per_batch(call, ATTEND_KEY_COUNTS, "key lengths", &plan->query));
    TENON_TRY(heads_require_per_batch(call, ATTEND_STARTS, "start positions", &plan->query));
    TENON_TRY(require_shape(call, ATTEND_SINKS, "sinks", 1, &plan->query.n_heads));

    plan->y = plan->scores = plan->query;
    plan->y.size = plan->value.size;
    plan->scores.size = plan->key.n_tokens;
    plan->n_unmasked_keys = (size_t)plan->key.n_tokens;
    return mask ? read_mask(call, mask, plan) : TENON_OK;
}

static TenonStatus attend_infer(TenonCall *call)
{
    AttendPlan plan = {0};

    TENON_TRY(read_shapes(call, &plan));
    TENON_TRY(heads_set_shape(call, ATTEND_Y, call->inputs[ATTEND_QUERY]->rank, &plan.y));
    return heads_set_shape(call, ATTEND_SCORES, 4, &plan.scores);
}

static TenonStatus attend_prepare(TenonCall *call)
{
    AttendPlan *plan = tenon_alloc(call, 1, sizeof *plan);
    const TenonTensor *y = call->outputs[ATTEND_Y], *scores = tenon_output(call, ATTEND_SCORES);
    const TenonAttr *scale = tenon_attr(call, "scale");
    int64_t window = tenon_attr(call, "window")->i;

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(read_shapes(call, plan));
    TENON_TRY(heads_read(call, y, "y", plan->query.n_heads, &plan->y));
    if (scores)
        TENON_TRY(heads_read(call, scores, "scores", 0, &plan->scores));

    plan->key_element_stride = 1;
    plan->window = window <= 0 ? SIZE_MAX : (size_t)window;
    plan->scale = scale->kind == TENON_ATTR_NONE ? heads_default_scale(plan->key.size) : scale->f;
    plan->soft_cap = tenon_attr(call, "softcap")->f;
    plan->scores_stage = (ScoresStage)tenon_attr(call, "scores_stage")->i;
    return attend_plan(call, plan);
}

static TenonStatus attend_run(TenonCall *call)
{
    const AttendPlan *plan = call->plan;

    TENON_TRY(heads_require_within(call, ATTEND_KEY_COUNTS, "key length", plan->key.n_tokens));
    TENON_TRY(heads_require_within(call, ATTEND_STARTS, "start position", plan->key.n_tokens));
    return attend_compute(call, (AttendArguments){tenon_input(call, ATTEND_KEY_COUNTS),
                                                  tenon_input(call, ATTEND_STARTS),
                                                  tenon_input(call, ATTEND_SINKS), plan->scale});
}

static const TenonOp attend = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "Attend",
    .signature = "query: T, key: T, value: T, mask?: bool|floats, key_counts?: int64, "
                 "starts?: int64, sinks?: T -> y: T, scores?: T",
    .attributes = "q_num_heads: int = 0, kv_num_heads: int = 0, scale?: float, softcap: float = 0, "
                  "window: int = 0, pads_mask: int = 0, scores_stage: int = 0",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer_types = attend_infer_types,
    .infer = attend_infer,
    .prepare = attend_prepare,
    .run = attend_run,
    .expand = lower_widen,
};

const TenonOp *const attend_ops[] = {&attend, NULL};
