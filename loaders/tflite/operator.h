/* One operator of the file as its lowering sees it, and the tables that lead to that lowering. */
#pragma once

#include "common/shape.h"
#include "loader.h"

typedef struct Op Op;

/* A field of a builtin's options. */
typedef struct {
    const char *name;
    enum { BYTE, INT, LONG, FLOAT, TEXT, INT_LIST, FLOAT_LIST } kind;
    int fallback;
} Field;

typedef struct {
    int tag; /* in the schema's union of options; from SECOND_UNION on, in its second one */
    const Field *fields;
} Options;

#define SECOND_UNION 256
#define OPTIONS(tag, ...) (&(const Options){tag, (const Field[]){__VA_ARGS__, {NULL}}})
#define ACTIVATION                                                                                 \
    {                                                                                              \
        "fused_activation_function", BYTE                                                          \
    }

/* How a builtin, or a custom operator that TFLite or onert builds in, is lowered. */
typedef struct {
    const char *name;
    size_t n_inputs, n_outputs; /* the fewest; none of these inputs may be absent */
    TenonStatus (*lower)(Op *op);
    const char *opcode; /* for a lowering that serves several */
    const Options *options;
} Lowering;

/* The families, in operators/. Each list ends with an entry that has no name. */
extern const Lowering arithmetic_lowerings[], cast_lowerings[], control_lowerings[],
    convolution_lowerings[], image_lowerings[], indexing_lowerings[], normalize_lowerings[],
    plugin_lowerings[], product_lowerings[], reduce_lowerings[], resource_lowerings[],
    sampling_lowerings[], shape_lowerings[], slice_lowerings[];

struct Op {
    Loader *loader;
    Scope *scope;
    TenonGraph *graph;
    size_t index;
    const char *name;
    const char *opcode; /* the lowering's, or that of the plugin's operator */
    bool is_custom;
    size_t n_inputs, n_outputs;
    Tensor **inputs, **outputs; /* NULL where an input is absent */
    TenonOperand **operands;    /* for the inputs, as the file stores them */
    GArray *options;            /* of TenonAttr */
    GPtrArray *storage;         /* what those point to */
};

/* As tenon_fail(), with the operator's place and name before the message. */
#define op_fail(op, status, ...) (op_set_message(op, __VA_ARGS__), (status))
TENON_PRINTF(2, 3)
void op_set_message(const Op *op, const char *format, ...);

/* builtins.c */

/* The schema's name for a builtin; NULL if it is newer than this loader. */
const char *builtin_name(int64_t code, bool is_circle);
const Lowering *lowering_find(const char *name, bool is_custom);

/* options.c and flexbuffer.c */

TenonStatus options_read_builtin(Op *op, FlatTable table, const Options *options);
TenonStatus options_read_custom(Op *op, FlatVector bytes);

/* Zeroed memory that lasts as long as @op. */
TenonStatus op_allocate(Op *op, size_t n_items, size_t item_size, void *out_pointer);

/* Never NULL: an option that is absent is of kind NONE. A whole number is in @i and in @f. */
const TenonAttr *option(const Op *op, const char *name);

/* operators/plugin.c */

/* Leaves @op to whichever plugin serves op->opcode. */
TenonStatus lower_to_plugin(Op *op);

/* build.c: an operator's inputs and outputs, and shorthand for its nodes. */

/* Input @index as it is stored, or as real numbers; NULL if it is absent. */
TenonOperand *raw(const Op *op, size_t index);
TenonOperand *real(const Op *op, size_t index);

/* As real(), for an input that is weights. */
TenonOperand *weights(const Op *op, size_t index);

/* Input @index as the real bias for the product of inputs @data and @filter. */
TenonOperand *bias(const Op *op, size_t index, size_t data, size_t filter);

/* Input @index as int64; and as a vector of those. */
TenonOperand *longs(const Op *op, size_t index);
TenonOperand *list(const Op *op, size_t index);

/* The elements of input @index, if it is a short list of constant integers. */
bool constant_list(const Op *op, size_t index, IntList *out_list);

/* The element type of real(). */
TenonDType real_dtype(const Tensor *tensor);

/* Fails unless the file gives the rank of input @index, or gives it as @rank. */
TenonStatus rank_of(const Op *op, size_t index, int *out_rank);
TenonStatus require_input_rank(const Op *op, size_t index, int rank);

/* Makes @axis, which may count from the end, one of 0 to @rank - 1. */
TenonStatus resolve_axis(const Op *op, int64_t axis, int rank, int *out_axis);

/* Applies the fused activation to *@y, and then gives it the encoding of output 0. */
TenonStatus activate(const Op *op, TenonOperand **y);

/* Gives output @index from what it stores, or from real numbers. These return TENON_OK. */
TenonStatus put_raw(const Op *op, size_t index, TenonOperand *y);
TenonStatus put_real(const Op *op, size_t index, TenonOperand *y);

/* activate(), then put_raw(). */
TenonStatus put_activated(const Op *op, TenonOperand *y);

/* These build in the graph of the `op` that is in scope. */
#define NODE(...) APPLY(op->graph, __VA_ARGS__)
#define VECTOR(...) INTS(op->graph, __VA_ARGS__)
#define CONCAT(...) JOIN(op->graph, __VA_ARGS__)
#define PERMUTE(x, ...) lower_transpose(op->graph, x, LIST(int64_t, __VA_ARGS__))

TenonOperand *scalar(const Op *op, TenonDType dtype, double value);

/* The number 0 as @tensor stores it. */
TenonOperand *zero_of(const Op *op, const Tensor *tensor);

TenonOperand *cast(const Op *op, TenonOperand *x, TenonDType dtype);

/* The dims @begin to @end of @x. */
TenonOperand *dims(const Op *op, TenonOperand *x, int64_t begin, int64_t end);

/* Between the file's channels-last layout and that of the standard operators. */
TenonOperand *channels_first(const Op *op, TenonOperand *x, int rank);
TenonOperand *channels_last(const Op *op, TenonOperand *x, int rank);

/* These set an attribute of the node that makes @y, and yield @y. */
TenonOperand *with_int(TenonOperand *y, const char *name, int64_t value);
TenonOperand *with_float(TenonOperand *y, const char *name, float value);
TenonOperand *with_string(TenonOperand *y, const char *name, const char *value);

/* A node with @n_outputs fresh outputs. */
TenonNode *add_node(const Op *op, const char *opcode, size_t n_inputs, TenonOperand *const *inputs,
                    size_t n_outputs);
