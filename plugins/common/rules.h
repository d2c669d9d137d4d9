/* What rewrite rules share: their descriptors, reading the graph round a node, and replacing it.
 * Where a node or an operand is only looked at, it may be NULL. */
#pragma once

#include "common/perm.h"
#include "common/shape.h"

/* A rule for a NULL-terminated list. Unless it is given a name, it has that of its function. */
#define RULE(function, shown, when) NAMED_RULE(#function, function, shown, when)
#define NAMED_RULE(rule_name, function, shown, when)                                               \
    (&(const TenonRule){TENON_RULE_INIT, .name = (rule_name), .opcode = (shown), .phase = (when),  \
                        .apply = (function)})

/* Whether @node is one of @opcodes, "A|B", as tenon_node_is() has it. */
bool node_is_among(const TenonNode *node, const char *opcodes);

/* Whether @node has the string @value for attribute @name. */
bool node_has_string(const TenonNode *node, const char *name, const char *value);

/* Whether @node has only @value in the list @name, which may be empty. */
bool node_has_only(const TenonNode *node, const char *name, int64_t value);

/* Whether anything reads output @index of @node. */
bool node_output_is_read(const TenonNode *node, size_t index);

/* The node in @node's own graph that makes input @index, or NULL. */
const TenonNode *node_source(const TenonNode *node, size_t index);

/* Whether that source is a Transpose from channels-last, of any rank; if so, yields its order. */
bool comes_from_channels_last(const TenonNode *node, size_t index, Perm *out_perm);

/* The axes that @node lists in input @index or else in `axes`, as they are stated. Declines unless
 * they are constant, and no more than a tensor can have. Fails with OUT_OF_MEMORY. */
TENON_MUST_USE TenonStatus node_axes_read(const TenonNode *node, size_t index, IntList *out_axes);

bool operand_is_f32(const TenonOperand *x);

/* Whether @x is known to have one element, whatever its rank. */
bool operand_is_single(const TenonOperand *x);

/* The one element of the constant @x, a number. NaN if it is anything else. */
double operand_number(TenonOperand *x);

/* Replaces @node by a copy of @source, and returns that to be changed. */
TenonNode *node_absorb(const TenonNode *source, const TenonNode *node, TenonGraph *patch);

/* Replaces @node by an @opcode with the attributes of @like, which works on @x, of @rank axes,
 * between Transposes to channels-last and back. Returns that, to be added to. */
TenonNode *node_replace_channels_last(const TenonNode *node, TenonGraph *patch, const char *opcode,
                                      const TenonNode *like, TenonOperand *x, int rank);
