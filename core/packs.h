/* Packs by themselves: what a model inherits from an engine, or from the model that it refits. */
#pragma once

#include "call.h"

typedef struct {
    Digest node; /* see node_digest() */
    Digest name; /* of the operator's key */
} PackKey;

/* Bytes that an operator has made of its constants: a pack, or the output of a folded node. */
typedef struct {
    PackKey key;
    const Candidate *maker;
    TenonOwner *owner; /* perhaps a section that is not verified yet */
    const char *bytes;
    size_t n_bytes;
    bool is_unchecked; /* it is from a file, and its operator has not looked at it */
} Pack;

/* A set of Packs, in which to look up a PackKey. It holds their owners. */
GHashTable *pack_table_new(void);
void pack_table_add(GHashTable *table, const Pack *pack);

/* A new table of the packs that there are now. */
GHashTable *packs_list(Packs *packs);

/* Whether a `prepare` has asked for one. */
bool packs_were_planned(Packs *packs);

/* Verifies and takes those of the packs that @graph has inherited which its nodes can ask for. */
TenonStatus packs_inherit(Packs *packs, const Graph *graph);
