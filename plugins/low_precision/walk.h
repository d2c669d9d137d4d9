/* An inferred graph as the transforms see it: in order, with names, and with its literals. */
#pragma once

#include "common/nodes.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonValue, tenon_value_free)

/* The order follows from the edges alone, so it is the same however the graph was come by. */
typedef struct {
    TenonGraph *graph;
    GPtrArray *nodes;       /* those that the outputs need, each after its sources */
    GPtrArray *activations; /* the float32 inputs, and the float32 results that are no literals */
    GHashTable *varying;    /* operands that depend on more of the inputs than their shapes */
} Walk;

/* Gives a name to each activation that has none of its own. */
Walk walk_new(TenonGraph *graph);
void walk_clear(Walk *walk);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Walk, walk_clear)

static inline bool walk_varies(const Walk *walk, const TenonOperand *operand)
{
    return g_hash_table_contains(walk->varying, operand);
}

/* Whether the model spells out @operand's content: as a constant, or in a Constant node. */
bool operand_is_literal(const TenonOperand *operand);

/* That content; NULL if @operand is NULL or no literal. Fails with OUT_OF_MEMORY. */
TenonStatus operand_literal(const TenonOperand *operand, const TenonTensor **out_tensor);

/* Calls @operand by @base's name and then @suffix, and yields it. */
TenonOperand *operand_name_after(TenonOperand *operand, const TenonOperand *base,
                                 const char *suffix);

/* The attribute as @node states it, or @fallback. */
int64_t node_int(const TenonNode *node, const char *name, int64_t fallback);
float node_float(const TenonNode *node, const char *name, float fallback);
