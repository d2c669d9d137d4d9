/* An operator's `signature` and `attributes`, parsed, and the checking of nodes against them. */
#pragma once

#include "graph.h"

typedef struct {
    GArray *inputs, *outputs; /* of TenonPort */
    GArray *attrs;            /* of TenonAttrSpec */
    GPtrArray *defaults;      /* of TenonAttr */
    GStringChunk *words;
} Schema;

/* Fails with PLUGIN_ERROR. */
TenonStatus schema_parse(const TenonOp *op, Schema **out_schema);
void schema_free(Schema *schema);

/* The declaration of attribute @name, or NULL. */
const TenonAttrSpec *schema_find_attr(const Schema *schema, const char *name);

/* The port that describes input or output @index, or NULL if there is none. */
const TenonPort *port_at(const GArray *ports, size_t index);
bool port_accepts(const TenonPort *port, const TenonValue *type);

/* Checks the arity, attributes and input types of @node. Adds the required outputs that it leaves
 * out, drops the empty places beyond the signature's, and gives each output the type that the
 * signature says, or none. */
TenonStatus schema_check(const Schema *schema, Node *node);
