/* An operator's `signature` and `attributes`, parsed, and the checking of nodes against them. */
#pragma once

#include "graph.h"

/* In the order of their words in a signature. */
enum {
    PORT_VALUE = 1 << 0,
    PORT_SHAPE = 1 << 1,
    PORT_PACKED = 1 << 2,
    PORT_IN_PLACE = 1 << 3,
    PORT_PITCHED = 1 << 4,
    PORT_OPTIONAL = 1 << 5,
    PORT_REPEATED = 1 << 6,
};

typedef struct {
    uint64_t dtypes;     /* of tensors */
    unsigned containers; /* a bit for each TenonKind */
} TypeSet;

/* One input or output in a signature. */
typedef struct {
    const char *name;
    unsigned flags;
    char variable; /* 'A' to 'Z', or 0 */
    TypeSet types;
} Port;

typedef struct {
    const char *name;
    TenonAttrKind kind;
    const char *choices; /* "a|b", or NULL */
    bool is_required;
} AttrSpec;

typedef struct {
    GArray *inputs, *outputs; /* of Port */
    GArray *attrs;            /* of AttrSpec */
    GPtrArray *defaults;      /* of TenonAttr */
    GStringChunk *words;
} Schema;

/* Fails with PLUGIN_ERROR. */
TenonStatus schema_parse(const TenonOp *op, Schema **out_schema);
void schema_free(Schema *schema);

/* The port that describes input or output @index, or NULL if there is none. */
const Port *port_at(const GArray *ports, size_t index);
bool port_accepts(const Port *port, const TenonValue *type);

/* Checks the arity, attributes and input types of @node. Adds the required outputs that it leaves
 * out, and gives each output the type that the signature says, or none. */
TenonStatus schema_check(const Schema *schema, Node *node);
