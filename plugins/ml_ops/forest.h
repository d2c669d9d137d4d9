/* The form in which every tree operator runs. Its reader calls forest_new(), fills in the arrays,
 * and ends with forest_finish(); from then on the forest is read-only. */
#pragma once

#include "ml_ops/predictor.h"

/* This and the next are numbered as TreeEnsemble numbers them. */
typedef enum {
    BRANCH_LEQ,
    BRANCH_LT,
    BRANCH_GTE,
    BRANCH_GT,
    BRANCH_EQ,
    BRANCH_NEQ,
    BRANCH_MEMBER,
    N_BRANCH_MODES
} BranchMode;

typedef enum {
    AGGREGATE_AVERAGE,
    AGGREGATE_SUM,
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    N_AGGREGATES
} Aggregate;

/* The index of a branch or, if negative, the complement of the index of a leaf. */
typedef int32_t Link;

typedef struct {
    union {
        double split;
        struct {
            uint32_t first, n; /* an ascending run of the forest's members */
        } set;
    };
    Link next[2]; /* where the test fails, and where it holds; subtrees may be shared */
    uint32_t feature;
    uint8_t outcomes; /* those of the comparison for which the test holds */
    bool has_set;
} Branch;

/* What a leaf gives to one score. */
typedef struct {
    double weight;
    size_t target;
} Vote;

typedef struct {
    size_t n_trees, n_branches, n_leaves, n_votes;
} ForestSize;

typedef struct {
    ForestSize size;
    Link *roots;
    Branch *branches;
    uint32_t *vote_starts; /* where each leaf's votes begin, then n_votes */
    Vote *votes;
    const double *members;
    Aggregate aggregate;
    List base_values; /* added to the first scores, after aggregation */
} Forest;

/* The attributes that say what each node tests, whatever the operator calls them. */
typedef struct {
    List features, splits, missing_is_true;
} BranchLists;

/* Reads nodes_featureids and nodes_missing_value_tracks_true, and checks that they and @splits
 * describe @n_nodes. Fails with INVALID_ATTRIBUTE. */
TENON_MUST_USE TenonStatus branch_lists_read(const TenonCall *call, List splits, size_t n_nodes,
                                             BranchLists *out_lists);

/* Gives @branch the test of node @index, all but the set of a BRANCH_MEMBER. Fails with
 * INVALID_ATTRIBUTE. */
TENON_MUST_USE TenonStatus branch_set_test(const TenonCall *call, const BranchLists *lists,
                                           size_t index, BranchMode mode, Branch *branch);

/* Sets n_scores from the attribute n_targets. Fails with INVALID_ATTRIBUTE. */
TENON_MUST_USE TenonStatus forest_describe_regressor(TenonCall *call, Predictor *predictor);

/* A zeroed forest that sums, in tenon_alloc() memory. Fails with LIMIT_EXCEEDED or
 * OUT_OF_MEMORY. */
TENON_MUST_USE TenonStatus forest_new(TenonCall *call, ForestSize size, Forest **out_forest);

/* Makes @forest, whose links and targets must be in range, the model of @predictor. Fails with
 * INVALID_ATTRIBUTE if the links form a cycle, or with OUT_OF_MEMORY. */
TENON_MUST_USE TenonStatus forest_finish(const TenonCall *call, const Forest *forest,
                                         Predictor *predictor);

/* The `score` that forest_finish() sets. It picks no winners. */
void forest_score(const Predictor *predictor, const Block *block);

#define FOREST_OP_INIT(...)                                                                        \
    PREDICTOR_OP_INIT(.feature_dtype = TENON_F64, .ignores_extra_features = true, __VA_ARGS__)
