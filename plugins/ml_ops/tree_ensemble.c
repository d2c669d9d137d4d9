/* TreeEnsemble, which lists branches and leaves apart and links them by position. */
#include <math.h>
#include <stdlib.h>

#include "ml_ops/forest.h"

/* Reads the links on one @side of all branches from the attributes so named. */
static TenonStatus links_read(const TenonCall *call, const char *ids_name, const char *leafs_name,
                              int side, Forest *forest)
{
    List ids = list_of_attr(call, ids_name), leafs = list_of_attr(call, leafs_name);
    ForestSize size = forest->size;

    TENON_TRY(list_require_length(call, ids, size.n_branches));
    TENON_TRY(list_require_length(call, leafs, size.n_branches));
    for (size_t i = 0; i < size.n_branches; i++) {
        bool is_leaf = list_int_at(leafs, i) != 0;
        size_t id;

        TENON_TRY(list_index_at(call, ids, i, is_leaf ? size.n_leaves : size.n_branches, &id));
        forest->branches[i].next[side] = is_leaf ? ~(Link)id : (Link)id;
    }
    return TENON_OK;
}

static TenonStatus branches_read(const TenonCall *call, Forest *forest)
{
    List modes = list_of_attr(call, "nodes_modes");
    BranchLists lists;

    if (!tenon_dtype_in(modes.dtype, TENON_INTEGERS))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "nodes_modes must hold integers, but holds %s",
                          tenon_dtype_name(modes.dtype));
    TENON_TRY(branch_lists_read(call, list_of_attr(call, "nodes_splits"), modes.n, &lists));
    for (size_t i = 0; i < modes.n; i++) {
        size_t mode;

        TENON_TRY(list_index_at(call, modes, i, N_BRANCH_MODES, &mode));
        TENON_TRY(branch_set_test(call, &lists, i, (BranchMode)mode, &forest->branches[i]));
    }
    TENON_TRY(links_read(call, "nodes_falsenodeids", "nodes_falseleafs", 0, forest));
    return links_read(call, "nodes_truenodeids", "nodes_trueleafs", 1, forest);
}

static int member_compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

/* Deals the sets, each of which a NaN ends, to the branches that test membership, in order. */
static TenonStatus sets_read(TenonCall *call, Forest *forest)
{
    List values = list_of_attr(call, "membership_values");

    TENON_TRY(list_require_numbers(call, values));
    if (values.n > INT32_MAX)
        return tenon_fail(call, TENON_LIMIT_EXCEEDED,
                          "%zu membership_values are too many: the limit is %d", values.n,
                          INT32_MAX);

    double *members = tenon_alloc(call, values.n, sizeof *members);
    uint32_t next = 0;

    if (!members)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < values.n; i++)
        members[i] = list_real_at(values, i);
    for (size_t i = 0; i < forest->size.n_branches; i++) {
        Branch *branch = &forest->branches[i];

        if (!branch->has_set)
            continue;
        if (next >= values.n)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "the %zu membership_values hold no set for node %zu", values.n, i);
        branch->set.first = next;
        while (next < values.n && !isnan(members[next]))
            next++;
        branch->set.n = next++ - branch->set.first;
        qsort(members + branch->set.first, branch->set.n, sizeof *members, member_compare);
    }
    forest->members = members;
    return TENON_OK;
}

static TenonStatus leaves_read(const TenonCall *call, size_t n_targets, Forest *forest)
{
    List targets = list_of_attr(call, "leaf_targetids");
    List weights = list_of_attr(call, "leaf_weights");

    TENON_TRY(list_require_length(call, weights, targets.n));
    TENON_TRY(list_require_numbers(call, weights));
    for (uint32_t i = 0; i < targets.n; i++) {
        TENON_TRY(list_index_at(call, targets, i, n_targets, &forest->votes[i].target));
        forest->votes[i].weight = list_real_at(weights, i);
        forest->vote_starts[i + 1] = i + 1;
    }
    return TENON_OK;
}

static TenonStatus ensemble_build(TenonCall *call, Predictor *predictor)
{
    List roots = list_of_attr(call, "tree_roots");
    size_t n_leaves = list_of_attr(call, "leaf_targetids").n;
    ForestSize size = {roots.n, list_of_attr(call, "nodes_modes").n, n_leaves, n_leaves};
    int64_t aggregate = tenon_attr(call, "aggregate_function")->i;
    Forest *forest;

    if (aggregate < 0 || aggregate >= N_AGGREGATES)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "aggregate_function is %" PRId64 ", but must be 0 to %d", aggregate,
                          N_AGGREGATES - 1);
    TENON_TRY(forest_new(call, size, &forest));
    forest->aggregate = (Aggregate)aggregate;
    for (size_t i = 0; i < roots.n; i++) {
        size_t root;

        TENON_TRY(list_index_at(call, roots, i, size.n_branches, &root));
        forest->roots[i] = (Link)root;
    }
    TENON_TRY(branches_read(call, forest));
    TENON_TRY(sets_read(call, forest));
    TENON_TRY(leaves_read(call, predictor->n_scores, forest));
    return forest_finish(call, forest, predictor);
}

static const TenonOp tree_ensemble = {
    FOREST_OP_INIT(.describe = forest_describe_regressor, .build = ensemble_build),
    .name = "TreeEnsemble",
    .since = 5,
    .signature = "x: T -> scores: T",
    .dtypes = TENON_FLOATS,
    .attributes = "tree_roots: ints, nodes_modes: tensor, nodes_featureids: ints, "
                  "nodes_splits: tensor, nodes_truenodeids: ints, nodes_trueleafs: ints, "
                  "nodes_falsenodeids: ints, nodes_falseleafs: ints, nodes_hitrates?: tensor, "
                  "nodes_missing_value_tracks_true?: ints, membership_values?: tensor, "
                  "leaf_targetids: ints, leaf_weights: tensor, n_targets: int, "
                  "aggregate_function: int = 1, post_transform: int = 0",
};

const TenonOp *const ml_tree_ensemble_ops[] = {&tree_ensemble, NULL};
