/* Recognising attention in the pieces that exporters write, as a tenon::FusedAttention. */
#include "common/rules.h"
#include "std_ops/attention/fused.h"

/* The steps are in the order of finding, which is from the last to the first. */
typedef struct {
    TenonOperand *matrices[FUSED_FIRST_STEP];
    const TenonNode *transposes[FUSED_FIRST_STEP];
    bool guards;
    size_t n_steps;
    TenonOperand *operands[MAX_SCORE_STEPS];
    int64_t kinds[MAX_SCORE_STEPS];
    float fills[MAX_SCORE_STEPS];
} Match;

static bool has_rank(const TenonOperand *x, int least)
{
    return x->type->rank >= least && x->type->rank <= FUSED_MAX_RANK;
}

/* Whether @operand is a float32 constant of one element that cannot raise the rank of @x. */
static bool read_scalar(TenonOperand *operand, const TenonOperand *x, float *out_value)
{
    const TenonValue *value;

    if (!operand->is_constant || !operand_is_single(operand) || operand->type->dtype != TENON_F32 ||
        operand->type->rank > x->type->rank || tenon_operand_value(operand, &value) != TENON_OK)
        return false;
    *out_value = *(const float *)value->data;
    return true;
}

static bool add_step(Match *match, StepKind kind, TenonOperand *operand, float fill)
{
    if (match->n_steps == MAX_SCORE_STEPS || !has_rank(operand, 0))
        return false;
    match->operands[match->n_steps] = operand;
    match->kinds[match->n_steps] = kind;
    match->fills[match->n_steps++] = fill;
    return true;
}

/* Adds the step that @node makes of its input @side, if it multiplies or divides it by a number. */
static bool add_scaling(Match *match, const TenonNode *node, size_t side)
{
    bool divides = side == 0 && tenon_node_is(node, "Div");

    return (divides || tenon_node_is(node, "Mul")) && operand_is_single(node->inputs[1 - side]) &&
           node->inputs[1 - side]->type->rank <= node->inputs[side]->type->rank &&
           add_step(match, divides ? STEP_DIVIDE : STEP_MULTIPLY, node->inputs[1 - side], 0);
}

/* Reads q, k or v from input @index of @user, through its scalings and its Transpose. */
static bool read_matrix(Match *match, size_t slot, const TenonNode *user, size_t index)
{
    TenonOperand *x = user->inputs[index];
    const TenonNode *source = tenon_node_sole_source(user, index);

    if (!has_rank(x, 2))
        return false;
    for (size_t side = 0; slot != ATTEND_VALUE && side < 2; side++)
        if (add_scaling(match, source, side))
            return read_matrix(match, slot, source, side);
    source = x->producer;
    match->matrices[slot] = x;
    if (tenon_node_is(source, "Transpose") && source->graph == user->graph &&
        fused_perm_fits(tenon_node_attr(source, "perm"), source->inputs[0]->type->rank,
                        slot == ATTEND_KEY)) {
        match->matrices[slot] = source->inputs[0];
        match->transposes[slot] = source;
    }
    return true;
}

/* Adds the step that @node makes of its input @side. */
static bool add_step_of(Match *match, const TenonNode *node, size_t side)
{
    float fill;

    if (tenon_node_is(node, "Where"))
        return side > 0 && read_scalar(node->inputs[3 - side], node->inputs[side], &fill) &&
               add_step(match, side == 1 ? STEP_KEEP : STEP_HIDE, node->inputs[0], fill);
    if (tenon_node_is(node, "Add"))
        return add_step(match, STEP_ADD, node->inputs[1 - side], 0);
    return add_scaling(match, node, side);
}

/* Reads back from @node, which may be NULL, to the product of q and k. */
static bool read_scores(Match *match, const TenonNode *node)
{
    Match before = *match;

    if (tenon_node_is(node, "MatMul"))
        return read_matrix(match, ATTEND_QUERY, node, 0) && read_matrix(match, ATTEND_KEY, node, 1);
    for (size_t side = 0; node && side < node->n_inputs; side++) {
        if (add_step_of(match, node, side) &&
            read_scores(match, tenon_node_sole_source(node, side)))
            return true;
        *match = before;
    }
    return false;
}

static bool is_negation(const TenonNode *node)
{
    return tenon_node_is(node, "Xor") && node->inputs[1]->type->rank == 0 &&
           operand_number(node->inputs[1]) == 1;
}

/* The p of a @node that is Where(IsNaN(p), 0, p), if nothing else reads it; else NULL. */
static const TenonOperand *guarded_by(const TenonNode *node)
{
    if (!tenon_node_is(node, "Where"))
        return NULL;

    /* IsNaN(p) has been expanded to Xor(Equal(p, p), true). */
    const TenonNode *negation = tenon_node_sole_source(node, 0);
    const TenonNode *test = is_negation(negation) ? tenon_node_sole_source(negation, 0) : NULL;
    const TenonOperand *p = node->inputs[2];
    float fill;

    return tenon_node_is(test, "Equal") && test->inputs[0] == p && test->inputs[1] == p &&
                   p->n_users == 3 && read_scalar(node->inputs[1], p, &fill) && fill == 0
               ? p
               : NULL;
}

static bool is_softmax_of_rows(const TenonNode *node)
{
    if (!tenon_node_is(node, "Softmax") || !has_rank(node->inputs[0], 2))
        return false;

    const TenonAttr *stated = tenon_node_attr(node, "axis");
    int64_t axis = stated->kind != TENON_ATTR_NONE ? stated->i : node->opset < 13 ? 1 : -1;

    return axis == -1 || axis == node->inputs[0]->type->rank - 1;
}

static TenonOperand *build(const Match *match, TenonGraph *patch)
{
    TenonOperand *y = lower_apply(patch, FUSED_ATTENTION, FUSED_FIRST_STEP, match->matrices);
    int64_t kinds[MAX_SCORE_STEPS];
    float fills[MAX_SCORE_STEPS];

    for (size_t i = 0; i < FUSED_FIRST_STEP; i++)
        if (match->transposes[i])
            tenon_node_set_attr(y->producer, fused_perm_name(i),
                                tenon_node_attr(match->transposes[i], "perm"));
    tenon_node_set_int(y->producer, "guards", match->guards);
    if (match->n_steps == 0)
        return y;
    for (size_t i = 0; i < match->n_steps; i++) {
        size_t found = match->n_steps - 1 - i;

        tenon_node_set_input(y->producer, FUSED_FIRST_STEP + i, match->operands[found]);
        kinds[i] = match->kinds[found];
        fills[i] = match->fills[found];
    }
    tenon_node_set_ints(y->producer, "steps", match->n_steps, kinds);
    tenon_node_set_attr(y->producer, "fills",
                        &(TenonAttr){TENON_ATTR_INIT, .kind = TENON_ATTR_FLOATS,
                                     .n_values = match->n_steps, .floats = fills});
    return y;
}

static TenonStatus fuse_attention(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *softmax = tenon_node_sole_source(node, 0);
    const TenonOperand *guarded = guarded_by(softmax);
    Match match = {.guards = guarded != NULL};

    if (guarded)
        softmax = guarded->producer;
    if (node->outputs[0]->type->dtype != TENON_F32 || !is_softmax_of_rows(softmax) ||
        softmax->graph != node->graph || !read_scores(&match, tenon_node_sole_source(softmax, 0)) ||
        !read_matrix(&match, ATTEND_VALUE, node, 1))
        return TENON_DECLINED;
    /* Constant keys or values are weights, which a MatMul packs only once. */
    if (match.matrices[ATTEND_KEY]->is_constant || match.matrices[ATTEND_VALUE]->is_constant)
        return TENON_DECLINED;
    tenon_graph_replace(patch, node->outputs[0], build(&match, patch));
    return TENON_OK;
}

static TenonStatus attention_absorbs_transpose(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *fused = tenon_node_sole_source(node, 0);
    const TenonAttr *perm = tenon_node_attr(node, "perm");

    if (!tenon_node_is(fused, FUSED_ATTENTION) ||
        tenon_node_attr(fused, "y_perm")->kind != TENON_ATTR_NONE ||
        !fused_perm_fits(perm, node->inputs[0]->type->rank, 0))
        return TENON_DECLINED;

    tenon_node_set_attr(node_absorb(fused, node, patch), "y_perm", perm);
    return TENON_OK;
}

/* Whether @x and @y have the same known dims from axis @x_axis and @y_axis on, @n of them. */
static bool share_dims(const TenonTensor *x, int x_axis, const TenonTensor *y, int y_axis, int n)
{
    for (int i = 0; i < n; i++)
        if (x->dims[x_axis + i] < 0 || x->dims[x_axis + i] != y->dims[y_axis + i])
            return false;
    return true;
}

/* [b,h,t,s] reshaped to [b*h,t,s], transposed and reshaped to [b,h,s,t] is one Transpose. */
static TenonStatus unflatten_key_transpose(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *swap = tenon_node_sole_source(node, 0);
    const TenonNode *flatten =
        tenon_node_is(swap, "Transpose") ? tenon_node_sole_source(swap, 0) : NULL;

    if (!tenon_node_is(flatten, "Reshape"))
        return TENON_DECLINED;

    TenonOperand *x = flatten->inputs[0];
    const TenonTensor *y = node->outputs[0]->type;
    const TenonAttr *perm = tenon_node_attr(swap, "perm");
    int64_t order[] = {0, 1, 3, 2};

    if (x->type->rank != 4 || y->rank != 4 || swap->inputs[0]->type->rank != 3 ||
        perm->n_values != 3 || perm->ints[0] != 0 || perm->ints[1] != 2 ||
        !share_dims(x->type, 2, swap->inputs[0]->type, 1, 2) || !share_dims(x->type, 0, y, 0, 2) ||
        !share_dims(node->inputs[0]->type, 1, y, 2, 2))
        return TENON_DECLINED;
    perm = tenon_node_is(x->producer, "Transpose") ? tenon_node_attr(x->producer, "perm") : NULL;
    if (perm && fused_perm_fits(perm, 4, 0)) {
        for (size_t i = 0; i < N_ITEMS(order); i++)
            order[i] = perm->ints[order[i]];
        x = x->producer->inputs[0];
    }
    tenon_graph_replace(patch, node->outputs[0], lower_transpose(patch, x, N_ITEMS(order), order));
    return TENON_OK;
}

const TenonRule *const attention_rules[] = {
    RULE(unflatten_key_transpose, "Reshape", TENON_PHASE_SIMPLIFY),
    RULE(fuse_attention, "MatMul", TENON_PHASE_SIMPLIFY),
    RULE(attention_absorbs_transpose, "Transpose", TENON_PHASE_SIMPLIFY),
    NULL,
};
