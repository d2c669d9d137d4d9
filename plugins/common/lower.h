/* Shorthand for `expand` and rewrite rules, which build standard operators in a patch. */
#pragma once

#include <tenon/plugin.h>

#include "common/util.h"

/* Adds a node in its newest form and yields its one output: `APPLY(patch, "Add", a, b)`.
 * Set its attributes through the output's producer. */
#define APPLY(patch, opcode, ...) lower_apply(patch, opcode, LIST(TenonOperand *, __VA_ARGS__))
TenonOperand *lower_apply(TenonGraph *patch, const char *opcode, size_t n_inputs,
                          TenonOperand *const *inputs);

/* An int64 vector: `INTS(patch, 0, -1)`. */
#define INTS(patch, ...) lower_ints(patch, LIST(int64_t, __VA_ARGS__))
TenonOperand *lower_ints(TenonGraph *patch, size_t n_values, const int64_t *values);

/* A scalar of any type that Cast can make from a float64. */
TenonOperand *lower_scalar(TenonGraph *patch, TenonDType dtype, double value);

TenonOperand *lower_cast(TenonGraph *patch, TenonOperand *x, TenonDType dtype);
TenonOperand *lower_transpose(TenonGraph *patch, TenonOperand *x, size_t rank, const int64_t *perm);

/* The dims @begin to @end of @x as a vector, with Shape's rules for the bounds. */
TenonOperand *lower_dims(TenonGraph *patch, TenonOperand *x, int64_t begin, int64_t end);

/* Dim @axis of @x, as an int64 vector of one. */
TenonOperand *lower_dim(TenonGraph *patch, TenonOperand *x, int64_t axis);

#define CONCAT_ALONG(patch, axis, ...) lower_concat(patch, axis, LIST(TenonOperand *, __VA_ARGS__))
TenonOperand *lower_concat(TenonGraph *patch, int64_t axis, size_t n_parts,
                           TenonOperand *const *parts);

/* Joins vectors: `JOIN(patch, batch, INTS(patch, -1))`. */
#define JOIN(patch, ...) CONCAT_ALONG(patch, 0, __VA_ARGS__)

/* Cuts @x along @axis into parts as long as the vector @sizes says; with NULL, into equal ones. */
TenonOperand *const *lower_split(TenonGraph *patch, TenonOperand *x, int64_t axis, size_t n_parts,
                                 TenonOperand *sizes);

/* The slices of @x that @indices pick along @axis. */
TenonOperand *lower_gather(TenonGraph *patch, TenonOperand *x, TenonOperand *indices, int64_t axis);

/* A Reshape for which a 0 in @shape is a dim of 0. */
TenonOperand *lower_reshape(TenonGraph *patch, TenonOperand *x, TenonOperand *shape);

/* The one element of @x, without axes. */
TenonOperand *lower_as_scalar(TenonGraph *patch, TenonOperand *x);

/* The int64s from 0 up to the one element of @end, without that. */
TenonOperand *lower_count_to(TenonGraph *patch, TenonOperand *end);

/* Gives @to the attributes that @from states. */
void node_copy_attrs(TenonNode *to, const TenonNode *from);

/* Input @index of the node being expanded as a @dtype, or NULL if the node leaves it out. */
TenonOperand *input_as(const TenonCall *call, TenonGraph *patch, size_t index, TenonDType dtype);

/* Replaces output @index of the node being expanded, unless the node leaves it out. */
void lower_output(const TenonCall *call, TenonGraph *patch, size_t index, TenonOperand *result);

/* Likewise by @result, whose type is @dtype, cast to the output's. */
void output_from(const TenonCall *call, TenonGraph *patch, size_t index, TenonOperand *result,
                 TenonDType dtype);

/* The end of an `expand`: replaces output 0 by @y, or each output by its own among @results. */
TenonStatus lower_to(const TenonCall *call, TenonGraph *patch, TenonOperand *y);
TenonStatus lower_to_each(const TenonCall *call, TenonGraph *patch, TenonOperand *const *results);

/* Replaces the node by a copy that works in @wide, with a Cast before each input and after each
 * output whose type is in the set @narrow. Declines if no input's is. */
TenonStatus lower_retyped(TenonCall *call, TenonGraph *patch, uint64_t narrow, TenonDType wide);

/* An `expand` by which float16 and bfloat16 compute in float32; `run` sees neither. */
TenonStatus lower_widen(TenonCall *call, TenonGraph *patch);

/* An `expand` by which an operator that moves elements sees none below 8 bits. */
TenonStatus lower_unpack(TenonCall *call, TenonGraph *patch);
