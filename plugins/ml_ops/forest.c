/* Making, checking and walking a forest of decision trees. */
#include "ml_ops/forest.h"

#include <glib.h>
#include <math.h>

/* How many walks, each of one row down one tree, advance together. */
#define MAX_WALKS (2 * BLOCK_MAX_ROWS)

/* About what a walk costs, for grain_for(). */
#define WALK_COST 32

/* How a feature compares with a split: bit `(x <= split) + 2 * (x >= split)` of a mask. */
enum { IS_MISSING = 1 << 0, IS_LESS = 1 << 1, IS_GREATER = 1 << 2, IS_EQUAL = 1 << 3 };

TenonStatus branch_lists_read(const TenonCall *call, List splits, size_t n_nodes,
                              BranchLists *out_lists)
{
    *out_lists = (BranchLists){list_of_attr(call, "nodes_featureids"), splits,
                               list_of_attr(call, "nodes_missing_value_tracks_true")};
    TENON_TRY(list_require_length(call, out_lists->features, n_nodes));
    TENON_TRY(list_require_length(call, splits, n_nodes));
    TENON_TRY(list_require_numbers(call, splits));
    return list_allow_length(call, out_lists->missing_is_true, n_nodes);
}

TenonStatus branch_set_test(const TenonCall *call, const BranchLists *lists, size_t index,
                            BranchMode mode, Branch *branch)
{
    static const uint8_t outcomes_of[N_BRANCH_MODES] = {
        [BRANCH_LEQ] = IS_LESS | IS_EQUAL,
        [BRANCH_LT] = IS_LESS,
        [BRANCH_GTE] = IS_GREATER | IS_EQUAL,
        [BRANCH_GT] = IS_GREATER,
        [BRANCH_EQ] = IS_EQUAL,
        [BRANCH_NEQ] = IS_LESS | IS_GREATER | IS_MISSING,
        [BRANCH_MEMBER] = IS_EQUAL,
    };
    size_t feature;

    TENON_TRY(list_index_at(call, lists->features, index, INT32_MAX, &feature));
    branch->feature = (uint32_t)feature;
    branch->split = list_real_at(lists->splits, index);
    branch->outcomes = outcomes_of[mode];
    branch->has_set = mode == BRANCH_MEMBER;
    /* No number is ordered against a NaN split, which must not make it count as missing. */
    if (isnan(branch->split) && !branch->has_set) {
        branch->split = 0;
        branch->outcomes = mode == BRANCH_NEQ ? branch->outcomes | IS_EQUAL : 0;
    }
    if (lists->missing_is_true.n > 0 && list_int_at(lists->missing_is_true, index) != 0)
        branch->outcomes |= IS_MISSING;
    return TENON_OK;
}

TenonStatus forest_describe_regressor(TenonCall *call, Predictor *predictor)
{
    int64_t n_targets = tenon_attr(call, "n_targets")->i;

    if (n_targets < 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "n_targets is %" PRId64 ", but must be at least 1", n_targets);
    predictor->n_scores = (size_t)n_targets;
    return TENON_OK;
}

TenonStatus forest_new(TenonCall *call, ForestSize size, Forest **out_forest)
{
    if (MAX(MAX(size.n_branches, size.n_leaves), size.n_votes) > INT32_MAX)
        return tenon_fail(call, TENON_LIMIT_EXCEEDED,
                          "%zu branches, %zu leaves and %zu weights are too many: the limit is %d",
                          size.n_branches, size.n_leaves, size.n_votes, INT32_MAX);

    Forest *forest = *out_forest = tenon_alloc(call, 1, sizeof *forest);

    if (!forest)
        return TENON_OUT_OF_MEMORY;
    *forest = (Forest){
        .size = size,
        .roots = tenon_alloc(call, size.n_trees, sizeof(Link)),
        .branches = tenon_alloc(call, size.n_branches, sizeof(Branch)),
        .vote_starts = tenon_alloc(call, size.n_leaves + 1, sizeof(uint32_t)),
        .votes = tenon_alloc(call, size.n_votes, sizeof(Vote)),
        .aggregate = AGGREGATE_SUM,
    };
    if (!forest->roots || !forest->branches || !forest->vote_starts || !forest->votes)
        return TENON_OUT_OF_MEMORY;
    return TENON_OK;
}

/* Peels off the branches that no remaining one leads to. Any left lie on or below a cycle. */
static TenonStatus require_no_cycle(const TenonCall *call, const Forest *forest)
{
    size_t n = forest->size.n_branches, n_peeled = 0;
    g_autofree uint32_t *n_parents = g_try_new0(uint32_t, n + 1);
    g_autofree uint32_t *peeled = g_try_new(uint32_t, n + 1);

    if (!n_parents || !peeled)
        return tenon_fail(call, TENON_OUT_OF_MEMORY, "no memory to check %zu branches", n);
    for (size_t i = 0; i < n; i++)
        for (int side = 0; side < 2; side++)
            if (forest->branches[i].next[side] >= 0)
                n_parents[forest->branches[i].next[side]]++;
    for (uint32_t i = 0; i < n; i++)
        if (n_parents[i] == 0)
            peeled[n_peeled++] = i;
    for (size_t i = 0; i < n_peeled; i++) {
        for (int side = 0; side < 2; side++) {
            Link next = forest->branches[peeled[i]].next[side];

            if (next >= 0 && --n_parents[next] == 0)
                peeled[n_peeled++] = (uint32_t)next;
        }
    }
    if (n_peeled < n)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "%zu of the %zu branches lie on or below a cycle", n - n_peeled, n);
    return TENON_OK;
}

TenonStatus forest_finish(const TenonCall *call, const Forest *forest, Predictor *predictor)
{
    for (size_t i = 0; i < forest->size.n_branches; i++)
        predictor->n_features = MAX(predictor->n_features, forest->branches[i].feature + 1);
    predictor->model = forest;
    predictor->row_cost = forest->size.n_trees * WALK_COST;
    predictor->score = forest_score;
    return require_no_cycle(call, forest);
}

/* The member of @branch's set that equals @x, if any does; else some other number. */
static double set_search(const Forest *forest, const Branch *branch, double x)
{
    const double *member = forest->members + branch->set.first;

    if (branch->set.n == 0)
        return x == 0 ? 1 : 0;
    for (size_t n = branch->set.n; n > 1; n -= n / 2)
        member += member[n / 2] <= x ? n / 2 : 0;
    return *member;
}

static inline Link branch_follow(const Forest *forest, const Branch *branch, const double *row)
{
    double x = row[branch->feature];
    double split = G_UNLIKELY(branch->has_set) ? set_search(forest, branch, x) : branch->split;

    return branch->next[branch->outcomes >> ((x <= split) + 2 * (x >= split)) & 1];
}

/* Finds each row's leaf in each of @n_trees trees, as [n_trees][n_rows]. All walks take a step
 * before any takes the next, so that their cache misses overlap and no jump depends on the data. */
static void trees_walk(const Forest *forest, const Link *roots, size_t n_trees, const Block *block,
                       Link *out_leaves)
{
    struct {
        const double *row;
        Link at;
        uint32_t slot;
    } walks[MAX_WALKS];
    const double *features = block->features;
    size_t n_walks = 0;

    for (uint32_t tree = 0, slot = 0; tree < n_trees; tree++) {
        for (size_t row = 0; row < block->n_rows; row++, slot++) {
            walks[n_walks].row = features + row * block->n_columns;
            walks[n_walks].at = out_leaves[slot] = roots[tree];
            walks[n_walks].slot = slot;
            n_walks += roots[tree] >= 0;
        }
    }
    while (n_walks > 0) {
        size_t n_going = 0;

        for (size_t i = 0; i < n_walks; i++) {
            Link next = branch_follow(forest, &forest->branches[walks[i].at], walks[i].row);

            out_leaves[walks[i].slot] = next;
            walks[n_going].row = walks[i].row;
            walks[n_going].slot = walks[i].slot;
            walks[n_going].at = next;
            n_going += next >= 0;
        }
        n_walks = n_going;
    }
}

static inline void leaf_vote(const Forest *forest, Link leaf, double *scores)
{
    const Vote *vote = forest->votes + forest->vote_starts[~leaf];
    const Vote *end = forest->votes + forest->vote_starts[~leaf + 1];

    for (; vote < end; vote++) {
        double *score = &scores[vote->target];

        if (G_LIKELY(forest->aggregate <= AGGREGATE_SUM))
            *score += vote->weight;
        else
            *score = (forest->aggregate == AGGREGATE_MIN ? fmin : fmax)(*score, vote->weight);
    }
}

void forest_score(const Predictor *predictor, const Block *block)
{
    const Forest *forest = predictor->model;
    size_t n_trees = forest->size.n_trees, n_scores = predictor->n_scores;
    size_t n_rows = block->n_rows, n_together = MAX_WALKS / n_rows;
    /* An extreme starts as NaN, which fmin() and fmax() pass over; without votes it ends as 0. */
    bool is_extreme = forest->aggregate == AGGREGATE_MIN || forest->aggregate == AGGREGATE_MAX;
    double divisor = forest->aggregate == AGGREGATE_AVERAGE ? (double)MAX(n_trees, 1) : 1;
    double *scores = block->scores;

    for (size_t i = 0; i < n_rows * n_scores; i++)
        scores[i] = is_extreme ? NAN : 0;
    for (size_t first = 0; first < n_trees; first += n_together) {
        size_t n = MIN(n_together, n_trees - first);
        Link leaves[MAX_WALKS];

        trees_walk(forest, forest->roots + first, n, block, leaves);
        for (size_t tree = 0; tree < n; tree++)
            for (size_t row = 0; row < n_rows; row++)
                leaf_vote(forest, leaves[tree * n_rows + row], scores + row * n_scores);
    }
    for (size_t i = 0; i < n_rows * n_scores; i++)
        scores[i] = is_extreme && isnan(scores[i]) ? 0 : scores[i] / divisor;
    for (size_t target = 0; target < forest->base_values.n; target++) {
        double base = list_real_at(forest->base_values, target);

        for (size_t row = 0; row < n_rows; row++)
            scores[row * n_scores + target] += base;
    }
}
