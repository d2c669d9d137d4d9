/* What an `expand` needs to read a layer's inputs and to replace its outputs. */
#pragma once

#include "common/lower.h"
#include "common/shape.h"

/* As input_as(), for an int64 vector, though it may be a scalar. */
TenonOperand *input_as_list(const TenonCall *call, TenonGraph *patch, size_t index);

/* Likewise as int32 or int64, where the IR allows any integers. */
TenonOperand *input_as_indices(const TenonCall *call, TenonGraph *patch, size_t index);

/* An `expand` by which `run` sees no floats but float32, as OpenVINO has it / but float64. */
TenonStatus lower_to_floats(TenonCall *call, TenonGraph *patch);
TenonStatus lower_to_doubles(TenonCall *call, TenonGraph *patch);

/* Fails with UNSUPPORTED_OPERATOR unless @what @is_known on load. */
TENON_MUST_USE TenonStatus require_known(const TenonCall *call, bool is_known, const char *what);

/* Likewise unless input @index, which @what names, has a rank that is known / is a constant. */
TENON_MUST_USE TenonStatus require_known_rank(const TenonCall *call, size_t index,
                                              const char *what);
TENON_MUST_USE TenonStatus require_constant(const TenonCall *call, size_t index, const char *what);

/* Dim @axis of @x as an int64 vector of one, which is a constant if the dim is known. */
TenonOperand *dim_of(TenonGraph *patch, TenonOperand *x, int64_t axis);
