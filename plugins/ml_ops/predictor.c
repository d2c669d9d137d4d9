/* The callbacks of every classifier and regressor, which score blocks of rows on all threads. */
#include "ml_ops/predictor.h"

/* The doubles that a block should stay within, so that it stays in cache. */
#define BLOCK_MAX_VALUES 32768

typedef struct {
    size_t n_rows, n_columns;
    size_t n_block_rows;
    size_t n_worker_values; /* doubles of scratch: a block's scores, work and features */
} PredictorPlan;

TenonStatus predictor_read_labels(const TenonCall *call, const char *ints_name,
                                  Predictor *predictor)
{
    TENON_TRY(LIST_CHOOSE(call, &predictor->labels, ints_name, "classlabels_strings"));
    predictor->n_scores = predictor->labels.n;
    return list_require_some(call, predictor->labels);
}

void predictor_pick_winners(const Predictor *predictor, const Block *block)
{
    size_t n = predictor->n_scores;

    for (size_t row = 0; row < block->n_rows; row++)
        block->winners[row] = scores_winner(n, block->scores + row * n);
}

static TenonStatus predictor_describe(TenonCall *call, Predictor *out_predictor)
{
    const PredictorKind *kind = call->op->data;
    int64_t transform = tenon_attr(call, "post_transform")->i;

    if (transform < 0 || transform >= N_TRANSFORMS)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "post_transform is %" PRId64 ", but must be 0 to %d", transform,
                          N_TRANSFORMS - 1);
    *out_predictor = (Predictor){.transform = (Transform)transform};
    return kind->describe(call, out_predictor);
}

static TenonStatus require_features(const TenonCall *call, const Predictor *predictor)
{
    const PredictorKind *kind = call->op->data;
    const TenonTensor *x = call->inputs[0];

    if (x->rank != 1 && x->rank != 2)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "the input must have rank 1 or 2, but is %s",
                          tenon_describe(call, x));

    int64_t n_columns = x->dims[x->rank - 1], n_features = (int64_t)predictor->n_features;

    if (n_columns < 0 || n_columns == n_features ||
        (n_columns > n_features && kind->ignores_extra_features))
        return TENON_OK;
    return tenon_fail(call, TENON_SHAPE_MISMATCH,
                      "the model reads %" PRId64 " features, but the input is %s", n_features,
                      tenon_describe(call, x));
}

TenonStatus predictor_infer_types(TenonCall *call)
{
    Predictor predictor;

    TENON_TRY(predictor_describe(call, &predictor));
    return predictor.labels.n > 0 ? tenon_set_dtype(call, 0, predictor.labels.dtype) : TENON_OK;
}

TenonStatus predictor_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    Predictor predictor;

    TENON_TRY(predictor_describe(call, &predictor));
    TENON_TRY(require_features(call, &predictor));

    int64_t dims[] = {x->rank == 1 ? 1 : x->dims[0], (int64_t)predictor.n_scores};

    if (predictor.labels.n > 0)
        TENON_TRY(tenon_set_shape(call, 0, 1, dims));
    return tenon_set_shape(call, call->n_outputs - 1, 2, dims);
}

TenonStatus predictor_create(TenonCall *call)
{
    const PredictorKind *kind = call->op->data;
    Predictor *predictor = tenon_alloc(call, 1, sizeof *predictor);

    if (!predictor)
        return TENON_OUT_OF_MEMORY;
    call->state = predictor;
    TENON_TRY(predictor_describe(call, predictor));
    return kind->build ? kind->build(call, predictor) : TENON_OK;
}

TenonStatus predictor_prepare(TenonCall *call)
{
    const Predictor *predictor = call->state;
    const TenonTensor *x = call->inputs[0];
    PredictorPlan *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(require_features(call, predictor));
    plan->n_rows = x->rank == 1 ? 1 : (size_t)x->dims[0];
    plan->n_columns = (size_t)x->dims[x->rank - 1];

    size_t n_row_values = predictor->n_scores + predictor->n_work + plan->n_columns;
    size_t n_cached_rows = MIN(divide_up(BLOCK_MAX_VALUES, n_row_values), BLOCK_MAX_ROWS);

    plan->n_block_rows = MIN(n_cached_rows, divide_up(plan->n_rows, call->n_workers));
    plan->n_worker_values = round_up(plan->n_block_rows * n_row_values, 8);
    call->plan = plan;
    return tenon_reserve_scratch(call, plan->n_worker_values, call->n_workers * sizeof(double),
                                 NULL);
}

/* Scores the block of rows that starts at @first, in the doubles of @scratch. */
static void block_predict(const TenonCall *call, size_t first, double *scratch)
{
    const PredictorKind *kind = call->op->data;
    const Predictor *predictor = call->state;
    const PredictorPlan *plan = call->plan;
    const TenonTensor *x = call->inputs[0], *y = call->outputs[call->n_outputs - 1];
    size_t n_rows = MIN(plan->n_block_rows, plan->n_rows - first), n_scores = predictor->n_scores;
    size_t winners[BLOCK_MAX_ROWS];
    Block block = {
        .isa = call->isa,
        .n_rows = n_rows,
        .n_columns = plan->n_columns,
        .features = (const char *)x->data + first * plan->n_columns * tenon_dtype_size(x->dtype),
        .scores = scratch,
        .work = scratch + n_rows * n_scores,
        .winners = winners,
    };

    if (x->dtype != kind->feature_dtype) {
        void *converted = block.work + n_rows * predictor->n_work;

        convert_elements(x->dtype, block.features, kind->feature_dtype, converted, 0,
                         n_rows * plan->n_columns, (ConvertMode){0});
        block.features = converted;
    }
    predictor->score(predictor, &block);
    scores_transform(predictor->transform, n_rows, n_scores, block.scores);
    convert_from_doubles(y->dtype, y->data, first * n_scores, n_rows * n_scores, block.scores,
                         (ConvertMode){0});
    for (size_t row = 0; predictor->labels.n > 0 && row < n_rows; row++)
        list_copy_element(predictor->labels, winners[row], call->outputs[0]->data, first + row);
}

static TenonStatus predictor_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const PredictorPlan *plan = call->plan;
    double *scratch = (double *)call->scratch + worker * plan->n_worker_values;

    for (size_t block = begin; block < end; block++)
        block_predict(call, block * plan->n_block_rows, scratch);
    return tenon_check_cancelled(call);
}

TenonStatus predictor_run(TenonCall *call)
{
    const Predictor *predictor = call->state;
    const PredictorPlan *plan = call->plan;

    return tenon_parallel_for(call, divide_up(plan->n_rows, plan->n_block_rows),
                              grain_for(plan->n_block_rows * predictor->row_cost), predictor_task,
                              call);
}
