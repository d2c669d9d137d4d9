/* All that classifiers and regressors share. Each takes a matrix with a row of features for each
 * sample, or one such row, and gives a row of scores for each; a classifier gives a label too.
 *
 * An operator only describes its model and scores a block of rows. Shapes, types, threads, labels
 * and post_transform are dealt with here. */
#pragma once

#include "ml_ops/families.h"
#include "ml_ops/list.h"
#include "ml_ops/scores.h"

#define BLOCK_MAX_ROWS 128

/* Some rows of the input, and the memory in which one thread works on them. */
typedef struct {
    TenonIsa isa;
    size_t n_rows, n_columns;
    const void *features; /* [n_rows][n_columns], of the kind's feature_dtype */
    double *work;         /* n_rows * n_work, not initialised */
    double *scores;       /* to write: [n_rows][n_scores], before post_transform */
    size_t *winners;      /* for a classifier to write: each row's position among the labels */
} Block;

typedef struct Predictor Predictor;

struct Predictor {
    size_t n_features;
    size_t n_scores;
    size_t n_work;   /* doubles that `score` needs for each row */
    size_t row_cost; /* see grain_for() */
    List labels;     /* empty for a regressor */
    Transform transform;
    const void *model; /* for `score`, in tenon_alloc() memory */
    void (*score)(const Predictor *predictor, const Block *block);
};

/* The `data` of a predictor's descriptor. */
typedef struct {
    TenonDType feature_dtype;
    bool ignores_extra_features;

    /* Checks the attributes and fills in the predictor, whose transform is already set. It runs for
     * each new shape, so it leaves what takes long to `build`. */
    TenonStatus (*describe)(TenonCall *call, Predictor *predictor);

    /* If given, completes the described predictor, once. */
    TenonStatus (*build)(TenonCall *call, Predictor *predictor);
} PredictorKind;

/* Sets the labels and n_scores from classlabels_strings or attribute @ints_name. Fails with
 * INVALID_ATTRIBUTE unless exactly one has values. */
TENON_MUST_USE TenonStatus predictor_read_labels(const TenonCall *call, const char *ints_name,
                                                 Predictor *predictor);

/* Makes the highest score of each row its winner. */
void predictor_pick_winners(const Predictor *predictor, const Block *block);

TenonStatus predictor_infer_types(TenonCall *call);
TenonStatus predictor_infer(TenonCall *call);
TenonStatus predictor_create(TenonCall *call);
TenonStatus predictor_prepare(TenonCall *call);
TenonStatus predictor_run(TenonCall *call);

#define CLASSIFIER_SIGNATURE "x: numbers -> labels: int64|string, scores: float32"
#define REGRESSOR_SIGNATURE "x: numbers -> scores: float32"

/* Starts a descriptor; the arguments initialise its PredictorKind. */
#define PREDICTOR_OP_INIT(...)                                                                     \
    ML_OP_INIT, .traits = TENON_PURE | TENON_PARTIAL_DIMS,                                         \
                .data = &(const PredictorKind){__VA_ARGS__}, .infer_types = predictor_infer_types, \
                .infer = predictor_infer, .create = predictor_create,                              \
                .prepare = predictor_prepare, .run = predictor_run
