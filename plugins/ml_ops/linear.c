/* LinearRegressor and LinearClassifier. */
#include "ml_ops/linear.h"

#include "ml_ops/pairwise_kernels.h"

typedef struct {
    size_t n_outputs;
    const float *coefficients;
    List intercepts;
} LinearModel;

static void linear_outputs(const Predictor *predictor, const Block *block)
{
    const LinearModel *model = predictor->model;
    const float *intercepts = model->intercepts.data;
    size_t step = model->intercepts.n > 1;
    Pairwise pairs = {block->n_columns, block->n_rows, block->features, model->n_outputs,
                      model->coefficients};

    pairwise_kernels(block->isa)->dots(&pairs, block->scores, predictor->n_scores);
    for (size_t row = 0; model->intercepts.n > 0 && row < block->n_rows; row++)
        for (size_t i = 0; i < model->n_outputs; i++)
            block->scores[row * predictor->n_scores + i] += intercepts[i * step];
}

static void linear_score(const Predictor *predictor, const Block *block)
{
    linear_outputs(predictor, block);
    if (predictor->labels.n > 0)
        predictor_pick_winners(predictor, block);
}

/* The sign of the one output decides between two classes. */
static void binary_score(const Predictor *predictor, const Block *block)
{
    linear_outputs(predictor, block);
    for (size_t row = 0; row < block->n_rows; row++) {
        double *scores = block->scores + row * predictor->n_scores;

        block->winners[row] = scores[0] > 0;
        if (predictor->n_scores == 2)
            scores_pair(scores[0], !transform_takes_margins(predictor->transform), scores);
    }
}

TenonStatus linear_describe(TenonCall *call, int64_t n_outputs, List intercepts,
                            Predictor *predictor)
{
    List coefficients = list_of_attr(call, "coefficients");
    LinearModel *model = tenon_alloc(call, 1, sizeof *model);

    if (!model)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(list_row_length(call, coefficients, n_outputs, &predictor->n_features));
    *model = (LinearModel){(size_t)n_outputs, coefficients.data, intercepts};
    predictor->model = model;
    predictor->n_scores = model->n_outputs;
    predictor->row_cost = coefficients.n;
    predictor->score = linear_score;
    return TENON_OK;
}

static TenonStatus regressor_describe(TenonCall *call, Predictor *predictor)
{
    List intercepts = list_of_attr(call, "intercepts");

    TENON_TRY(linear_describe(call, tenon_attr(call, "targets")->i, intercepts, predictor));
    return list_allow_length(call, intercepts, predictor->n_scores);
}

static TenonStatus classifier_describe(TenonCall *call, Predictor *predictor)
{
    static const int64_t no_yes_ints[] = {0, 1};
    static const TenonString no_yes_strings[] = {{"0", 1}, {"1", 1}};
    List intercepts = list_of_attr(call, "intercepts"), *labels = &predictor->labels;

    TENON_TRY(predictor_read_labels(call, "classlabels_ints", predictor));

    size_t n_labels = labels->n, n_outputs = intercepts.n == 1 && n_labels == 2 ? 1 : n_labels;

    TENON_TRY(list_allow_length(call, intercepts, n_outputs));
    TENON_TRY(linear_describe(call, (int64_t)n_outputs, intercepts, predictor));
    predictor->n_scores = n_labels;
    if (n_outputs == 1)
        predictor->score = binary_score;
    /* A lone class is answered with no or yes. */
    if (n_labels == 1) {
        labels->n = 2;
        labels->data = labels->dtype == TENON_STRING ? (const void *)no_yes_strings : no_yes_ints;
    }
    return TENON_OK;
}

static const TenonOp linear_regressor = {
    PREDICTOR_OP_INIT(.feature_dtype = TENON_F32, .describe = regressor_describe),
    .name = "LinearRegressor",
    .signature = REGRESSOR_SIGNATURE,
    .attributes =
        "coefficients: floats, intercepts?: floats, targets: int = 1, " TRANSFORM_ATTRIBUTE,
};

static const TenonOp linear_classifier = {
    PREDICTOR_OP_INIT(.feature_dtype = TENON_F32, .describe = classifier_describe),
    .name = "LinearClassifier",
    .signature = CLASSIFIER_SIGNATURE,
    .attributes = "coefficients: floats, intercepts?: floats, multi_class: int = 0, "
                  "classlabels_ints?: ints, classlabels_strings?: strings, " TRANSFORM_ATTRIBUTE,
};

const TenonOp *const ml_linear_ops[] = {&linear_regressor, &linear_classifier, NULL};
