/* The RNN, GRU, AUGRU and LSTM cells and sequences, as the standard recurrent operators.
 *
 * A cell is a sequence of one step in one direction. The IR's layers have the batch first, one bias
 * where the standard has two, and another order of the LSTM's gates. */

#include "common/lower.h"
#include "common/shape.h"
#include "common/words.h"
#include "openvino_ops/sequence/sequence.h"

#define MAX_GATES 4
#define MAX_ACTIVATIONS 3
#define MAX_DIRECTIONS 2

typedef enum { RNN, GRU, AUGRU, LSTM } Kind;

/* An operator's `data`. */
typedef struct {
    Kind kind;
    bool is_sequence;
} Form;

static const struct {
    const char *opcode;
    int64_t n_gates;
    size_t n_activations;
} kinds[] = {
    [RNN] = {"RNN", 1, 1},
    [GRU] = {"GRU", 3, 2},
    [AUGRU] = {"tenon::AttentiveGRU", 3, 2},
    [LSTM] = {"LSTM", 4, 3},
};

enum { X, HIDDEN, MEMORY };

/* The positions of the other inputs. `extra` is AUGRU's attention, or LSTM's peepholes. */
typedef struct {
    size_t lengths, w, r, bias, extra;
} Inputs;

static Inputs inputs_of(const Form *form)
{
    size_t lengths = form->kind == LSTM ? MEMORY + 1 : MEMORY, w = lengths + form->is_sequence;

    return (Inputs){lengths, w, w + 1, w + 2, w + 3};
}

static int64_t count_directions(const TenonCall *call)
{
    enum { FORWARD, REVERSE, BIDIRECTIONAL };

    return tenon_attr(call, "direction")->i == BIDIRECTIONAL ? 2 : 1;
}

static bool has_fourth_bias(const TenonCall *call)
{
    return tenon_attr(call, "linear_before_reset")->i != 0;
}

static TenonStatus attributes_check(TenonCall *call)
{
    const Form *form = call->op->data;
    const TenonAttr *names = tenon_attr(call, "activations");
    int64_t n_hidden = tenon_attr(call, "hidden_size")->i;
    float clip = tenon_attr(call, "clip")->f;

    if (n_hidden < 1 || n_hidden > INT32_MAX)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "hidden_size cannot be %" PRId64,
                          n_hidden);
    if (!(clip >= 0))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "clip must be positive, or 0 for none, but is %g", clip);
    if (names->n_values != 0 && names->n_values < kinds[form->kind].n_activations)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "activations must have %zu entries, but has %zu",
                          kinds[form->kind].n_activations, names->n_values);
    for (size_t i = 0; i < names->n_values; i++) {
        const char *name = names->strings[i].bytes;

        if (!equals_in_any_case(name, "sigmoid") && !equals_in_any_case(name, "tanh") &&
            !equals_in_any_case(name, "relu") && !equals_in_any_case(name, "hardsigmoid"))
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "activation '%.100s' is not sigmoid, tanh, relu or hardsigmoid",
                              name);
    }
    return TENON_OK;
}

/* Like require_shape() with a sequence's @dims, of which a cell lacks @cell_lacks. */
static TenonStatus require_dims(const TenonCall *call, size_t input, const char *what,
                                size_t cell_lacks, size_t rank, int64_t *dims)
{
    const Form *form = call->op->data;

    if (!form->is_sequence)
        memmove(dims + cell_lacks, dims + cell_lacks + 1, (--rank - cell_lacks) * sizeof *dims);
    return require_shape(call, input, what, rank, dims);
}

/* Only checks, in the layer's own terms: the replacement gives the shapes. */
static TenonStatus recurrent_infer(TenonCall *call)
{
    const Form *form = call->op->data;
    const TenonTensor *x = call->inputs[X];
    Inputs at = inputs_of(form);

    TENON_TRY(require_rank(call, X, "X", 2 + form->is_sequence));

    int64_t batch = x->rank < 0 ? TENON_UNKNOWN : x->dims[0];
    int64_t n_steps = x->rank < 0 ? TENON_UNKNOWN : x->dims[1];
    int64_t n_features = x->rank < 0 ? TENON_UNKNOWN : last_dim(x);
    int64_t n_ways = count_directions(call), n_hidden = tenon_attr(call, "hidden_size")->i;
    int64_t n_sums = kinds[form->kind].n_gates * n_hidden;

    TENON_TRY(require_dims(call, HIDDEN, "H", 1, LIST(int64_t, batch, n_ways, n_hidden)));
    TENON_TRY(require_dims(call, at.w, "W", 0, LIST(int64_t, n_ways, n_sums, n_features)));
    TENON_TRY(require_dims(call, at.r, "R", 0, LIST(int64_t, n_ways, n_sums, n_hidden)));
    TENON_TRY(require_dims(call, at.bias, "B", 0,
                           LIST(int64_t, n_ways, n_sums + has_fourth_bias(call) * n_hidden)));
    if (form->is_sequence)
        TENON_TRY(require_shape(call, at.lengths, "sequence_lengths", 1, &batch));
    if (form->kind != LSTM)
        return require_dims(call, at.extra, "A", 1, LIST(int64_t, batch, n_steps, 1));
    TENON_TRY(require_dims(call, MEMORY, "C", 1, LIST(int64_t, batch, n_ways, n_hidden)));
    return require_dims(call, at.extra, "P", 0, LIST(int64_t, n_ways, 3 * n_hidden));
}

/* Input @index as a sequence has it, with the @axis that a cell lacks. NULL if it is left out. */
static TenonOperand *sequence_input(const TenonCall *call, TenonGraph *patch, size_t index,
                                    int64_t axis)
{
    const Form *form = call->op->data;
    TenonOperand *x = tenon_node_input(call->node, index);

    return !x || form->is_sequence ? x : APPLY(patch, "Unsqueeze", x, INTS(patch, axis));
}

/* Axis 1 of @x has a block for each letter of @from. Yields one for each letter of @to, with zeros
 * for a letter that @from lacks. */
static TenonOperand *gates_arrange(TenonGraph *patch, TenonOperand *x, TenonDType dtype,
                                   const char *from, const char *to)
{
    TenonOperand *blocks[2 * MAX_GATES];

    if (!x || strcmp(from, to) == 0)
        return x;

    TenonOperand *const *parts = lower_split(patch, x, 1, strlen(from), NULL);

    for (size_t i = 0; to[i]; i++) {
        const char *found = strchr(from, to[i]);

        blocks[i] = found ? parts[found - from]
                          : APPLY(patch, "Expand", lower_scalar(patch, dtype, 0),
                                  APPLY(patch, "Shape", parts[0]));
    }
    return lower_concat(patch, 1, strlen(to), blocks);
}

/* Sets W, R, B and P, which are inputs 1, 2, 3 and 7 of the standard operators. */
static void weights_set(const TenonCall *call, TenonGraph *patch, TenonNode *node)
{
    const Form *form = call->op->data;
    Inputs at = inputs_of(form);
    TenonDType dtype = call->inputs[X]->dtype;
    TenonOperand *w = sequence_input(call, patch, at.w, 0);
    TenonOperand *r = sequence_input(call, patch, at.r, 0);
    TenonOperand *bias = sequence_input(call, patch, at.bias, 0);

    if (form->kind == LSTM) {
        const char *order = tenon_attr(call, "weights_format")->s;
        TenonOperand *peepholes = sequence_input(call, patch, at.extra, 0);

        w = gates_arrange(patch, w, dtype, order, "iofc");
        r = gates_arrange(patch, r, dtype, order, "iofc");
        bias = gates_arrange(patch, bias, dtype, order, "iofc0000");
        tenon_node_set_input(node, 7, gates_arrange(patch, peepholes, dtype, "fio", "iof"));
    } else if (has_fourth_bias(call)) {
        bias = gates_arrange(patch, bias, dtype, "zrhH", "zrh00H");
    } else {
        bias = gates_arrange(patch, bias, dtype, "b", "b0");
    }
    tenon_node_set_input(node, 1, w);
    tenon_node_set_input(node, 2, r);
    tenon_node_set_input(node, 3, bias);
}

static float parameter_or(const TenonCall *call, const char *name, size_t index, float fallback)
{
    const TenonAttr *list = tenon_attr(call, name);

    return index < list->n_values ? list->floats[index] : fallback;
}

/* The IR has one set for both directions, with parameters by position. The standard has a set for
 * each, and parameters only for the activations that take them. */
static void activations_set(const TenonCall *call, TenonNode *node)
{
    const Form *form = call->op->data;
    const TenonAttr *given = tenon_attr(call, "activations");
    size_t n_each = kinds[form->kind].n_activations, n_names = n_each * count_directions(call);
    TenonString names[MAX_DIRECTIONS * MAX_ACTIVATIONS];
    float alphas[N_ITEMS(names)], betas[N_ITEMS(names)];
    TenonAttr list = {TENON_ATTR_INIT, .kind = TENON_ATTR_FLOATS};

    if (given->n_values == 0)
        return;
    for (size_t i = 0; i < n_names; i++) {
        names[i] = given->strings[i % n_each];
        if (!equals_in_any_case(names[i].bytes, "hardsigmoid"))
            continue;
        alphas[list.n_values] = parameter_or(call, "activations_alpha", i % n_each, 0.2F);
        betas[list.n_values++] = parameter_or(call, "activations_beta", i % n_each, 0.5F);
    }
    tenon_node_set_attr(node, "activations",
                        &(TenonAttr){TENON_ATTR_INIT, .kind = TENON_ATTR_STRINGS,
                                     .n_values = n_names, .strings = names});
    list.floats = alphas;
    tenon_node_set_attr(node, "activation_alpha", &list);
    list.floats = betas;
    tenon_node_set_attr(node, "activation_beta", &list);
}

static TenonStatus recurrent_expand(TenonCall *call, TenonGraph *patch)
{
    const Form *form = call->op->data;
    Inputs at = inputs_of(form);
    size_t n_states = form->kind == LSTM ? 2 : 1;
    TenonOperand *x = sequence_input(call, patch, X, 1), *outputs[3] = {0};

    for (size_t i = !form->is_sequence; i <= n_states; i++)
        outputs[i] = tenon_graph_add_operand(patch, NULL);

    TenonNode *node = tenon_graph_add_node(
        patch,
        tenon_attr(call, "input_forget")->i ? "tenon::CoupledLSTM" : kinds[form->kind].opcode,
        TENON_NEWEST_OPSET, NULL, 1, &x, 1 + n_states, outputs);

    weights_set(call, patch, node);
    if (form->is_sequence)
        tenon_node_set_input(node, 4, lower_cast(patch, call->node->inputs[at.lengths], TENON_I64));
    tenon_node_set_input(node, 5, sequence_input(call, patch, HIDDEN, 1));
    if (form->kind == LSTM || form->kind == AUGRU)
        tenon_node_set_input(
            node, 6, sequence_input(call, patch, form->kind == LSTM ? MEMORY : at.extra, 1));

    tenon_node_set_int(node, "layout", 1);
    tenon_node_set_attr(node, "hidden_size", tenon_attr(call, "hidden_size"));
    tenon_node_set_attr(node, "direction", tenon_attr(call, "direction"));
    tenon_node_set_attr(node, "linear_before_reset", tenon_attr(call, "linear_before_reset"));
    if (tenon_attr(call, "clip")->f > 0)
        tenon_node_set_attr(node, "clip", tenon_attr(call, "clip"));
    activations_set(call, node);

    if (form->is_sequence)
        lower_output(call, patch, 0, lower_transpose(patch, outputs[0], LIST(int64_t, 0, 2, 1, 3)));
    for (size_t i = 1; i <= n_states; i++)
        lower_output(call, patch, i - !form->is_sequence,
                     form->is_sequence ? outputs[i]
                                       : APPLY(patch, "Squeeze", outputs[i], INTS(patch, 1)));
    return TENON_OK;
}

#define RECURRENT_OP(type, kind, is_sequence, ports, more_attributes)                              \
    &(const TenonOp)                                                                               \
    {                                                                                              \
        OPENVINO_OP(type),                                                                         \
            .signature = (ports),                                                                  \
            .attributes = "hidden_size: int, clip: float = 0, activations?: strings, "             \
                          "activations_alpha?: floats, activations_beta?: floats" more_attributes, \
            .dtypes = TENON_FLOATS, .traits = TENON_PURE | TENON_PARTIAL_INPUTS,                   \
            .data = &(const Form){kind, is_sequence}, .infer_types = attributes_check,             \
            .infer = recurrent_infer, .expand = recurrent_expand                                   \
    }

#define WEIGHTS "W: T, R: T, B?: T"
#define LENGTHS "sequence_lengths: integers, "
#define DIRECTION ", direction: forward|reverse|bidirectional = forward"
#define GRU_ATTRIBUTES ", linear_before_reset: int = 0"
/* These two, like the peepholes, belong to opset 1. */
#define LSTM_ATTRIBUTES ", input_forget: int = 0, weights_format: fico|icof|ifco|ifoc|iofc = fico"

const TenonOp *const openvino_recurrent_ops[] = {
    RECURRENT_OP("RNNCell", RNN, false, "X: T, H: T, " WEIGHTS " -> Ho: T", ""),
    RECURRENT_OP("GRUCell", GRU, false, "X: T, H: T, " WEIGHTS " -> Ho: T", GRU_ATTRIBUTES),
    RECURRENT_OP("AUGRUCell", AUGRU, false, "X: T, H: T, " WEIGHTS ", A: T -> Ho: T",
                 GRU_ATTRIBUTES),
    RECURRENT_OP("LSTMCell", LSTM, false, "X: T, H: T, C: T, " WEIGHTS ", P?: T -> Ho: T, Co?: T",
                 LSTM_ATTRIBUTES),
    RECURRENT_OP("RNNSequence", RNN, true, "X: T, H: T, " LENGTHS WEIGHTS " -> Y?: T, Ho?: T",
                 DIRECTION),
    RECURRENT_OP("GRUSequence", GRU, true, "X: T, H: T, " LENGTHS WEIGHTS " -> Y?: T, Ho?: T",
                 DIRECTION GRU_ATTRIBUTES),
    RECURRENT_OP("AUGRUSequence", AUGRU, true,
                 "X: T, H: T, " LENGTHS WEIGHTS ", A: T -> Y?: T, Ho?: T",
                 DIRECTION GRU_ATTRIBUTES),
    RECURRENT_OP("LSTMSequence", LSTM, true,
                 "X: T, H: T, C: T, " LENGTHS WEIGHTS ", P?: T -> Y?: T, Ho?: T, Co?: T",
                 DIRECTION LSTM_ATTRIBUTES),
    NULL,
};
