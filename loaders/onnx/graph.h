/* Reading GraphProto, FunctionProto and their nodes into Tenon's builder. */
#pragma once

#include "wire.h"

#define MAX_GRAPH_DEPTH 64

/* A graph being built, and the names that it can see. */
typedef struct Scope {
    const struct Scope *outer;
    TenonSource *source;
    GHashTable *opsets; /* domain to version */
    TenonGraph *graph;
    GHashTable *operands; /* by name */
    int depth;
} Scope;

/* Adds @imports to a table of opsets, and warns of any that is newer than Tenon. */
TenonStatus opsets_read(const TenonGraph *graph, size_t n_imports,
                        Onnx__OperatorSetIdProto *const *imports, GHashTable *opsets);

/* @outer is the enclosing graph's scope; for the model's, one with only a source and opsets. */
TenonStatus graph_read(const Scope *outer, Span message, TenonGraph *graph);
TenonStatus function_read(const Scope *model, Span message, TenonGraph *graph);

/* attribute.c */

/* An AttributeProto, with the storage that @attr points into. */
typedef struct Attribute Attribute;

TenonStatus attribute_read(const Scope *scope, Span message, Attribute **out_attribute);
void attribute_free(Attribute *attribute);

/* Of kind GRAPH it is a mere marker: the graph is in attribute_graph(). */
const TenonAttr *attribute_get(const Attribute *attribute);
Span attribute_graph(const Attribute *attribute);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attribute, attribute_free)

/* To ONNX, an empty field is a missing one. */
static inline void metadata_read(TenonGraph *graph, const char *key, const char *value)
{
    if (value && *value)
        tenon_graph_set_metadata(graph, key, value);
}
