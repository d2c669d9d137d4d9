/* What the detection operators share: descriptors, attribute checks and index outputs. */
#pragma once

#include "common/boxes.h"
#include "openvino_ops/families.h"
#include "openvino_ops/lowering.h"

/* Starts the descriptor of a pure IR layer on floats. */
#define DETECTION_OP(type) OPENVINO_OP(type), .dtypes = TENON_FLOATS, .traits = TENON_PURE

/* Likewise, for one whose `infer` copes with unknown dims and whose `run` sees only float32. */
#define FLOAT32_OP(type)                                                                           \
    OPENVINO_OP(type), .dtypes = TENON_FLOATS, .traits = TENON_PURE | TENON_PARTIAL_DIMS,          \
                       .expand = lower_to_floats

/* Fails with INVALID_ATTRIBUTE unless each of these int attributes lies from @least to INT32_MAX,
 * so that the product of two fits an int64_t. */
#define REQUIRE_COUNTS(call, least, ...)                                                           \
    detection_require_counts(call, least, LIST(const char *, __VA_ARGS__))
TENON_MUST_USE TenonStatus detection_require_counts(const TenonCall *call, int64_t least,
                                                    size_t n_names, const char *const *names);

/* Fails with INVALID_ATTRIBUTE unless float attribute @name, or each value of that list, is finite
 * and above 0. */
TENON_MUST_USE TenonStatus detection_require_positive(const TenonCall *call, const char *name);

/* Int attribute @name as a limit, where a negative one means none. */
size_t detection_limit(const TenonCall *call, const char *name);

/* The type that attribute @name, a choice of `i64|i32`, asks for. */
TenonDType detection_index_dtype(const TenonCall *call, const char *name);

/* Writes element @index of an int64 or int32 output, unless the node leaves @output out. */
void detection_write_index(const TenonCall *call, size_t output, size_t index, size_t value);

/* Sets all of @output to zero, unless the node leaves it out. */
void detection_clear(const TenonCall *call, size_t output);

static inline const float *floats_in(const TenonCall *call, size_t input)
{
    return tenon_input(call, input) ? call->inputs[input]->data : NULL;
}

static inline float *floats_out(const TenonCall *call, size_t output)
{
    return tenon_output(call, output) ? call->outputs[output]->data : NULL;
}

/* Boxes lie in tensors as x_min, y_min, x_max, y_max. */
static inline Box box_load(const float *p)
{
    return (Box){p[0], p[1], p[2], p[3]};
}

static inline void box_store(float *p, Box box)
{
    memcpy(p, &box, sizeof box);
}
