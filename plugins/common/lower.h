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

/* Joins vectors: `JOIN(patch, batch, INTS(patch, -1))`. */
#define JOIN(patch, ...) lower_join(patch, LIST(TenonOperand *, __VA_ARGS__))
TenonOperand *lower_join(TenonGraph *patch, size_t n_parts, TenonOperand *const *parts);

/* A Reshape for which a 0 in @shape is a dim of 0. */
TenonOperand *lower_reshape(TenonGraph *patch, TenonOperand *x, TenonOperand *shape);

/* Replaces output @index of the node being expanded, unless the node leaves it out. */
void lower_output(const TenonCall *call, TenonGraph *patch, size_t index, TenonOperand *result);

/* Replaces the node by a copy that works in @wide, with a Cast before each input and after each
 * output whose type is in the set @narrow. Declines if no input's is. */
TenonStatus lower_retyped(TenonCall *call, TenonGraph *patch, uint64_t narrow, TenonDType wide);

/* An `expand` by which float16 and bfloat16 compute in float32; `run` sees neither. */
TenonStatus lower_widen(TenonCall *call, TenonGraph *patch);

/* An `expand` by which an operator that moves elements sees none below 8 bits. */
TenonStatus lower_unpack(TenonCall *call, TenonGraph *patch);
