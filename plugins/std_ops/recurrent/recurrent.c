/* RNN, GRU and LSTM: their attributes, shapes and descriptors. */
#include "std_ops/recurrent/recurrent.h"

#include <math.h>

#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/families.h"

enum { FORWARD, REVERSE, BIDIRECTIONAL };

/* An operator's `data`. */
typedef struct {
    LayerKind kind;
    size_t n_gates;
    size_t n_activations; /* for each direction */
    const char *default_activations[3];
    bool couples_input_gate;
} LayerInfo;

/* What is left of activation_alpha or activation_beta. An activation takes the next value only if
 * it has that parameter. */
typedef struct {
    const float *next;
    size_t n_left;
} Parameters;

static Parameters parameters_read(const TenonCall *call, const char *name)
{
    const TenonAttr *list = tenon_attr(call, name);

    return (Parameters){list->floats, list->n_values};
}

static void parameter_take(Parameters *parameters, float *out_value)
{
    if (parameters->n_left > 0) {
        *out_value = *parameters->next++;
        parameters->n_left--;
    }
}

/* Also picks each direction's kernels, which depend on its activations. */
static TenonStatus activations_read(const TenonCall *call, Layer *layer)
{
    const LayerInfo *info = call->op->data;
    const TenonAttr *names = tenon_attr(call, "activations");
    size_t n_needed = info->n_activations * layer->n_directions;
    Parameters alphas = parameters_read(call, "activation_alpha");
    Parameters betas = parameters_read(call, "activation_beta");

    /* The default in RNN's schema lists two directions, even for a node that has one. */
    if (names->n_values != 0 && names->n_values != n_needed &&
        names->n_values != 2 * info->n_activations)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "activations must have %zu entries, but has %zu", n_needed,
                          names->n_values);
    for (size_t i = 0; i < n_needed; i++) {
        size_t direction = i / info->n_activations, place = i % info->n_activations;
        Gating *gating = &layer->gating[direction];
        Activation *activation = place == 0 ? &gating->f : place == 1 ? &gating->g : &gating->h;
        const char *usual = info->default_activations[place];
        const char *name = names->n_values ? names->strings[i].bytes : usual;
        const ActivationInfo *found = activation_find(name);

        if (!found)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "there is no activation '%s'", name);
        *activation = found->activation;
        if (found->n_parameters >= 1)
            parameter_take(&alphas, &activation->alpha);
        if (found->n_parameters >= 2)
            parameter_take(&betas, &activation->beta);
        if (found != activation_find(usual))
            layer->kernels[direction] = &plain_cell_kernels;
    }
    return TENON_OK;
}

static TenonStatus layer_read(const TenonCall *call, Layer *layer)
{
    const LayerInfo *info = call->op->data;
    const TenonAttr *clip = tenon_attr(call, "clip"), *cell_clip = tenon_attr(call, "cell_clip");
    int64_t direction = tenon_attr(call, "direction")->i, layout = tenon_attr(call, "layout")->i;
    const CellKernels *kernels =
        call->inputs[IN_X]->dtype == TENON_F32 ? cell_kernels(call->isa) : &plain_cell_kernels;
    Gating gating = {
        .clip = clip->kind == TENON_ATTR_NONE ? INFINITY : clip->f,
        .memory_clip = cell_clip->f > 0 ? cell_clip->f : INFINITY,
        .couples_forget_gate = tenon_attr(call, "input_forget")->i != 0,
        .couples_input_gate = info->couples_input_gate,
        .is_linear_before_reset = tenon_attr(call, "linear_before_reset")->i != 0,
    };

    *layer = (Layer){
        .kind = info->kind,
        .n_gates = info->n_gates,
        .n_directions = direction == BIDIRECTIONAL ? 2 : 1,
        .is_reverse = direction == REVERSE,
        .is_batch_first = layout == 1,
        .gating = {gating, gating},
        .kernels = {kernels, kernels},
    };
    if (layout != 0 && layout != 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "layout must be 0 or 1, but is %" PRId64,
                          layout);
    if (!(gating.clip > 0))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "clip must be positive, but is %g",
                          gating.clip);
    return activations_read(call, layer);
}

static TenonStatus hidden_size_read(const TenonCall *call, int64_t *out_size)
{
    const TenonAttr *stated = tenon_attr(call, "hidden_size");
    bool is_stated = stated->kind != TENON_ATTR_NONE;

    *out_size = is_stated ? stated->i : dim_or_unknown(call->inputs[IN_R], 2);
    if (*out_size > INT32_MAX || (is_stated && *out_size < 0))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "hidden_size cannot be %" PRId64,
                          *out_size);
    return TENON_OK;
}

static TenonStatus require_weights(const TenonCall *call, const Layer *layer, int64_t hidden)
{
    int64_t n_directions = layer->n_directions,
            n_sums = dims_times(hidden, (int64_t)layer->n_gates);
    int64_t n_features = dim_or_unknown(call->inputs[IN_X], 2);

    TENON_TRY(require_shape(call, IN_W, "W", LIST(int64_t, n_directions, n_sums, n_features)));
    TENON_TRY(require_shape(call, IN_R, "R", LIST(int64_t, n_directions, n_sums, hidden)));
    TENON_TRY(
        require_shape(call, IN_BIAS, "B", LIST(int64_t, n_directions, dims_times(n_sums, 2))));
    return require_shape(call, IN_PEEPHOLES, "P",
                         LIST(int64_t, n_directions, dims_times(hidden, 3)));
}

static TenonStatus recurrent_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[IN_X];
    Layer layer;
    int64_t hidden;

    TENON_TRY(layer_read(call, &layer));
    TENON_TRY(require_rank(call, IN_X, "X", 3));
    TENON_TRY(require_rank(call, IN_R, "R", 3));
    TENON_TRY(hidden_size_read(call, &hidden));
    TENON_TRY(require_weights(call, &layer, hidden));

    int64_t n_directions = layer.n_directions;
    int64_t n_steps = dim_or_unknown(x, layer.is_batch_first),
            batch = dim_or_unknown(x, !layer.is_batch_first);
    const int64_t *y_dims = layer.is_batch_first
                                ? (int64_t[]){batch, n_steps, n_directions, hidden}
                                : (int64_t[]){n_steps, n_directions, batch, hidden};
    const int64_t *state_dims =
        layer.is_batch_first ? (int64_t[]){batch, n_directions, hidden} : y_dims + 1;

    TENON_TRY(require_shape(call, IN_LENGTHS, "sequence_lens", 1, &batch));
    TENON_TRY(require_shape(call, IN_HIDDEN, "initial_h", 3, state_dims));
    if (layer.kind == LAYER_LSTM)
        TENON_TRY(require_shape(call, IN_MEMORY, "initial_c", 3, state_dims));
    else
        TENON_TRY(require_shape(call, IN_ATTENTION, "attention",
                                LIST(int64_t, dim_or_unknown(x, 0), dim_or_unknown(x, 1), 1)));
    TENON_TRY(tenon_set_shape(call, OUT_Y, 4, y_dims));
    TENON_TRY(tenon_set_shape(call, OUT_HIDDEN, 3, state_dims));
    return tenon_set_shape(call, OUT_MEMORY, 3, state_dims);
}

static TenonStatus recurrent_create(TenonCall *call)
{
    Layer *layer = tenon_alloc(call, 1, sizeof *layer);

    call->state = layer;
    return layer ? layer_read(call, layer) : TENON_OUT_OF_MEMORY;
}

#define SHARED_INPUTS                                                                              \
    "X: T, W: T packed, R: T packed, B?: T, sequence_lens?: int32|int64, initial_h?: T"

#define SHARED_ATTRIBUTES                                                                          \
    "direction: forward|reverse|bidirectional = forward, hidden_size?: int, layout: int = 0, "     \
    "activations?: strings, activation_alpha?: floats, activation_beta?: floats, clip?: float, "   \
    "output_sequence?: int"

#define SHARED_FIELDS                                                                              \
    TENON_OP_INIT, .dtypes = TENON_FLOATS, .traits = TENON_PURE | TENON_PARTIAL_INPUTS,            \
                   .infer = recurrent_infer, .expand = lower_widen, .create = recurrent_create,    \
                   .prepare = sweep_prepare, .run = sweep_run

static const TenonOp rnn_op = {
    SHARED_FIELDS,
    .name = "RNN",
    .signature = SHARED_INPUTS " -> Y?: T, Y_h?: T",
    .attributes = SHARED_ATTRIBUTES,
    .data = &(const LayerInfo){LAYER_RNN, 1, 1, {"Tanh"}},
};

static const TenonOp gru_op = {
    SHARED_FIELDS,
    .name = "GRU",
    .signature = SHARED_INPUTS " -> Y?: T, Y_h?: T",
    .attributes = SHARED_ATTRIBUTES ", linear_before_reset: int = 0",
    .data = &(const LayerInfo){LAYER_GRU, GRU_N_GATES, 2, {"Sigmoid", "Tanh"}},
};

#define LSTM_SIGNATURE SHARED_INPUTS ", initial_c?: T, P?: T -> Y?: T, Y_h?: T, Y_c?: T"

static const LayerInfo lstm_info = {LAYER_LSTM, LSTM_N_GATES, 3, {"Sigmoid", "Tanh", "Tanh"}};

static const TenonOp lstm_op = {
    SHARED_FIELDS,
    .name = "LSTM",
    .signature = LSTM_SIGNATURE,
    .attributes = SHARED_ATTRIBUTES ", input_forget: int = 0",
    .data = &lstm_info,
};

/* An LSTM that keeps its cell state within plus or minus `cell_clip`, if that is positive. */
static const TenonOp clipped_lstm_op = {
    SHARED_FIELDS,
    .domain = PRIVATE_DOMAIN,
    .name = "ClippedLSTM",
    .signature = LSTM_SIGNATURE,
    .attributes = SHARED_ATTRIBUTES ", cell_clip: float",
    .data = &lstm_info,
};

/* A GRU whose update gate is multiplied by 1 - attention, a score for each row of X. */
static const TenonOp attentive_gru_op = {
    SHARED_FIELDS,
    .domain = PRIVATE_DOMAIN,
    .name = "AttentiveGRU",
    .signature = SHARED_INPUTS ", attention?: T -> Y?: T, Y_h?: T",
    .attributes = SHARED_ATTRIBUTES ", linear_before_reset: int = 0",
    .data = &(const LayerInfo){LAYER_GRU, GRU_N_GATES, 2, {"Sigmoid", "Tanh"}},
};

/* An LSTM whose input gate is 1 - the forget gate: the reverse of `input_forget`. */
static const TenonOp coupled_lstm_op = {
    SHARED_FIELDS,
    .domain = PRIVATE_DOMAIN,
    .name = "CoupledLSTM",
    .signature = LSTM_SIGNATURE,
    .attributes = SHARED_ATTRIBUTES,
    .data = &(const LayerInfo){LAYER_LSTM, LSTM_N_GATES, 3, {"Sigmoid", "Tanh", "Tanh"}, true},
};

const TenonOp *const recurrent_ops[] = {
    &rnn_op, &gru_op, &lstm_op, &clipped_lstm_op, &attentive_gru_op, &coupled_lstm_op, NULL,
};
