/* The passes that turn a copy of the host's graph into the one that runs. */
#pragma once

#include "call.h"

struct Compiler {
    GPtrArray *missing;      /* of text: OpCodes that nobody serves */
    GHashTable *missing_set; /* the same */
    size_t n_unserved;       /* nodes with such an OpCode */
    int depth;               /* of subgraphs and patches being settled */
    bool has_large_folds;    /* such as an engine saves */
    GHashTable *folds;       /* a table of packs that gets those, or NULL */
    Budget *fold_budget;     /* for the results of folding */
    double fold_work;        /* that has been done, as call_work() counts it */
};

/* settle.c */

/* Gives each node of an ordered graph an operator and infers it, then expands or folds it if that
 * applies. A node that nobody serves is noted in @compiler, and is no failure yet. */
TenonStatus settle_graph(Compiler *compiler, Graph *graph);

/* Likewise for a subgraph, whose inputs take @input_types unless that is NULL. */
TenonStatus settle_subgraph(Compiler *compiler, Graph *graph, const TenonValue *const *input_types);

/* ties.c */

/* A later one of @candidates that is tied with number @index and takes @node's inputs, or NULL. */
const Candidate *tie_find(const Node *node, const GPtrArray *candidates, guint index);

/* Warns of the tie, once for each model. */
void tie_report(const Node *node, const Candidate *winner, const Candidate *loser);

/* fold.c */

/* Replaces the node by its results, if they are known and not too large. */
TenonStatus fold_constants(Call *call);

/* Lets each pure node of @nodes, which are in running order, stand for its later twins. */
void merge_twins(const GPtrArray *nodes);

bool node_is_unused(const Node *node);

/* Removes @node, and then whatever only it kept alive. */
void drop_node(Node *node);

/* patch.c */

/* An empty graph in which to build replacements for operands of @anchor's graph. */
Graph *patch_new(Node *anchor);

/* Also removes the nodes of a patch that was not applied. */
void patch_free(Graph *patch);

/* Settles @patch, checks it against what it replaces, and moves its nodes to the anchor's graph.
 * The patch still lists them afterwards, and its outputs are the replacements. */
TenonStatus patch_apply(Compiler *compiler, Graph *patch);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Graph, patch_free)

/* rewrite.c */

/* Fails unless each `disable` option names a rule. */
TenonStatus rewrite_check_options(const Graph *graph, const char *const *options);

/* Applies the plugins' rules to a settled graph, but for those that `disable` options name. */
TenonStatus rewrite_graph(Compiler *compiler, Graph *graph, const char *const *options);
