/* SVMRegressor and SVMClassifier, whose attributes are the arrays of a LIBSVM model. */
#include <math.h>

#include "ml_ops/linear.h"
#include "ml_ops/pairwise_kernels.h"

#define MIN_PROBABILITY 1e-7

typedef enum { KERNEL_LINEAR, KERNEL_POLY, KERNEL_RBF, KERNEL_SIGMOID } SvmKernel;

/* A classifier has a decision for each pair of classes, in the order (0,1), (0,2), ... (1,2). */
typedef struct {
    SvmKernel kernel;
    double gamma, coef0, degree;
    size_t n_vectors;
    const float *vectors;
    const float *coefficients; /* a vector's against each other class: [n_classes - 1][n_vectors] */
    const float *rho;          /* for each decision */
    const float *prob_a, *prob_b; /* likewise, or NULL */
    const size_t *class_starts;   /* where each class's vectors begin, then n_vectors */
} Svm;

static double kernel_finish(const Svm *svm, double sum)
{
    switch (svm->kernel) {
    case KERNEL_POLY:
        return pow(svm->gamma * sum + svm->coef0, svm->degree);
    case KERNEL_RBF:
        return expf((float)(-svm->gamma * sum));
    case KERNEL_SIGMOID:
        return tanh(svm->gamma * sum + svm->coef0);
    default:
        return sum;
    }
}

/* Fills the start of the block's work with the kernel's values, [n_rows][n_vectors]. */
static void kernel_evaluate(const Svm *svm, const Block *block)
{
    const PairwiseKernels *kernels = pairwise_kernels(block->isa);
    Pairwise pairs = {block->n_columns, block->n_rows, block->features, svm->n_vectors,
                      svm->vectors};

    if (svm->kernel == KERNEL_RBF)
        kernels->squared_distances(&pairs, block->work, svm->n_vectors);
    else
        kernels->dots(&pairs, block->work, svm->n_vectors);
    for (size_t i = 0; i < block->n_rows * svm->n_vectors; i++)
        block->work[i] = kernel_finish(svm, block->work[i]);
}

static double weighted_sum(const float *weights, const double *values, size_t begin, size_t end)
{
    double sum = 0;

    for (size_t i = begin; i < end; i++)
        sum += weights[i] * values[i];
    return sum;
}

static void regressor_score(const Predictor *predictor, const Block *block)
{
    const Svm *svm = predictor->model;
    size_t n = svm->n_vectors;

    kernel_evaluate(svm, block);
    for (size_t row = 0; row < block->n_rows; row++)
        block->scores[row] =
            weighted_sum(svm->coefficients, block->work + row * n, 0, n) + svm->rho[0];
}

/* Writes one row's decisions, and returns the class that wins most. @votes is room for @k. */
static size_t classes_vote(const Svm *svm, size_t k, const double *kernel_values, double *votes,
                           double *out_decisions)
{
    const size_t *starts = svm->class_starts;

    memset(votes, 0, k * sizeof *votes);
    for (size_t i = 0, pair = 0; i < k; i++) {
        for (size_t j = i + 1; j < k; j++, pair++) {
            const float *against_i = svm->coefficients + i * svm->n_vectors;
            const float *against_j = svm->coefficients + (j - 1) * svm->n_vectors;

            out_decisions[pair] = weighted_sum(against_j, kernel_values, starts[i], starts[i + 1]) +
                                  weighted_sum(against_i, kernel_values, starts[j], starts[j + 1]) +
                                  svm->rho[pair];
            votes[out_decisions[pair] > 0 ? i : j]++;
        }
    }
    return scores_winner(k, votes);
}

/* The matrix Q, [k][k], for which p'Qp measures how far the probabilities p of the classes are
 * from agreeing with those of the pairs (Wu, Lin and Weng 2004, second method). */
static void coupling_fill(const Svm *svm, size_t k, const double *decisions, double *out_q)
{
    memset(out_q, 0, k * k * sizeof *out_q);
    for (size_t i = 0, pair = 0; i < k; i++) {
        for (size_t j = i + 1; j < k; j++, pair++) {
            double i_wins =
                score_logistic(-(decisions[pair] * svm->prob_a[pair] + svm->prob_b[pair]));

            i_wins = MIN(1 - MIN_PROBABILITY, MAX(MIN_PROBABILITY, i_wins));
            out_q[i * k + i] += (1 - i_wins) * (1 - i_wins);
            out_q[j * k + j] += i_wins * i_wins;
            out_q[i * k + j] = out_q[j * k + i] = -i_wins * (1 - i_wins);
        }
    }
}

/* Sets @out_qp to Qp and returns p'Qp. */
static double coupling_apply(size_t k, const double *q, const double *p, double *out_qp)
{
    double pqp = 0;

    for (size_t i = 0; i < k; i++) {
        out_qp[i] = 0;
        for (size_t j = 0; j < k; j++)
            out_qp[i] += q[i * k + j] * p[j];
        pqp += p[i] * out_qp[i];
    }
    return pqp;
}

/* Minimises p'Qp one class at a time. It stops where LIBSVM does, well short of the minimum, so
 * that it gives the probabilities which the model's author saw. @qp is room for @k. */
static void coupling_solve(size_t k, const double *q, double *qp, double *out_p)
{
    for (size_t i = 0; i < k; i++)
        out_p[i] = 1 / (double)k;

    for (size_t round = 0; round < MAX(k, 100); round++) {
        double pqp = coupling_apply(k, q, out_p, qp);
        bool is_settled = true;

        for (size_t i = 0; i < k; i++)
            is_settled &= fabs(qp[i] - pqp) < 0.005 / (double)k;
        if (is_settled)
            return;

        for (size_t i = 0; i < k; i++) {
            double step = (pqp - qp[i]) / q[i * k + i], shrink = 1 / (1 + step);

            out_p[i] += step;
            pqp = 0;
            for (size_t j = 0; j < k; j++) {
                out_p[j] *= shrink;
                qp[j] = (qp[j] + step * q[i * k + j]) * shrink;
                pqp += out_p[j] * qp[j];
            }
        }
    }
}

static size_t count_pairs(size_t k)
{
    return k * (k - 1) / 2;
}

/* The scores are the classes' probabilities if the model has them, else the decisions. */
static void classifier_score(const Predictor *predictor, const Block *block)
{
    const Svm *svm = predictor->model;
    size_t k = predictor->labels.n;
    double *for_each_class = block->work + block->n_rows * svm->n_vectors;
    double *decisions = for_each_class + k, *q = decisions + count_pairs(k);

    kernel_evaluate(svm, block);
    for (size_t row = 0; row < block->n_rows; row++) {
        const double *kernel_values = block->work + row * svm->n_vectors;
        double *scores = block->scores + row * predictor->n_scores;

        block->winners[row] = classes_vote(svm, k, kernel_values, for_each_class, decisions);
        if (svm->prob_a) {
            coupling_fill(svm, k, decisions, q);
            coupling_solve(k, q, for_each_class, scores);
        } else if (k == 2) {
            scores_pair(decisions[0], false, scores);
        } else {
            memcpy(scores, decisions, predictor->n_scores * sizeof *scores);
        }
    }
}

/* Reads what classifier and regressor share. A regressor counts as having two classes. */
static TenonStatus svm_read(TenonCall *call, int64_t n_vectors, size_t n_classes,
                            Predictor *predictor, Svm **out_svm)
{
    List vectors = list_of_attr(call, "support_vectors"), rho = list_of_attr(call, "rho");
    List coefficients = list_of_attr(call, "coefficients");
    List parameters = list_of_attr(call, "kernel_params");
    Svm *svm = *out_svm = tenon_alloc(call, 1, sizeof *svm);

    if (!svm)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(list_row_length(call, vectors, n_vectors, &predictor->n_features));
    TENON_TRY(list_require_length(call, rho, count_pairs(n_classes)));
    TENON_TRY(list_require_length(call, coefficients, (n_classes - 1) * (size_t)n_vectors));
    TENON_TRY(list_require_length(call, parameters, 3));
    *svm = (Svm){
        .kernel = (SvmKernel)tenon_attr(call, "kernel_type")->i,
        .gamma = list_real_at(parameters, 0),
        .coef0 = list_real_at(parameters, 1),
        .degree = list_real_at(parameters, 2),
        .n_vectors = (size_t)n_vectors,
        .vectors = vectors.data,
        .coefficients = coefficients.data,
        .rho = rho.data,
    };
    predictor->model = svm;
    predictor->n_work = svm->n_vectors;
    predictor->row_cost = vectors.n + coefficients.n;
    return TENON_OK;
}

/* Without support vectors, the coefficients are a linear model and rho[0] is its intercept. */
static TenonStatus primal_describe(TenonCall *call, size_t n_outputs, Predictor *predictor)
{
    List rho = list_of_attr(call, "rho");

    rho.n = MIN(rho.n, 1);
    return linear_describe(call, (int64_t)n_outputs, rho, predictor);
}

/* A one-class SVM answers 1 for an inlier and -1 for an outlier. Its model is the regressor. */
static void one_class_score(const Predictor *predictor, const Block *block)
{
    const Predictor *regressor = predictor->model;

    regressor->score(regressor, block);
    for (size_t row = 0; row < block->n_rows; row++)
        block->scores[row] = block->scores[row] > 0 ? 1 : -1;
}

static TenonStatus one_class_wrap(TenonCall *call, Predictor *predictor)
{
    Predictor *regressor = tenon_alloc(call, 1, sizeof *regressor);

    if (!regressor)
        return TENON_OUT_OF_MEMORY;
    *regressor = *predictor;
    predictor->model = regressor;
    predictor->score = one_class_score;
    return TENON_OK;
}

static TenonStatus regressor_describe(TenonCall *call, Predictor *predictor)
{
    int64_t n_vectors = tenon_attr(call, "n_supports")->i;
    Svm *svm;

    predictor->n_scores = 1;
    predictor->score = regressor_score;
    TENON_TRY(n_vectors == 0 ? primal_describe(call, 1, predictor)
                             : svm_read(call, n_vectors, 2, predictor, &svm));
    return tenon_attr(call, "one_class")->i ? one_class_wrap(call, predictor) : TENON_OK;
}

/* Where each of the @k classes' vectors begin, and last how many there are in all. */
static TenonStatus class_starts_read(TenonCall *call, size_t k, const size_t **out_starts)
{
    List counts = list_of_attr(call, "vectors_per_class");
    size_t *starts = tenon_alloc(call, k + 1, sizeof *starts);

    if (!starts)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(list_allow_length(call, counts, k));
    for (size_t i = 0; i < counts.n; i++) {
        TENON_TRY(list_index_at(call, counts, i, INT32_MAX, &starts[i + 1]));
        starts[i + 1] += starts[i];
    }
    *out_starts = starts;
    return TENON_OK;
}

static TenonStatus classifier_describe(TenonCall *call, Predictor *predictor)
{
    TENON_TRY(predictor_read_labels(call, "classlabels_ints", predictor));

    List prob_a = list_of_attr(call, "prob_a"), prob_b = list_of_attr(call, "prob_b");
    size_t k = predictor->labels.n;
    const size_t *starts;
    Svm *svm;

    TENON_TRY(class_starts_read(call, k, &starts));
    if (starts[k] == 0)
        return primal_describe(call, k, predictor);
    if (k < 2)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "support vectors part two classes or more, but %s has %zu",
                          predictor->labels.name, k);

    TENON_TRY(svm_read(call, (int64_t)starts[k], k, predictor, &svm));
    TENON_TRY(list_allow_length(call, prob_a, count_pairs(k)));
    TENON_TRY(list_require_length(call, prob_b, prob_a.n));
    svm->class_starts = starts;
    svm->prob_a = prob_a.n > 0 ? prob_a.data : NULL;
    svm->prob_b = prob_b.data;
    predictor->n_scores = svm->prob_a || k == 2 ? k : count_pairs(k);
    predictor->n_work += k + count_pairs(k) + k * k;
    predictor->score = classifier_score;
    return TENON_OK;
}

#define SVM_ATTRIBUTES                                                                             \
    "coefficients: floats, rho?: floats, support_vectors?: floats, "                               \
    "kernel_type: LINEAR|POLY|RBF|SIGMOID = LINEAR, kernel_params: floats = [0 0 "                 \
    "0], " TRANSFORM_ATTRIBUTE

static const TenonOp svm_regressor = {
    PREDICTOR_OP_INIT(.feature_dtype = TENON_F32, .describe = regressor_describe),
    .name = "SVMRegressor",
    .signature = REGRESSOR_SIGNATURE,
    .attributes = "n_supports: int = 0, one_class: int = 0, " SVM_ATTRIBUTES,
};

static const TenonOp svm_classifier = {
    PREDICTOR_OP_INIT(.feature_dtype = TENON_F32, .describe = classifier_describe),
    .name = "SVMClassifier",
    .signature = CLASSIFIER_SIGNATURE,
    .attributes = "vectors_per_class?: ints, prob_a?: floats, prob_b?: floats, "
                  "classlabels_ints?: ints, classlabels_strings?: strings, " SVM_ATTRIBUTES,
};

const TenonOp *const ml_svm_ops[] = {&svm_regressor, &svm_classifier, NULL};
