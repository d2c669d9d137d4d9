/* LSTM and its two sequence forms. A layer becomes std_ops' LSTM if that can express it, and
 * otherwise a Scan over its steps. */
#include "common/shape.h"
#include "tflite_ops/recurrence.h"

enum { INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE, N_GATES };

/* The places of a layer's parameters among the node's inputs, from the first of them. */
enum {
    WEIGHTS = 0,
    RECURRENT_WEIGHTS = 4,
    PEEPHOLES = 8, /* the cell gate has none */
    BIASES = 11,
    PROJECTION = 15,
    PROJECTION_BIAS,
    N_PARAMETERS
};

enum { HIDDEN, CELL, ABSENT = 64 };

/* What is optional is NULL. Without an input gate of its own, a layer lets in what it forgets. */
typedef struct {
    const TenonCall *call;
    TenonOperand *weights[N_GATES], *recurrent_weights[N_GATES], *biases[N_GATES];
    TenonOperand *peepholes[N_GATES], *norm_scales[N_GATES], *aux_weights[N_GATES];
    TenonOperand *projection, *projection_bias;
    size_t first_gate, first_state;
    bool is_diagonal, is_reversed;
} Layer;

/* Takes an input for each gate that has such a parameter, from input @first on. */
static TenonStatus gates_read(const Layer *layer, size_t first, const char *what, bool is_needed,
                              size_t rank, const int64_t *dims, TenonOperand **out_operands)
{
    const TenonCall *call = layer->call;
    bool is_used = is_needed || tenon_input(call, first + FORGET_GATE);

    for (size_t gate = layer->first_gate, at = first + gate; gate < N_GATES; gate++) {
        if (gate == CELL_GATE && out_operands == layer->peepholes)
            continue;
        out_operands[gate] = tenon_node_input(call->node, at);
        if (!out_operands[gate] == is_used)
            return tenon_fail(call, TENON_INVALID_GRAPH, "input %zu is %s, unlike the other %s", at,
                              is_used ? "missing" : "given", what);
        TENON_TRY(require_shape(call, at++, what, rank, dims));
    }
    return TENON_OK;
}

static int64_t count_rows(const TenonTensor *matrix)
{
    return matrix->rank == 2 ? matrix->dims[0] : TENON_UNKNOWN;
}

/* The arguments are the inputs at which the four groups start, or ABSENT. */
static TenonStatus layer_read(const TenonCall *call, size_t first, size_t first_state,
                              size_t first_norm, size_t first_aux, Layer *layer)
{
    const TenonTensor *projection = tenon_input(call, first + PROJECTION);
    int64_t n_cells = count_rows(call->inputs[first + WEIGHTS + FORGET_GATE]);
    int64_t n_outputs = projection ? count_rows(projection) : n_cells;
    const int64_t any_width[] = {n_cells, TENON_UNKNOWN}, recurrent_dims[] = {n_cells, n_outputs};

    *layer = (Layer){
        .call = call,
        .projection = tenon_node_input(call->node, first + PROJECTION),
        .projection_bias = tenon_node_input(call->node, first + PROJECTION_BIAS),
        .first_gate = call->inputs[first + WEIGHTS + INPUT_GATE] ? INPUT_GATE : FORGET_GATE,
        .first_state = first_state,
        .is_diagonal = call->inputs[first + RECURRENT_WEIGHTS + FORGET_GATE]->rank == 1,
    };
    TENON_TRY(
        gates_read(layer, first + WEIGHTS, "input weights", true, 2, any_width, layer->weights));
    TENON_TRY(gates_read(layer, first + RECURRENT_WEIGHTS, "recurrent weights", true,
                         layer->is_diagonal ? 1 : 2, recurrent_dims, layer->recurrent_weights));
    TENON_TRY(gates_read(layer, first + BIASES, "biases", true, 1, &n_cells, layer->biases));
    TENON_TRY(
        gates_read(layer, first + PEEPHOLES, "peepholes", false, 1, &n_cells, layer->peepholes));
    TENON_TRY(
        gates_read(layer, first_norm, "norm coefficients", false, 1, &n_cells, layer->norm_scales));
    TENON_TRY(
        gates_read(layer, first_aux, "auxiliary weights", false, 2, any_width, layer->aux_weights));
    TENON_TRY(require_shape(call, first + PROJECTION, "projection weights",
                            LIST(int64_t, n_outputs, n_cells)));
    return require_shape(call, first + PROJECTION_BIAS, "projection bias", 1, &n_outputs);
}

/* The parameters of all the layer's gates, one below the other. */
static TenonOperand *stack_gates(const Layer *layer, TenonGraph *graph, TenonOperand *const *parts)
{
    return lower_concat(graph, 0, N_GATES - layer->first_gate, parts + layer->first_gate);
}

/* What gate @gate is before its activation. */
static TenonOperand *gate_sum(const Layer *layer, TenonGraph *body, size_t gate, TenonOperand *sum,
                              TenonOperand *const *states)
{
    if (layer->is_diagonal)
        sum = APPLY(body, "Add", sum,
                    APPLY(body, "Mul", states[HIDDEN], layer->recurrent_weights[gate]));
    if (layer->peepholes[gate])
        sum = APPLY(body, "Add", sum, APPLY(body, "Mul", states[CELL], layer->peepholes[gate]));
    if (layer->norm_scales[gate]) {
        sum = APPLY(body, "LayerNormalization", sum, layer->norm_scales[gate], layer->biases[gate]);
        tenon_node_set_float(sum->producer, "epsilon", 1e-8F);
    }
    return sum;
}

static void lstm_step(const void *context, TenonGraph *body, TenonOperand *sums,
                      TenonOperand **states)
{
    const Layer *layer = context;
    const TenonCall *call = layer->call;
    TenonOperand *gates[N_GATES] = {0};

    if (!layer->is_diagonal)
        sums =
            weigh(body, states[HIDDEN], stack_gates(layer, body, layer->recurrent_weights), sums);

    TenonOperand *const *parts = lower_split(body, sums, -1, N_GATES - layer->first_gate, NULL);

    for (size_t gate = layer->first_gate; gate < OUTPUT_GATE; gate++) {
        TenonOperand *sum = gate_sum(layer, body, gate, *parts++, states);

        gates[gate] =
            gate == CELL_GATE ? activation_apply(call, body, sum) : APPLY(body, "Sigmoid", sum);
    }
    if (layer->first_gate != INPUT_GATE)
        gates[INPUT_GATE] =
            APPLY(body, "Sub", lower_scalar(body, TENON_F32, 1), gates[FORGET_GATE]);

    TenonOperand *cell = APPLY(body, "Add", APPLY(body, "Mul", gates[FORGET_GATE], states[CELL]),
                               APPLY(body, "Mul", gates[INPUT_GATE], gates[CELL_GATE]));

    states[CELL] = clip_both_ways(body, cell, tenon_attr(call, "cell_clip")->f);
    gates[OUTPUT_GATE] = APPLY(body, "Sigmoid", gate_sum(layer, body, OUTPUT_GATE, *parts, states));
    states[HIDDEN] =
        APPLY(body, "Mul", gates[OUTPUT_GATE], activation_apply(call, body, states[CELL]));
    if (layer->projection)
        states[HIDDEN] = clip_both_ways(
            body, weigh(body, states[HIDDEN], layer->projection, layer->projection_bias),
            tenon_attr(call, "proj_clip")->f);
}

/* A parameter as the standard has it: the gates in its order, for one direction. Letting in what
 * is forgotten takes the forget gate's, negated. */
static TenonOperand *standard_form(TenonGraph *patch, TenonOperand *const *parts)
{
    if (!parts[FORGET_GATE])
        return NULL;

    TenonOperand *input =
        parts[INPUT_GATE] ? parts[INPUT_GATE] : APPLY(patch, "Neg", parts[FORGET_GATE]);
    TenonOperand *ordered[] = {input, parts[OUTPUT_GATE], parts[FORGET_GATE], parts[CELL_GATE]};

    return APPLY(patch, "Unsqueeze", lower_concat(patch, 0, N_GATES - !parts[CELL_GATE], ordered),
                 INTS(patch, 0));
}

static TenonOperand *sweep_standard(const Layer *layer, TenonGraph *patch, TenonOperand *x,
                                    TenonOperand **states)
{
    TenonOperand *bias = standard_form(patch, layer->biases), *first = INTS(patch, 0);
    TenonOperand *zeros = APPLY(patch, "ConstantOfShape", APPLY(patch, "Shape", bias));
    TenonOperand *inputs[] = {
        x,
        standard_form(patch, layer->weights),
        standard_form(patch, layer->recurrent_weights),
        CONCAT_ALONG(patch, 1, bias, zeros),
        NULL,
        APPLY(patch, "Unsqueeze", states[HIDDEN], first),
        APPLY(patch, "Unsqueeze", states[CELL], first),
        standard_form(patch, layer->peepholes),
    };
    float cell_clip = tenon_attr(layer->call, "cell_clip")->f;
    TenonNode *lstm =
        tenon_graph_add_node(patch, cell_clip > 0 ? "tenon::ClippedLSTM" : "LSTM",
                             TENON_NEWEST_OPSET, NULL, N_ITEMS(inputs), inputs, 3, NULL);

    if (cell_clip > 0)
        tenon_node_set_float(lstm, "cell_clip", cell_clip);
    tenon_node_set_string(lstm, "direction", layer->is_reversed ? "reverse" : "forward");
    states[HIDDEN] = APPLY(patch, "Squeeze", lstm->outputs[1], first);
    states[CELL] = APPLY(patch, "Squeeze", lstm->outputs[2], first);
    return APPLY(patch, "Squeeze", lstm->outputs[0], INTS(patch, 1));
}

static TenonOperand *sweep_stepwise(const Layer *layer, TenonGraph *patch, TenonOperand *x,
                                    TenonOperand *aux, TenonOperand **states)
{
    /* A layer that normalises adds its biases after that. */
    TenonOperand *bias =
        layer->norm_scales[FORGET_GATE] ? NULL : stack_gates(layer, patch, layer->biases);
    TenonOperand *sums = weigh(patch, x, stack_gates(layer, patch, layer->weights), bias);

    if (aux)
        sums = weigh(patch, aux, stack_gates(layer, patch, layer->aux_weights), sums);
    return steps_scan(patch, lstm_step, layer, sums, layer->is_reversed, 2, states);
}

/* Runs over @x and the optional @aux, which have time first, as the result has. The two states
 * become the node's outputs from @first_output on. */
static TenonOperand *layer_sweep(const Layer *layer, TenonGraph *patch, TenonOperand *x,
                                 TenonOperand *aux, size_t first_output)
{
    const TenonCall *call = layer->call;
    TenonOperand *const *variables = call->node->inputs + layer->first_state;
    TenonOperand *n_cells = lower_dims(patch, layer->weights[FORGET_GATE], 0, 1);
    TenonOperand *n_outputs =
        layer->projection ? lower_dims(patch, layer->projection, 0, 1) : n_cells;
    TenonOperand *states[] = {state_open(patch, variables[HIDDEN], n_outputs),
                              state_open(patch, variables[CELL], n_cells)};
    bool is_standard = !aux && !layer->projection && !layer->norm_scales[FORGET_GATE] &&
                       !layer->is_diagonal &&
                       tenon_attr(call, "fused_activation_function")->i == ACT_TANH;
    TenonOperand *y = is_standard ? sweep_standard(layer, patch, x, states)
                                  : sweep_stepwise(layer, patch, x, aux, states);

    for (size_t i = 0; i < N_ITEMS(states); i++)
        state_close(call, patch, first_output + i, layer->first_state + i, states[i]);
    return y;
}

enum {
    X,
    FIRST_PARAMETER,
    FIRST_STATE = FIRST_PARAMETER + N_PARAMETERS,
    FIRST_NORM = FIRST_STATE + 2
};

static TenonStatus lstm_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *time = INTS(patch, 0);
    Layer layer;

    if (tenon_attr(call, "kernel_type")->i != 0)
        return tenon_fail(call, TENON_UNSUPPORTED_OPERATOR,
                          "only the FULL kernel_type is supported");
    TENON_TRY(require_rank(call, X, "x", 2));
    TENON_TRY(layer_read(call, FIRST_PARAMETER, FIRST_STATE, FIRST_NORM, ABSENT, &layer));

    TenonOperand *x = APPLY(patch, "Unsqueeze", call->node->inputs[X], time);

    return lower_to(call, patch,
                    APPLY(patch, "Squeeze", layer_sweep(&layer, patch, x, NULL, 1), time));
}

static TenonStatus sequence_expand(TenonCall *call, TenonGraph *patch)
{
    Layer layer;

    TENON_TRY(require_rank(call, X, "x", 3));
    TENON_TRY(layer_read(call, FIRST_PARAMETER, FIRST_STATE, FIRST_NORM, ABSENT, &layer));

    TenonOperand *x = time_first(call, patch, call->node->inputs[X]);

    return lower_to(call, patch, time_first(call, patch, layer_sweep(&layer, patch, x, NULL, 1)));
}

enum { BOTH_STATES = FIRST_PARAMETER + 2 * N_PARAMETERS, AUX = BOTH_STATES + 4, AUX_WEIGHTS };

static TenonStatus bidirectional_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *aux = tenon_node_input(call->node, AUX), *y[2];
    size_t n_results = tenon_attr(call, "merge_outputs")->i != 0 ? 1 : 2;

    if (call->n_outputs > n_results + 4)
        return tenon_fail(call, TENON_INVALID_GRAPH, "with merge_outputs there are only 5 outputs");
    TENON_TRY(require_rank(call, X, "x", 3));
    TENON_TRY(require_rank(call, AUX, "aux_input", 3));
    for (size_t side = 0; side < 2; side++) {
        Layer layer;

        TENON_TRY(layer_read(call, FIRST_PARAMETER + side * N_PARAMETERS, BOTH_STATES + 2 * side,
                             ABSENT, AUX_WEIGHTS + side * N_GATES, &layer));
        layer.is_reversed = side == 1;

        /* An auxiliary input without weights is what the backward layer reads, in place of x. */
        bool weighs_aux = aux && layer.aux_weights[FORGET_GATE];
        TenonOperand *x = aux && !weighs_aux && layer.is_reversed ? aux : call->node->inputs[X];

        y[side] =
            layer_sweep(&layer, patch, time_first(call, patch, x),
                        weighs_aux ? time_first(call, patch, aux) : NULL, n_results + 2 * side);
    }
    if (n_results == 1)
        y[0] = CONCAT_ALONG(patch, 2, y[0], y[1]);
    for (size_t i = 0; i < n_results; i++)
        lower_output(call, patch, i, time_first(call, patch, y[i]));
    return TENON_OK;
}

/* clang-format off */
#define GATES(name) \
    name "_input?: T, " name "_forget: T, " name "_cell: T, " name "_output: T, "
#define OPTIONAL_GATES(name) \
    name "_input?: T, " name "_forget?: T, " name "_cell?: T, " name "_output?: T"
#define PARAMETERS(side) \
    GATES(side "input_to") GATES(side "recurrent_to") \
    side "cell_to_input?: T, " side "cell_to_forget?: T, " side "cell_to_output?: T, " \
    GATES(side "bias") side "projection_weights?: T, " side "projection_bias?: T, "

#define LSTM_SIGNATURE \
    "x: T, " PARAMETERS("") "output_state: T, cell_state: T, " OPTIONAL_GATES("norm") \
    " -> y: T, new_output_state?: T, new_cell_state?: T"

/* The results come first, one or two as merge_outputs says, and then the four new states. */
#define BIDIRECTIONAL_SIGNATURE \
    "x: T, " PARAMETERS("fw_") PARAMETERS("bw_") \
    "fw_output_state: T, fw_cell_state: T, bw_output_state: T, bw_cell_state: T, " \
    "aux_input?: T, " OPTIONAL_GATES("fw_aux_to") ", " OPTIONAL_GATES("bw_aux_to") \
    " -> y: T, output_1?: T, output_2?: T, output_3?: T, output_4?: T, output_5?: T"
/* clang-format on */

#define LSTM_ATTRIBUTES RECURRENT_ATTRIBUTES ", cell_clip: float = 0, proj_clip: float = 0"

static const TenonOp lstm = {
    RECURRENT_OP("LSTM"),
    .signature = LSTM_SIGNATURE,
    .attributes = LSTM_ATTRIBUTES ", kernel_type: int = 0",
    .infer_types = activation_check,
    .expand = lstm_expand,
};

static const TenonOp sequence_lstm = {
    RECURRENT_OP("UNIDIRECTIONAL_SEQUENCE_LSTM"),
    .signature = LSTM_SIGNATURE,
    .attributes = LSTM_ATTRIBUTES ", time_major: int = 0, diagonal_recurrent_tensors: int = 0",
    .infer_types = activation_check,
    .expand = sequence_expand,
};

static const TenonOp bidirectional_lstm = {
    RECURRENT_OP("BIDIRECTIONAL_SEQUENCE_LSTM"),
    .signature = BIDIRECTIONAL_SIGNATURE,
    .attributes = LSTM_ATTRIBUTES ", merge_outputs: int = 0, time_major: int = 1",
    .infer_types = activation_check,
    .expand = bidirectional_expand,
};

const TenonOp *const tflite_lstm_ops[] = {&lstm, &sequence_lstm, &bidirectional_lstm, NULL};
