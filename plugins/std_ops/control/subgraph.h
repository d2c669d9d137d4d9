/* What the operators with subgraphs share: checking the values that cross into and out of one.
 *
 * Real files mix an optional freely with the type that it holds, so those two count as one type
 * here, and a value is wrapped or unwrapped to suit the place that it goes to. */
#pragma once

#include <tenon/plugin.h>

/* Room for an optional around a borrowed value. */
typedef struct {
    TenonValue optional;
    const TenonValue *item;
} Wrapper;

/* Fails with INVALID_GRAPH unless the graph in attribute @name has so many inputs and outputs and
 * the node leaves out none of its own inputs from @first_passed on. */
TENON_MUST_USE TenonStatus require_subgraph(const TenonCall *call, const char *name,
                                            size_t first_passed, size_t n_inputs, size_t n_outputs);

/* Fails with TYPE_MISMATCH unless @a and @b, two sources of @output, have one type. */
TENON_MUST_USE TenonStatus require_one_type(const TenonCall *call, size_t output,
                                            const TenonValue *a, const TenonValue *b);

/* In `infer`: @output will be @a or @b, so it has as much of a shape as they share. */
TENON_MUST_USE TenonStatus set_shared_shape(TenonCall *call, size_t output, const TenonValue *a,
                                            const TenonValue *b);

/* Yields @value in the kind of @type, perhaps built in @room. Fails with INVALID_DATA if that
 * means unwrapping an empty optional. */
TENON_MUST_USE TenonStatus value_adapt(const TenonCall *call, const TenonValue *value,
                                       const TenonValue *type, Wrapper *room,
                                       const TenonValue **out_value);

/* In `run`: tenon_set_output() after value_adapt(). */
TENON_MUST_USE TenonStatus set_adapted_output(TenonCall *call, size_t output,
                                              const TenonValue *value);
