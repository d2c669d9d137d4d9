/* Reading the transforms' options: the calibration method, and layers by pattern. */
#pragma once

#include "low_precision/walk.h"

typedef enum { MINMAX, MINMAX_EMA, PERCENTILE, ENTROPY } MethodKind;

typedef struct {
    MethodKind kind;
    double percentile, decay;
    bool is_stated; /* by some option */
    char text[64];  /* "percentile 99.9" */
} Method;

TenonStatus method_read(const TenonGraph *graph, const char *const *options, Method *out_method);

/* Whether the option with key number @key can do anything for @node. */
typedef bool (*Suits)(const TenonNode *node, int key);

/* Applies, in order, the options KEY=PATTERN whose key is among @keys, "a|b". A pattern is
 * op:OPCODE, the name of a node or of its first output, or failing that a regular expression to
 * search those names for. One that matches nothing that it @suits is an error. */
TenonStatus nodes_choose(const Walk *walk, const char *const *options, const char *keys,
                         Suits suits, GHashTable **out_chosen);

/* The number of the last key that chose @node, or -1. */
static inline int node_choice(GHashTable *chosen, const TenonNode *node)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(chosen, node)) - 1;
}
