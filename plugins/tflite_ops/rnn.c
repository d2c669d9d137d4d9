/* RNN, UNIDIRECTIONAL_SEQUENCE_RNN and SVDF: the recurrent layers without gates. */
#include "common/shape.h"
#include "tflite_ops/recurrence.h"

enum { X, WEIGHTS, RECURRENT_WEIGHTS, BIAS, STATE, TIME_WEIGHTS = RECURRENT_WEIGHTS };

static TenonStatus rnn_check(const TenonCall *call, int rank)
{
    const TenonTensor *weights = call->inputs[WEIGHTS];

    TENON_TRY(require_rank(call, X, "x", rank));
    TENON_TRY(require_rank(call, WEIGHTS, "weights", 2));

    int64_t n_units = weights->rank == 2 ? weights->dims[0] : TENON_UNKNOWN;

    TENON_TRY(require_shape(call, RECURRENT_WEIGHTS, "recurrent_weights",
                            LIST(int64_t, n_units, n_units)));
    TENON_TRY(require_shape(call, STATE, "state", LIST(int64_t, TENON_UNKNOWN, n_units)));
    return require_shape(call, BIAS, "bias", 1, &n_units);
}

static void rnn_step(const void *context, TenonGraph *body, TenonOperand *sums,
                     TenonOperand **states)
{
    const TenonCall *call = context;

    sums = weigh(body, states[0], call->node->inputs[RECURRENT_WEIGHTS], sums);
    states[0] = activation_apply(call, body, sums);
}

static TenonStatus rnn_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *const *inputs = call->node->inputs;
    TenonOperand *state = inputs[STATE];

    TENON_TRY(rnn_check(call, 2));
    rnn_step(call, patch, weigh(patch, inputs[X], inputs[WEIGHTS], inputs[BIAS]), &state);
    lower_output(call, patch, 0, state);
    state_close(call, patch, 1, STATE, state);
    return TENON_OK;
}

static TenonStatus sequence_rnn_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *const *inputs = call->node->inputs;
    TenonOperand *state = inputs[STATE];

    TENON_TRY(rnn_check(call, 3));

    TenonOperand *sums =
        weigh(patch, time_first(call, patch, inputs[X]), inputs[WEIGHTS], inputs[BIAS]);
    TenonOperand *y = steps_scan(patch, rnn_step, call, sums, false, 1, &state);

    lower_output(call, patch, 0, time_first(call, patch, y));
    lower_output(call, patch, 1, state);
    return TENON_OK;
}

#define RNN_SIGNATURE                                                                              \
    "x: T, weights: T, recurrent_weights: T, bias: T, state: T -> y: T, new_state?: T"

static const TenonOp rnn = {
    RECURRENT_OP("RNN"),
    .signature = RNN_SIGNATURE,
    .attributes = RECURRENT_ATTRIBUTES,
    .infer_types = activation_check,
    .expand = rnn_expand,
};

static const TenonOp sequence_rnn = {
    RECURRENT_OP("UNIDIRECTIONAL_SEQUENCE_RNN"),
    .signature = RNN_SIGNATURE,
    .attributes = RECURRENT_ATTRIBUTES ", time_major: int = 0",
    .infer_types = activation_check,
    .expand = sequence_rnn_expand,
};

/* A Concat would not check these against a memory of which nothing is kept. */
static TenonStatus svdf_check(const TenonCall *call)
{
    int64_t n_filters = dim_or_unknown(call->inputs[TIME_WEIGHTS], 0);
    int64_t n_ages = dim_or_unknown(call->inputs[TIME_WEIGHTS], 1);
    int64_t width = n_filters < 0 || n_ages < 0 ? TENON_UNKNOWN : n_filters * n_ages;

    TENON_TRY(require_shape(call, STATE, "state",
                            LIST(int64_t, dim_or_unknown(call->inputs[X], 0), width)));
    return require_shape(call, WEIGHTS, "weights_feature", LIST(int64_t, n_filters, TENON_UNKNOWN));
}

/* Each filter remembers its latest responses, the newest last, and weighs them by their age. A unit
 * sums `rank` neighbouring filters. */
static TenonStatus svdf_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *const *inputs = call->node->inputs;
    int64_t rank = tenon_attr(call, "rank")->i;

    if (rank < 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "rank cannot be %" PRId64, rank);
    TENON_TRY(require_rank(call, X, "x", 2));
    TENON_TRY(require_rank(call, TIME_WEIGHTS, "weights_time", 2));
    TENON_TRY(require_rank(call, BIAS, "bias", 1));
    TENON_TRY(svdf_check(call));

    TenonOperand *memory =
        state_open(patch, inputs[STATE], APPLY(patch, "Shape", inputs[TIME_WEIGHTS]));
    TenonOperand *kept =
        APPLY(patch, "Slice", memory, INTS(patch, 1), INTS(patch, INT64_MAX), INTS(patch, 2));
    TenonOperand *newest = weigh(patch, inputs[X], inputs[WEIGHTS], NULL);

    memory = CONCAT_ALONG(patch, 2, kept, APPLY(patch, "Unsqueeze", newest, INTS(patch, 2)));

    TenonOperand *terms = APPLY(patch, "Mul", memory, inputs[TIME_WEIGHTS]);
    TenonOperand *dims = JOIN(patch, INTS(patch, 0, -1, rank), lower_dims(patch, terms, 2, 3));
    TenonOperand *y =
        APPLY(patch, "ReduceSum", APPLY(patch, "Reshape", terms, dims), INTS(patch, 2, 3));

    tenon_node_set_int(y->producer, "keepdims", 0);
    if (inputs[BIAS])
        y = APPLY(patch, "Add", y, inputs[BIAS]);
    lower_output(call, patch, 0, activation_apply(call, patch, y));
    state_close(call, patch, 1, STATE, memory);
    return TENON_OK;
}

static const TenonOp svdf = {
    RECURRENT_OP("SVDF"),
    .signature =
        "x: T, weights_feature: T, weights_time: T, bias?: T, state: T -> y: T, new_state?: T",
    .attributes = RECURRENT_ATTRIBUTES ", rank: int = 1",
    .infer_types = activation_check,
    .expand = svdf_expand,
};

const TenonOp *const tflite_rnn_ops[] = {&rnn, &sequence_rnn, &svdf, NULL};
