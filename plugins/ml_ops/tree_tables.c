/* TreeEnsembleRegressor and TreeEnsembleClassifier. Each has a table of nodes and a table of
 * weights, whose rows refer to a node by the id of its tree and its id within that. */
#include <glib.h>

#include "ml_ops/forest.h"
#include "ml_ops/lookup.h"

#define LEAF N_BRANCH_MODES

/* What an operator calls the columns of its table of weights. */
typedef struct {
    const char *trees, *nodes, *targets, *weights, *weights_as_tensor;
} WeightNames;

typedef struct {
    List trees, nodes, targets, weights;
} WeightTable;

typedef struct {
    List trees, ids, modes;
    Lookup rows; /* by node_key() */
    Link *links; /* what each row becomes in the forest */
} NodeTable;

/* The key of the node that row @index of two columns names. A tree's keys sort together. */
static TenonStatus node_key(const TenonCall *call, List trees, List ids, size_t index, Key *out_key)
{
    size_t tree, id;

    TENON_TRY(list_index_at(call, trees, index, INT32_MAX, &tree));
    TENON_TRY(list_index_at(call, ids, index, UINT32_MAX, &id));
    *out_key = (Key){(int64_t)((uint64_t)tree << 32 | id)};
    return TENON_OK;
}

static TenonStatus node_find(const TenonCall *call, const NodeTable *table, List trees, List ids,
                             size_t index, Link *out_link)
{
    Key key;

    TENON_TRY(node_key(call, trees, ids, index, &key));

    size_t row = lookup_find(&table->rows, key);

    if (row == LOOKUP_ABSENT)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "%s[%zu] is %" PRId64 ", but tree %" PRId64 " has no such node", ids.name,
                          index, list_int_at(ids, index), list_int_at(trees, index));
    *out_link = table->links[row];
    return TENON_OK;
}

/* A BranchMode, or LEAF. */
static TenonStatus mode_at(const TenonCall *call, List modes, size_t index, BranchMode *out_mode)
{
    static const char *const names[] = {
        [BRANCH_LEQ] = "BRANCH_LEQ",
        [BRANCH_LT] = "BRANCH_LT",
        [BRANCH_GTE] = "BRANCH_GTE",
        [BRANCH_GT] = "BRANCH_GT",
        [BRANCH_EQ] = "BRANCH_EQ",
        [BRANCH_NEQ] = "BRANCH_NEQ",
        [LEAF] = "LEAF",
    };
    const char *name = ((const TenonString *)modes.data)[index].bytes;

    for (*out_mode = 0; *out_mode <= LEAF; ++*out_mode)
        if (names[*out_mode] && strcmp(name, names[*out_mode]) == 0)
            return TENON_OK;
    return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "nodes_modes[%zu] is the unknown mode \"%s\"",
                      index, name);
}

/* Numbers the branches and the leaves, and sorts the rows into @entries. */
static TenonStatus nodes_index(const TenonCall *call, NodeTable *table, LookupEntry *entries,
                               ForestSize *size)
{
    TENON_TRY(list_require_length(call, table->trees, table->modes.n));
    TENON_TRY(list_require_length(call, table->ids, table->modes.n));
    for (size_t i = 0; i < table->modes.n; i++) {
        BranchMode mode;

        TENON_TRY(mode_at(call, table->modes, i, &mode));
        TENON_TRY(node_key(call, table->trees, table->ids, i, &entries[i].key));
        entries[i].position = i;
        table->links[i] = mode == LEAF ? ~(Link)size->n_leaves++ : (Link)size->n_branches++;
    }
    table->rows = lookup_of_entries(table->modes.n, entries);
    return lookup_require_distinct(call, &table->rows, "the ids of a tree's nodes",
                                   TENON_INVALID_ATTRIBUTE);
}

/* Counts the trees, and gives their roots unless @out_roots is NULL. A tree's first row is its
 * root. */
static size_t roots_find(const NodeTable *table, Link *out_roots)
{
    const LookupEntry *entries = table->rows.entries;
    size_t n_trees = 0, first_row = 0;

    for (size_t i = 0; i < table->rows.n_entries; i++) {
        bool is_new = i == 0 || entries[i].key.number >> 32 != entries[i - 1].key.number >> 32;

        n_trees += is_new;
        first_row = is_new ? entries[i].position : MIN(first_row, entries[i].position);
        if (out_roots)
            out_roots[n_trees - 1] = table->links[first_row];
    }
    return n_trees;
}

static TenonStatus branches_read(const TenonCall *call, const NodeTable *table, Forest *forest)
{
    List sides[] = {list_of_attr(call, "nodes_falsenodeids"),
                    list_of_attr(call, "nodes_truenodeids")};
    List splits;
    BranchLists lists;

    TENON_TRY(LIST_CHOOSE(call, &splits, "nodes_values", "nodes_values_as_tensor"));
    TENON_TRY(branch_lists_read(call, splits, table->modes.n, &lists));
    for (int side = 0; side < 2; side++)
        TENON_TRY(list_require_length(call, sides[side], table->modes.n));

    for (size_t i = 0; i < table->modes.n; i++) {
        if (table->links[i] < 0)
            continue;

        Branch *branch = &forest->branches[table->links[i]];
        BranchMode mode;

        TENON_TRY(mode_at(call, table->modes, i, &mode));
        TENON_TRY(branch_set_test(call, &lists, i, mode, branch));
        for (int side = 0; side < 2; side++)
            TENON_TRY(node_find(call, table, table->trees, sides[side], i, &branch->next[side]));
    }
    return TENON_OK;
}

static TenonStatus weight_table_read(const TenonCall *call, const WeightNames *names,
                                     WeightTable *out_table)
{
    out_table->trees = list_of_attr(call, names->trees);
    out_table->nodes = list_of_attr(call, names->nodes);
    out_table->targets = list_of_attr(call, names->targets);
    TENON_TRY(LIST_CHOOSE(call, &out_table->weights, names->weights, names->weights_as_tensor));
    TENON_TRY(list_require_numbers(call, out_table->weights));
    TENON_TRY(list_require_length(call, out_table->trees, out_table->weights.n));
    TENON_TRY(list_require_length(call, out_table->nodes, out_table->weights.n));
    return list_require_length(call, out_table->targets, out_table->weights.n);
}

/* Groups the weights by leaf, with a counting sort. Those that some converters give to branches
 * count for nothing. */
static TenonStatus votes_read(const TenonCall *call, const NodeTable *nodes,
                              const WeightTable *table, size_t n_targets, Forest *forest)
{
    size_t n = table->weights.n;
    uint32_t *starts = forest->vote_starts;
    g_autofree Link *owners = g_try_new(Link, n + 1);

    if (!owners)
        return tenon_fail(call, TENON_OUT_OF_MEMORY, "no memory to sort %zu weights", n);
    for (size_t i = 0; i < n; i++) {
        TENON_TRY(node_find(call, nodes, table->trees, table->nodes, i, &owners[i]));
        if (owners[i] < 0)
            starts[~owners[i]]++;
    }
    for (size_t leaf = 1; leaf <= forest->size.n_leaves; leaf++)
        starts[leaf] += starts[leaf - 1];
    forest->size.n_votes = starts[forest->size.n_leaves];

    /* Each entry is now where its leaf's votes end, and steps back to where they begin. */
    for (size_t i = n; i-- > 0;) {
        if (owners[i] >= 0)
            continue;

        Vote *vote = &forest->votes[--starts[~owners[i]]];

        vote->weight = list_real_at(table->weights, i);
        TENON_TRY(list_index_at(call, table->targets, i, n_targets, &vote->target));
    }
    return TENON_OK;
}

static TenonStatus base_values_read(const TenonCall *call, const Predictor *predictor,
                                    List *out_values)
{
    TENON_TRY(LIST_CHOOSE(call, out_values, "base_values", "base_values_as_tensor"));
    TENON_TRY(list_require_numbers(call, *out_values));
    if (out_values->n == 1 && predictor->labels.n == 2)
        return TENON_OK;
    return list_allow_length(call, *out_values, predictor->n_scores);
}

static TenonStatus tables_build(TenonCall *call, const WeightNames *names, Aggregate aggregate,
                                Predictor *predictor)
{
    List modes = list_of_attr(call, "nodes_modes");
    g_autofree LookupEntry *entries = g_try_new(LookupEntry, modes.n + 1);
    g_autofree Link *links = g_try_new(Link, modes.n + 1);
    NodeTable nodes = {list_of_attr(call, "nodes_treeids"), list_of_attr(call, "nodes_nodeids"),
                       modes, .links = links};
    WeightTable weights;
    ForestSize size = {0};
    Forest *forest;

    if (!entries || !links)
        return tenon_fail(call, TENON_OUT_OF_MEMORY, "no memory to sort %zu nodes", modes.n);
    TENON_TRY(nodes_index(call, &nodes, entries, &size));
    TENON_TRY(weight_table_read(call, names, &weights));
    size.n_trees = roots_find(&nodes, NULL);
    size.n_votes = weights.weights.n;

    TENON_TRY(forest_new(call, size, &forest));
    forest->aggregate = aggregate;
    roots_find(&nodes, forest->roots);
    TENON_TRY(branches_read(call, &nodes, forest));
    TENON_TRY(votes_read(call, &nodes, &weights, predictor->n_scores, forest));
    TENON_TRY(base_values_read(call, predictor, &forest->base_values));
    return forest_finish(call, forest, predictor);
}

static TenonStatus regressor_build(TenonCall *call, Predictor *predictor)
{
    static const WeightNames names = {"target_treeids", "target_nodeids", "target_ids",
                                      "target_weights", "target_weights_as_tensor"};

    return tables_build(call, &names, (Aggregate)tenon_attr(call, "aggregate_function")->i,
                        predictor);
}

static void classes_score(const Predictor *predictor, const Block *block)
{
    forest_score(predictor, block);
    predictor_pick_winners(predictor, block);
}

static void binary_score(const Predictor *predictor, const Block *block, bool is_probability)
{
    forest_score(predictor, block);
    for (size_t row = 0; row < block->n_rows; row++) {
        double *pair = block->scores + 2 * row;

        /* Rounded, so that an even vote is a tie although its weights were rounded. */
        scores_pair((float)pair[0], is_probability, pair);
    }
    predictor_pick_winners(predictor, block);
}

static void probability_score(const Predictor *predictor, const Block *block)
{
    binary_score(predictor, block, true);
}

static void margin_score(const Predictor *predictor, const Block *block)
{
    binary_score(predictor, block, false);
}

static TenonStatus classifier_describe(TenonCall *call, Predictor *predictor)
{
    return predictor_read_labels(call, "classlabels_int64s", predictor);
}

/* For two classes, converters file all weights under class 0 and mean the score of class 1: its
 * probability where the model can be read so, and else its margin. */
static TenonStatus classifier_build(TenonCall *call, Predictor *predictor)
{
    static const WeightNames names = {"class_treeids", "class_nodeids", "class_ids",
                                      "class_weights", "class_weights_as_tensor"};

    TENON_TRY(tables_build(call, &names, AGGREGATE_SUM, predictor));

    const Forest *forest = predictor->model;
    bool is_binary = predictor->labels.n == 2;
    bool is_probability = !transform_takes_margins(predictor->transform);

    for (size_t i = 0; i < forest->size.n_votes; i++) {
        is_binary &= forest->votes[i].target == 0;
        is_probability &= forest->votes[i].weight >= 0;
    }
    predictor->score = !is_binary       ? classes_score
                       : is_probability ? probability_score
                                        : margin_score;
    return TENON_OK;
}

#define TABLE_ATTRIBUTES(weight)                                                                   \
    "nodes_treeids?: ints, nodes_nodeids?: ints, nodes_modes?: strings, nodes_featureids?: ints, " \
    "nodes_values?: floats, nodes_values_as_tensor?: tensor, nodes_truenodeids?: ints, "           \
    "nodes_falsenodeids?: ints, nodes_missing_value_tracks_true?: ints, nodes_hitrates?: floats, " \
    "nodes_hitrates_as_tensor?: tensor, base_values?: floats, "                                    \
    "base_values_as_tensor?: tensor, " weight "_treeids?: ints, " weight                           \
    "_nodeids?: ints, " weight "_ids?: ints, " weight "_weights?: floats, " weight                 \
    "_weights_as_tensor?: tensor, " TRANSFORM_ATTRIBUTE

static const TenonOp tree_ensemble_regressor = {
    FOREST_OP_INIT(.describe = forest_describe_regressor, .build = regressor_build),
    .name = "TreeEnsembleRegressor",
    .signature = REGRESSOR_SIGNATURE,
    .attributes = "n_targets: int, "
                  "aggregate_function: AVERAGE|SUM|MIN|MAX = SUM, " TABLE_ATTRIBUTES("target"),
};

static const TenonOp tree_ensemble_classifier = {
    FOREST_OP_INIT(.describe = classifier_describe, .build = classifier_build),
    .name = "TreeEnsembleClassifier",
    .signature = CLASSIFIER_SIGNATURE,
    .attributes =
        "classlabels_int64s?: ints, classlabels_strings?: strings, " TABLE_ATTRIBUTES("class"),
};

const TenonOp *const ml_tree_tables_ops[] = {&tree_ensemble_regressor, &tree_ensemble_classifier,
                                             NULL};
