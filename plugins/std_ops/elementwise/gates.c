/* Recognises Swish, HardSwish and Gelu where an exporter has spelled them out.
 *
 * Each is x * (a + b * gate(p(x))) for a polynomial p. Exporters order and bracket that in many
 * ways, so the rule multiplies the arithmetic out and compares coefficients. */
#include <math.h>

#include "common/lower.h"
#include "common/rules.h"
#include "std_ops/elementwise/elementwise.h"

enum { N_POWERS = 4, MAX_DEPTH = 6 };

/* at[j][k] is the coefficient of gate^j x^k. */
typedef struct {
    double at[2][N_POWERS];
} Polynomial;

/* What reading an expression has met so far. */
typedef struct {
    TenonOperand *x;
    const TenonNode *gate;
    int constant_rank; /* the highest of any constant */
} Match;

typedef struct {
    const char *gate, *opcode, *approximate;
    Polynomial whole, argument;
} Form;

#define SQRT_2_OVER_PI (M_2_SQRTPI * M_SQRT1_2)

/* Swish takes any multiple of x as its gate's argument. */
static const Form forms[] = {
    {"Sigmoid", "Swish", NULL, {{{0}, {0, 1}}}, {{{0, 1}}}},
    {"HardSigmoid", "HardSwish", NULL, {{{0}, {0, 1}}}, {{{0, 1}}}},
    {"Clip", "HardSwish", NULL, {{{0}, {0, 1.0 / 6}}}, {{{3, 1}}}},
    {"Erf", "Gelu", "none", {{{0, 0.5}, {0, 0.5}}}, {{{0, M_SQRT1_2}}}},
    {"Tanh",
     "Gelu",
     "tanh",
     {{{0, 0.5}, {0, 0.5}}},
     {{{0, SQRT_2_OVER_PI, 0, 0.044715 * SQRT_2_OVER_PI}}}},
};

static const Form *form_of(const TenonNode *gate)
{
    for (size_t i = 0; i < N_ITEMS(forms); i++)
        if (tenon_node_is(gate, forms[i].gate))
            return &forms[i];
    return NULL;
}

/* Exporters write their constants to six digits or more. */
static bool is_close(double value, double wanted)
{
    return fabs(value - wanted) <= 1e-5 * fabs(wanted);
}

static bool polynomials_are_close(const Polynomial *p, const Polynomial *wanted)
{
    for (size_t j = 0; j < 2; j++)
        for (size_t k = 0; k < N_POWERS; k++)
            if (!is_close(p->at[j][k], wanted->at[j][k]))
                return false;
    return true;
}

/* Adds @a * @b to @sum, or returns false if a Polynomial has no room for that. */
static bool add_product(Polynomial *sum, const Polynomial *a, const Polynomial *b)
{
    for (size_t i = 0; i < 2 * (size_t)N_POWERS; i++)
        for (size_t m = 0; m < 2 * (size_t)N_POWERS; m++) {
            size_t j = i / N_POWERS + m / N_POWERS, k = i % N_POWERS + m % N_POWERS;
            double term = a->at[i / N_POWERS][i % N_POWERS] * b->at[m / N_POWERS][m % N_POWERS];

            if (j < 2 && k < N_POWERS)
                sum->at[j][k] += term;
            else if (term != 0)
                return false;
        }
    return true;
}

/* Input @index if it is a constant with one element, else NaN, which is close to nothing. */
static double scalar_input(Match *match, const TenonNode *node, size_t index)
{
    TenonOperand *input = tenon_node_input(node, index);
    double number = operand_number(input);

    if (!isnan(number))
        match->constant_rank = MAX(match->constant_rank, input->type->rank);
    return number;
}

static bool is_arithmetic(const TenonNode *node)
{
    return node_is_among(node, "Mul|Add|Div|Pow");
}

static bool read_node(Match *match, const TenonNode *node, int depth, Polynomial *out_p);

/* In every form x has two users, so the reading stops there and never goes into x's own making. */
static bool read_input(Match *match, const TenonNode *node, size_t index, int depth,
                       Polynomial *out_p)
{
    const TenonNode *source = tenon_node_sole_source(node, index);
    double constant = scalar_input(match, node, index);

    *out_p = (Polynomial){0};
    if (is_arithmetic(source))
        return depth < MAX_DEPTH && read_node(match, source, depth + 1, out_p);
    if (!isnan(constant)) {
        out_p->at[0][0] = constant;
    } else if (!match->gate && form_of(source)) {
        match->gate = source;
        out_p->at[1][0] = 1;
    } else if (!match->x || match->x == node->inputs[index]) {
        match->x = node->inputs[index];
        out_p->at[0][1] = 1;
    } else {
        return false;
    }
    return true;
}

static bool read_node(Match *match, const TenonNode *node, int depth, Polynomial *out_p)
{
    double constant = scalar_input(match, node, 1);
    Polynomial a, b = {0};

    *out_p = (Polynomial){0};
    if (!read_input(match, node, 0, depth, &a))
        return false;
    if (tenon_node_is(node, "Div"))
        return add_product(out_p, &a, &(Polynomial){{{1 / constant}}});
    if (tenon_node_is(node, "Pow"))
        return constant == 3 && add_product(&b, &a, &a) && add_product(out_p, &a, &b);
    if (!read_input(match, node, 1, depth, &b))
        return false;
    if (tenon_node_is(node, "Mul"))
        return add_product(out_p, &a, &b);
    *out_p = a;
    return add_product(out_p, &b, &(Polynomial){{{1}}});
}

static double clip_bound(Match *match, size_t index, const char *attr)
{
    const TenonAttr *stated = tenon_node_attr(match->gate, attr);

    return stated->kind == TENON_ATTR_NONE ? scalar_input(match, match->gate, index) : stated->f;
}

/* Whether a gate that has parameters has those of HardSwish. */
static bool gate_is_standard(Match *match)
{
    const TenonNode *gate = match->gate;

    if (tenon_node_is(gate, "Clip"))
        return clip_bound(match, 1, "min") == 0 && clip_bound(match, 2, "max") == 6;
    if (tenon_node_is(gate, "HardSigmoid"))
        return is_close(tenon_node_attr(gate, "alpha")->f, 1.0 / 6) &&
               is_close(tenon_node_attr(gate, "beta")->f, 0.5);
    return true;
}

static TenonStatus recognise_gate(const TenonNode *node, TenonGraph *patch)
{
    Match match = {0};
    Polynomial whole, argument;

    /* The constants of a float64 graph may be meant to every digit. */
    if (!is_arithmetic(node) || node->outputs[0]->type->dtype != TENON_F32 ||
        !read_node(&match, node, 0, &whole) || !match.gate ||
        !read_input(&match, match.gate, 0, 0, &argument) || !match.x)
        return TENON_DECLINED;

    const Form *form = form_of(match.gate);
    bool is_swish = tenon_node_is(match.gate, "Sigmoid");
    float alpha = (float)argument.at[0][1];

    if (is_swish)
        argument.at[0][1] = 1;
    if (!polynomials_are_close(&whole, &form->whole) ||
        !polynomials_are_close(&argument, &form->argument) || !gate_is_standard(&match) ||
        match.constant_rank > MAX(match.x->type->rank, 0))
        return TENON_DECLINED;

    TenonOperand *y = APPLY(patch, form->opcode, match.x);

    if (is_swish)
        tenon_node_set_float(y->producer, "alpha", alpha);
    if (form->approximate)
        tenon_node_set_string(y->producer, "approximate", form->approximate);
    tenon_graph_replace(patch, node->outputs[0], y);
    return TENON_OK;
}

const TenonRule *const gate_rules[] = {
    RULE(recognise_gate, NULL, TENON_PHASE_SIMPLIFY),
    NULL,
};
