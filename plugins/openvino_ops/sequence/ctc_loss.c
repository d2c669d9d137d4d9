/* CTCLoss: minus the log of the probability of all the paths that spell an entry's labels.
 *
 * This is the forward pass of Graves and others (2006). Its states are the labels, with a blank
 * before, between and after them, so an odd state is a label. */
#include <math.h>

#include "common/convert.h"
#include "common/lower.h"
#include "common/reals.h"
#include "common/shape.h"
#include "openvino_ops/sequence/ctc.h"
#include "openvino_ops/sequence/kernels.h"
#include "openvino_ops/sequence/sequence.h"

enum { LOGITS, LOGIT_LENGTHS, LABELS, LABEL_LENGTHS, BLANK };

/* A term that is this far below the largest does not show in a float64 sum. */
#define NEGLIGIBLE_LOG (-37.0)

typedef struct {
    size_t class_id;
    double log_probability; /* of all the paths that stand here now */
} State;

typedef struct {
    const TenonCall *call;
    size_t n_steps, n_classes;
    int64_t blank;
} Loss;

static TenonStatus loss_infer(TenonCall *call)
{
    const int64_t *dims = call->inputs[LOGITS]->dims;

    TENON_TRY(require_rank(call, LOGITS, "logits", 3));
    TENON_TRY(require_shape(call, LOGIT_LENGTHS, "logit_length", 1, dims));
    TENON_TRY(require_shape(call, LABELS, "labels", LIST(int64_t, dims[0], TENON_UNKNOWN)));
    TENON_TRY(require_shape(call, LABEL_LENGTHS, "label_length", 1, dims));
    TENON_TRY(require_scalar(call, BLANK, "blank_index"));
    return tenon_set_shape(call, 0, 1, dims);
}

static size_t max_states(const TenonCall *call)
{
    return 2 * (size_t)call->inputs[LABELS]->dims[1] + 1;
}

/* Each worker has its states, and a flag for each class. */
static TenonStatus loss_prepare(TenonCall *call)
{
    size_t *flags_offset = tenon_alloc(call, 1, sizeof *flags_offset);

    if (!flags_offset)
        return TENON_OUT_OF_MEMORY;
    call->plan = flags_offset;
    TENON_TRY(tenon_reserve_scratch(call, max_states(call), call->n_workers * sizeof(State), NULL));
    return tenon_reserve_scratch(call, call->inputs[LOGITS]->dims[2], call->n_workers,
                                 flags_offset);
}

static TenonStatus states_build(const Loss *loss, size_t entry, bool *is_seen, State *states,
                                size_t *out_n_states)
{
    const TenonCall *call = loss->call;
    const TenonTensor *labels = call->inputs[LABELS];
    bool is_unique = tenon_attr(call, "unique")->i;
    bool collapses = tenon_attr(call, "preprocess_collapse_repeated")->i;
    size_t n_labels = tensor_int_at(call->inputs[LABEL_LENGTHS], entry), n = 1;

    memset(is_seen, 0, loss->n_classes);
    states[0] = (State){loss->blank, 0};
    for (size_t i = 0; i < n_labels; i++) {
        int64_t label = tensor_int_at(labels, entry * labels->dims[1] + i);

        if (label < 0 || (size_t)label >= loss->n_classes || label == loss->blank)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "labels[%zu,%zu] is %" PRId64
                              ", but must be one of %zu classes, and not the blank",
                              entry, i, label, loss->n_classes);
        if ((is_unique && is_seen[label]) ||
            (collapses && i > 0 && states[n - 2].class_id == (size_t)label))
            continue;
        is_seen[label] = true;
        states[n++] = (State){label, -INFINITY};
        states[n++] = (State){loss->blank, -INFINITY};
    }
    *out_n_states = n;
    return TENON_OK;
}

static double share_of(double x, double most)
{
    return x == most ? 1 : x - most < NEGLIGIBLE_LOG ? 0 : exp(x - most);
}

static double log_add(double a, double b, double c)
{
    double most = MAX(MAX(a, b), c);

    if (most == -INFINITY)
        return a + b + c;
    return most + log(share_of(a, most) + share_of(b, most) + share_of(c, most));
}

static double log_sum_exp_f64(size_t n, const double *x)
{
    double most = -INFINITY, sum = 0;

    for (size_t i = 0; i < n; i++)
        most = MAX(x[i], most);
    for (size_t i = 0; i < n; i++)
        sum += exp(x[i] - most);
    return most + log(sum);
}

/* Moves states @begin to @end on by one step, whose logits are row @row. */
static void states_advance(const Loss *loss, size_t row, bool merges, size_t begin, size_t end,
                           State *states)
{
    const TenonTensor *logits = loss->call->inputs[LOGITS];
    bool is_double = logits->dtype == TENON_F64;
    size_t n = loss->n_classes;
    const void *x = (const char *)logits->data + row * n * tenon_dtype_size(logits->dtype);
    double total =
        is_double ? log_sum_exp_f64(n, x) : sequence_kernels(loss->call->isa)->log_sum_exp(n, x);

    /* Backwards, since a state reads the former values of those before it. */
    for (size_t i = end; i-- > begin;) {
        size_t class_id = states[i].class_id;
        bool is_label = i % 2 == 1;
        bool skips = is_label && i >= 2 && (!merges || states[i - 2].class_id != class_id);
        double sum = log_add(merges || !is_label ? states[i].log_probability : -INFINITY,
                             i >= 1 ? states[i - 1].log_probability : -INFINITY,
                             skips ? states[i - 2].log_probability : -INFINITY);

        states[i].log_probability = sum - total + real_read(is_double, x, class_id);
    }
}

static TenonStatus loss_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Loss *loss = context;
    const TenonCall *call = loss->call;
    const TenonTensor *y = call->outputs[0];
    State *states = (State *)call->scratch + worker * max_states(call);
    bool *is_seen = tenon_scratch(call, *(const size_t *)call->plan + worker * loss->n_classes);
    bool merges = tenon_attr(call, "ctc_merge_repeated")->i;

    for (size_t entry = begin; entry < end; entry++) {
        size_t n_steps = tensor_int_at(call->inputs[LOGIT_LENGTHS], entry), n = 0;

        TENON_TRY(states_build(loss, entry, is_seen, states, &n));
        /* A path moves by two states at most, so only a band is in reach of both ends. */
        for (size_t step = 0; step < n_steps; step++) {
            states_advance(loss, entry * loss->n_steps + step, merges,
                           n - MIN(n, 2 * (n_steps - step)), MIN(n, 2 * step + 2), states);
            TENON_TRY(tenon_check_cancelled(call));
        }
        element_write(y->dtype, y->data, entry,
                      -log_add(states[n - 1].log_probability,
                               n > 1 ? states[n - 2].log_probability : -INFINITY, -INFINITY));
    }
    return TENON_OK;
}

static TenonStatus loss_run(TenonCall *call)
{
    const int64_t *dims = call->inputs[LOGITS]->dims;
    Loss loss = {call, dims[1], dims[2]};

    TENON_TRY(ctc_blank_read(call, BLANK, dims[2], &loss.blank));
    TENON_TRY(require_lengths(call, LOGIT_LENGTHS, "logit_length", dims[1]));
    TENON_TRY(require_lengths(call, LABEL_LENGTHS, "label_length", call->inputs[LABELS]->dims[1]));
    return tenon_parallel_for(call, dims[0], grain_for(4 * loss.n_steps * loss.n_classes),
                              loss_task, &loss);
}

/* Labels that no path of the entry's length can spell have an infinite loss. */
static const TenonOp ctc_loss = {
    OPENVINO_OP("CTCLoss"),
    .signature = "logits: T, logit_length: integers, labels: integers, label_length: integers, "
                 "blank_index?: integers -> loss: T",
    .attributes =
        "preprocess_collapse_repeated: int = 0, ctc_merge_repeated: int = 1, unique: int = 0",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = loss_infer,
    .expand = lower_widen,
    .prepare = loss_prepare,
    .run = loss_run,
};

const TenonOp *const openvino_ctc_loss_ops[] = {&ctc_loss, NULL};
