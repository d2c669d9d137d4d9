/* The shapes, checks and descriptor of tenon::FusedAttention. */
#include "std_ops/attention/fused.h"

#include "common/perm.h"
#include "common/shape.h"
#include "std_ops/families.h"

enum { BATCH, HEAD, ROW, COLUMN };

/* A tensor after its Transpose, with axes of 1 put in front. A stride is 0 where the dim is 1. */
typedef struct {
    int64_t dims[FUSED_MAX_RANK];
    size_t strides[FUSED_MAX_RANK];
} View;

typedef struct {
    View q, k, v, steps[MAX_SCORE_STEPS];
    int rank;
    int64_t dims[FUSED_MAX_RANK]; /* of the scores, broadcast over the batches and heads of v */
} Shapes;

bool fused_perm_fits(const TenonAttr *perm, int rank, int slack)
{
    return rank >= 2 && rank <= FUSED_MAX_RANK && attr_is_perm(perm, rank) &&
           (perm->ints[rank - 1] == rank - 1 || perm->ints[rank - 1 - slack] == rank - 1);
}

/* Axis i of the view is axis perm[i] of @x; NULL keeps the order. */
static View view_of(const TenonTensor *x, const int64_t *perm)
{
    View view = {{1, 1, 1, 1}};

    for (int i = 0; i < x->rank; i++) {
        int axis = perm ? (int)perm[i] : i, at = FUSED_MAX_RANK - x->rank + i;

        view.dims[at] = x->dims[axis];
        view.strides[at] =
            x->dims[axis] == 1 ? 0 : (size_t)dims_product(x->dims, axis + 1, x->rank);
    }
    return view;
}

static TenonStatus read_view(const TenonCall *call, size_t input, Shapes *shapes, View *out_view)
{
    const TenonTensor *x = call->inputs[input];
    bool is_matrix = input < FUSED_FIRST_STEP;
    const TenonAttr *perm = tenon_attr(call, fused_perm_name(input));
    bool has_perm = is_matrix && perm->kind != TENON_ATTR_NONE;

    if (x->rank > FUSED_MAX_RANK || (is_matrix && x->rank < 2) ||
        (has_perm && !fused_perm_fits(perm, x->rank, input == ATTEND_KEY)))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the rank or the order of axes of input %zu, %s, is not served", input,
                          tenon_describe(call, x));
    *out_view = view_of(x, has_perm ? perm->ints : NULL);
    shapes->rank = MAX(shapes->rank, x->rank);
    return TENON_OK;
}

static bool widen(Shapes *shapes, const View *view, int64_t n_rows, int64_t n_columns)
{
    int rank = FUSED_MAX_RANK;

    return dims_broadcast(&rank, shapes->dims, rank,
                          (int64_t[]){view->dims[BATCH], view->dims[HEAD], n_rows, n_columns});
}

static TenonStatus read_shapes(const TenonCall *call, Shapes *shapes)
{
    const View *q = &shapes->q, *k = &shapes->k, *v = &shapes->v;

    *shapes = (Shapes){.dims = {1, 1, 1, 1}};
    TENON_TRY(read_view(call, ATTEND_QUERY, shapes, &shapes->q));
    TENON_TRY(read_view(call, ATTEND_KEY, shapes, &shapes->k));
    TENON_TRY(read_view(call, ATTEND_VALUE, shapes, &shapes->v));

    bool fits = dims_agree(q->dims[COLUMN], k->dims[ROW]) && widen(shapes, q, q->dims[ROW], 1) &&
                widen(shapes, k, 1, k->dims[COLUMN]);

    for (size_t i = 0; fits && FUSED_FIRST_STEP + i < call->n_inputs; i++) {
        View *step = &shapes->steps[i];

        TENON_TRY(read_view(call, FUSED_FIRST_STEP + i, shapes, step));
        if (!widen(shapes, step, step->dims[ROW], step->dims[COLUMN]) ||
            (tenon_attr(call, "steps")->ints[i] != STEP_ADD &&
             call->inputs[FUSED_FIRST_STEP + i]->dtype != TENON_BOOL &&
             !dims_agree(step->dims[COLUMN], 1)))
            return tenon_fail(call, TENON_SHAPE_MISMATCH, "%s does not fit the scores %s",
                              tenon_describe(call, call->inputs[FUSED_FIRST_STEP + i]),
                              dims_describe(call, FUSED_MAX_RANK, shapes->dims));
    }
    if (!fits || !dims_agree(shapes->dims[COLUMN], v->dims[ROW]) || !widen(shapes, v, 1, 1))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "query %s, transposed key %s and value %s cannot be multiplied",
                          dims_describe(call, FUSED_MAX_RANK, q->dims),
                          dims_describe(call, FUSED_MAX_RANK, k->dims),
                          dims_describe(call, FUSED_MAX_RANK, v->dims));
    return TENON_OK;
}

static TenonStatus fused_infer_types(TenonCall *call)
{
    const TenonAttr *kinds = tenon_attr(call, "steps");
    size_t n_steps = call->n_inputs - FUSED_FIRST_STEP;

    if (n_steps > MAX_SCORE_STEPS || kinds->n_values != n_steps ||
        tenon_attr(call, "fills")->n_values != n_steps)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "%zu operands need as many steps and fills, at most %d", n_steps,
                          MAX_SCORE_STEPS);
    for (size_t i = 0; i < n_steps; i++) {
        const TenonTensor *operand = call->inputs[FUSED_FIRST_STEP + i];
        int64_t kind = kinds->ints[i];

        if (kind < STEP_ADD || kind > STEP_HIDE || !operand ||
            (operand->dtype == TENON_BOOL) != (kind >= STEP_KEEP))
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "step %zu, of kind %" PRId64 ", does not suit its operand", i, kind);
    }
    return TENON_OK;
}

static TenonStatus fused_infer(TenonCall *call)
{
    const TenonAttr *perm = tenon_attr(call, "y_perm");
    int64_t dims[FUSED_MAX_RANK];
    Shapes shapes;

    TENON_TRY(read_shapes(call, &shapes));
    if (perm->kind != TENON_ATTR_NONE && !fused_perm_fits(perm, shapes.rank, 0))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "y_perm must order %d axes and keep the last", shapes.rank);
    shapes.dims[COLUMN] = shapes.v.dims[COLUMN];
    for (int i = 0; i < shapes.rank; i++)
        dims[i] = shapes.dims[FUSED_MAX_RANK - shapes.rank + (perm->ints ? perm->ints[i] : i)];
    return tenon_set_shape(call, ATTEND_Y, shapes.rank, dims);
}

/* @view broadcast to the batches and heads of the scores, with its tokens along @token_axis. */
static Heads heads_of(const Shapes *shapes, const View *view, int token_axis, int64_t n_tokens)
{
    return (Heads){shapes->dims[BATCH],
                   shapes->dims[HEAD],
                   n_tokens,
                   view->dims[ROW + COLUMN - token_axis],
                   view->strides[BATCH],
                   view->strides[HEAD],
                   view->strides[token_axis]};
}

static View view_of_output(const TenonCall *call)
{
    const TenonAttr *perm = tenon_attr(call, "y_perm");
    int64_t inverse[FUSED_MAX_RANK] = {0, 1, 2, 3};

    for (size_t i = 0; i < perm->n_values; i++)
        inverse[perm->ints[i]] = (int64_t)i;
    return view_of(call->outputs[ATTEND_Y], inverse);
}

static TenonStatus fused_prepare(TenonCall *call)
{
    AttendPlan *plan = tenon_alloc(call, 1, sizeof *plan);
    View y = view_of_output(call);
    Shapes shapes;

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(read_shapes(call, &shapes));

    int64_t n_queries = shapes.dims[ROW], n_keys = shapes.dims[COLUMN];

    *plan = (AttendPlan){
        .query = heads_of(&shapes, &shapes.q, ROW, n_queries),
        .key = heads_of(&shapes, &shapes.k, COLUMN, n_keys),
        .value = heads_of(&shapes, &shapes.v, ROW, n_keys),
        .y = heads_of(&shapes, &y, ROW, n_queries),
        .key_element_stride = MAX(shapes.k.strides[ROW], 1),
        .n_steps = call->n_inputs - FUSED_FIRST_STEP,
        .undefined = tenon_attr(call, "guards")->i ? NAN_GIVES_ZEROS : BLIND_GIVES_NAN,
        .n_unmasked_keys = (size_t)n_keys,
        .window = SIZE_MAX,
    };
    for (size_t i = 0; i < plan->n_steps; i++)
        plan->steps[i] =
            (ScoreStep){(StepKind)tenon_attr(call, "steps")->ints[i], FUSED_FIRST_STEP + i,
                        heads_of(&shapes, &shapes.steps[i], ROW, n_queries),
                        shapes.steps[i].dims[COLUMN] == 1, tenon_attr(call, "fills")->floats[i]};
    return attend_plan(call, plan);
}

static TenonStatus fused_run(TenonCall *call)
{
    const AttendPlan *plan = call->plan;
    AttendArguments arguments = {.scale = 1};

    for (; arguments.first_step < plan->n_steps; arguments.first_step++) {
        const ScoreStep *step = &plan->steps[arguments.first_step];
        const TenonTensor *operand = call->inputs[step->input];

        if ((step->kind != STEP_MULTIPLY && step->kind != STEP_DIVIDE) || operand->n_elements != 1)
            break;

        double value = *(const float *)operand->data;

        arguments.scale *= step->kind == STEP_DIVIDE ? 1 / value : value;
    }
    return attend_compute(call, arguments);
}

static const TenonOp fused_attention = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "FusedAttention",
    .signature = "q: T, k: T, v: T, operands?...: bool|float32 -> y: T",
    .attributes = "steps?: ints, fills?: floats, guards: int = 0, q_perm?: ints, k_perm?: ints, "
                  "v_perm?: ints, y_perm?: ints",
    .dtypes = TENON_DTYPES(TENON_F32),
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer_types = fused_infer_types,
    .infer = fused_infer,
    .prepare = fused_prepare,
    .run = fused_run,
};

const TenonOp *const fused_attention_ops[] = {&fused_attention, NULL};
