/* What the files of this folder share: the ordinary layers, lowered to ONNX's operators. */
#pragma once

#include "common/perm.h"
#include "openvino_ops/attributes.h"
#include "openvino_ops/families.h"
#include "openvino_ops/lowering.h"

/* clang-format off */
#define FOR_EACH_STANDARD_FILE(X)                                                                  \
    X(activation) X(arithmetic) X(attention) X(convert) X(convolution) X(fake_quantize)            \
    X(indexing) X(math) X(matmul) X(movement) X(reduce) X(search) X(shapes) X(state) X(strings)    \
    X(weights)
/* clang-format on */

#define DECLARE_STANDARD_FILE(file) extern const TenonOp *const standard_##file##_ops[];
FOR_EACH_STANDARD_FILE(DECLARE_STANDARD_FILE)
extern const TenonRule *const standard_rules[];

/* A pure layer that @lowering expands. */
#define LAYER(type, lowering, ...)                                                                 \
    (&(const TenonOp){OPENVINO_OP(type), .traits = TENON_PURE, .expand = (lowering), __VA_ARGS__})

/* A standard operator that does what a layer does, under other names. */
typedef struct {
    const char *opcode;
    const char *order; /* the layer's inputs as it takes them, in digits; default: as they are */
    uint32_t indices;  /* the layer's inputs that go through input_as_indices() */
    struct {
        const char *from, *to; /* the latter defaults to the former */
    } attrs[3];
    struct {
        const char *name;
        int64_t value;
    } fixed[2];
} Twin;

/* The rest of a LAYER() that twin_expand() lowers: `TWIN("Softsign")`. */
#define TWIN(...) .data = (&(const Twin){__VA_ARGS__})

TenonNode *twin_add(const TenonCall *call, TenonGraph *patch, const Twin *twin);
TenonStatus twin_expand(TenonCall *call, TenonGraph *patch);

/* Whether input @index is a constant of one element, which @out_value then gets. */
bool input_is_number(const TenonCall *call, size_t index, double *out_value);

/* The axis that input @index holds. Fails with UNSUPPORTED_OPERATOR unless it is a constant. */
TENON_MUST_USE TenonStatus constant_axis_read(const TenonCall *call, size_t index,
                                              int64_t *out_axis);

/* The length of the list that input @index is. Fails unless that is known on load, and at most
 * TENON_MAX_RANK. */
TENON_MUST_USE TenonStatus list_length_read(const TenonCall *call, size_t index, const char *what,
                                            int *out_length);

/* Entry @axis of the list @name of @node, or @fallback past its end. It is clamped to just beyond
 * what a window may have, so that arithmetic on it is safe and it is still refused. */
int64_t window_entry(const TenonNode *node, const char *name, size_t axis, int64_t fallback);

/* The places of the @k largest of each row of @x, in order; the first of equals goes first. */
TenonOperand *largest_first(TenonGraph *patch, TenonOperand *x, TenonOperand *k);

/* A Transpose of @x, which takes in one that makes @x so that rules see through both. */
TenonOperand *transposed(const TenonCall *call, TenonGraph *patch, TenonOperand *x, Perm perm);

/* Swaps the last two axes of @x, whose rank is @rank or unknown; a vector stays as it is. */
TenonOperand *matrices_transposed(const TenonCall *call, TenonGraph *patch, TenonOperand *x,
                                  int rank);
