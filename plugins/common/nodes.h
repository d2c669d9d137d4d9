/* For transforms, which link GLib: what nodes read, their order, and choosing them by name. */
#pragma once

#include <glib.h>
#include <tenon/plugin.h>

/* Runs over a GPtrArray that holds no NULL. */
#define FOR_EACH_IN(Type, item, array)                                                             \
    for (Type * item, **item##_at = (Type **)(array)->pdata;                                       \
         item##_at && item##_at < (Type **)(array)->pdata + (array)->len && (item = *item##_at);   \
         item##_at++)

/* Appends those of @operands that are not NULL. */
void operands_append(GPtrArray *list, size_t n_operands, TenonOperand *const *operands);

/* A new array of its inputs, and of all that its subgraphs read, their own operands included. */
GPtrArray *node_reads(const TenonNode *node);

/* A new array of the nodes that the outputs and the state of the top-level @graph need, each after
 * its sources. The order follows from the edges alone. */
GPtrArray *nodes_in_order(const TenonGraph *graph);

/* Its name, or else that of its first output. */
const char *node_label(const TenonNode *node);

/* Appends those of @nodes that @pattern means: "op:OPCODE", the name of a node or of its first
 * output, or failing those a regular expression to search the names for. Fails with
 * INVALID_ARGUMENT. */
TenonStatus nodes_match(const TenonGraph *graph, const GPtrArray *nodes, const char *pattern,
                        GPtrArray *matches);

/* The latest opset of the top-level nodes in ONNX's own domain, or @least if that is later. New
 * nodes take it, since a file can hold only one. */
int nodes_latest_opset(const TenonGraph *graph, int least);
