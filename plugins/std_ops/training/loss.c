/* NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which is that of a LogSoftmax. */
#include "common/convert.h"
#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/training/training.h"

enum { IN_SCORES, IN_TARGETS, IN_WEIGHTS };

#define LOSS_ATTRIBUTES "reduction: none|sum|mean = mean, ignore_index?: int"
enum { REDUCTION_NONE, REDUCTION_SUM, REDUCTION_MEAN };

static TenonStatus likelihood_infer(TenonCall *call)
{
    const TenonTensor *scores = tenon_input(call, IN_SCORES);
    int64_t dims[TENON_MAX_RANK];

    if (scores->rank < 2)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the scores (input 0) must have a batch and a class axis, but are %s",
                          tenon_describe(call, scores));
    for (int axis = 0; axis < scores->rank - 1; axis++)
        dims[axis] = scores->dims[axis + (axis > 0)];
    TENON_TRY(require_shape(call, IN_TARGETS, "target", scores->rank - 1, dims));
    TENON_TRY(require_shape(call, IN_WEIGHTS, "weight", 1, scores->dims + 1));

    bool is_reduced = tenon_attr(call, "reduction")->i != REDUCTION_NONE;

    return tenon_set_shape(call, 0, is_reduced ? 0 : scores->rank - 1, dims);
}

static TenonStatus likelihood_run(TenonCall *call)
{
    const TenonTensor *scores = tenon_input(call, IN_SCORES), *y = tenon_output(call, 0);
    const TenonTensor *targets = tenon_input(call, IN_TARGETS);
    const TenonTensor *weights = tenon_input(call, IN_WEIGHTS);
    const TenonAttr *ignored = tenon_attr(call, "ignore_index");
    const int64_t reduction = tenon_attr(call, "reduction")->i, n_classes = scores->dims[1];
    const size_t n_inner = dims_product(scores->dims, 2, scores->rank);
    double total = 0, total_weight = 0;

    for (size_t i = 0; i < targets->n_elements; i++) {
        int64_t target = tensor_int_at(targets, i);
        double loss = 0;

        if (ignored->kind == TENON_ATTR_NONE || target != ignored->i) {
            if (target < 0 || target >= n_classes)
                return tenon_fail(call, TENON_INVALID_DATA,
                                  "target %" PRId64 " (element %zu of input 1) is out of range for "
                                  "%" PRId64 " classes",
                                  target, i, n_classes);

            size_t at = (i / n_inner * n_classes + target) * n_inner + i % n_inner;
            double weight = weights ? element_read(weights->dtype, weights->data, target) : 1;

            loss = -weight * element_read(scores->dtype, scores->data, at);
            total += loss;
            total_weight += weight;
        }
        if (reduction == REDUCTION_NONE)
            element_write(y->dtype, y->data, i, loss);
    }
    if (reduction != REDUCTION_NONE)
        element_write(y->dtype, y->data, 0,
                      reduction == REDUCTION_MEAN ? total / total_weight : total);
    return TENON_OK;
}

static const TenonOp likelihood = {
    TENON_OP_INIT,
    .name = "NegativeLogLikelihoodLoss",
    .since = 12,
    .signature = "input: T, target: int32|int64, weight?: T -> loss: T",
    .attributes = LOSS_ATTRIBUTES,
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = likelihood_infer,
    .run = likelihood_run,
};

static TenonStatus cross_entropy_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonNode *node = call->node;
    TenonStatus status = lower_widen(call, patch);

    if (status != TENON_DECLINED)
        return status;

    TenonOperand *log_prob = APPLY(patch, "LogSoftmax", node->inputs[IN_SCORES]);
    TenonOperand *loss = APPLY(patch, likelihood.name, log_prob, node->inputs[IN_TARGETS],
                               tenon_node_input(node, IN_WEIGHTS));

    tenon_node_set_int(log_prob->producer, "axis", 1);
    node_copy_attrs(loss->producer, node);
    lower_output(call, patch, 0, loss);
    lower_output(call, patch, 1, log_prob);
    return TENON_OK;
}

static const TenonOp cross_entropy = {
    TENON_OP_INIT,
    .name = "SoftmaxCrossEntropyLoss",
    .since = 12,
    .signature = "scores: T, labels: int32|int64, weights?: T -> output: T, log_prob?: T",
    .attributes = LOSS_ATTRIBUTES,
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE,
    .expand = cross_entropy_expand,
};

const TenonOp *const loss_ops[] = {&likelihood, &cross_entropy, NULL};
