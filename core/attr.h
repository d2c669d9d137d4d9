/* Attributes that own their contents. */
#pragma once

#include "value.h"

/* Stands for an attribute that is not there. */
extern const TenonAttr no_attr;

/* Copies @source under @name. A subgraph is not copied, only pointed at. */
TenonStatus attr_new(const char *name, const TenonAttr *source, TenonAttr **out_attr);
void attr_free(gpointer attr);

/* The memory that an attribute called @name takes, and that which its contents take beside. */
size_t attr_size(const char *name);
size_t attr_n_bytes(const TenonAttr *attr);

/* The attribute called @name in an array of them, or NULL. */
TenonAttr *attr_find(const GPtrArray *attrs, const char *name);

/* "ints". The names of all kinds but NONE, in order, are ATTR_KINDS. */
#define ATTR_KINDS "int|float|string|ints|floats|strings|tensor|type|graph"
const char *attr_kind_name(TenonAttrKind kind);
