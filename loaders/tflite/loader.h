/* What the parts of the TFLite and Circle loader share: the file, its tensors and its variables,
 * and the scopes in which its subgraphs are lowered. */
#pragma once

#include <glib.h>

#include "common/lower.h"
#include "flatbuffer.h"
#include "schema.h"

#define QUANTIZED_DTYPES                                                                           \
    TENON_DTYPES(TENON_I2, TENON_I4, TENON_U4, TENON_I8, TENON_U8, TENON_I16, TENON_U16)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonValue, tenon_value_free)

extern const TenonLoader tflite_loader, circle_loader;

typedef struct {
    TenonSource *source;
    TenonGraph *graph; /* the top-level one */
    bool is_circle;
    FlatFile file;
    FlatTable model;
    GHashTable *tensors;   /* those met so far, by subgraph and index */
    GHashTable *end_names; /* of the graph's inputs and outputs */
    GPtrArray *variables;  /* in the order that they were met */
    GHashTable *variables_by_key, *variables_by_handle;
    size_t n_nodes;
} Loader;

typedef struct Tensor Tensor;

/* A tensor as the file declares it. */
struct Tensor {
    char *name;
    int type;         /* the schema's number */
    TenonDType dtype; /* TENON_NO_DTYPE if Tenon has no such type */
    int rank;         /* this and the dims may be TENON_UNKNOWN */
    int64_t dims[TENON_MAX_RANK];
    bool is_variable;
    FlatTable table;
    FlatVector data;

    FlatVector scales, zero_points;
    int32_t *scratch;   /* an item for each scale, so that tensor_zero_point() cannot fail */
    int64_t axis;       /* along which there are several of those */
    int64_t block_size; /* if not 0, they are these tensors, along the last axis */
    Tensor *block_scales, *block_zero_points;

    TenonOperand *constant; /* once it has been read */
};

/* A variable tensor, a resource variable, or a hash table. */
typedef struct {
    char *name;
    Tensor type;                /* its dtype, rank and dims alone, as far as all its values agree */
    TenonOperand *first;        /* stands for its value at the start of a run */
    TenonOperand *initial;      /* that value in the first run; NULL for zeros */
    TenonOperand *keys, *items; /* of a table */
} Variable;

/* The variables' values at some point of a graph, where they differ from those outside it. */
typedef struct Memory {
    TenonGraph *graph;
    struct Memory *outer;
    enum { MEMORY_PLAIN, MEMORY_LOOP, MEMORY_INITIAL } kind;
    GHashTable *values;
    GPtrArray *changed; /* the keys of @values, in order; a loop has an input for each */
} Memory;

/* One use of one of the file's subgraphs. */
typedef struct {
    Loader *loader;
    Memory *memory;
    int depth;
    int64_t index;
    FlatTable table;
    GHashTable *operands; /* by tensor */
    GHashTable *awaited;  /* the tensors that have been read, and not yet written */
} Scope;

#define malformed(loader, ...) tenon_fail((loader)->source, TENON_MALFORMED_MODEL, __VA_ARGS__)

/* model.c */

/* Counts @n_steps of work as memory that the load takes, which bounds a small file that names one
 * part very often. */
TenonStatus loader_spend(Loader *loader, size_t n_steps);

/* The bytes of buffer @index. */
FlatVector loader_buffer(Loader *loader, int64_t index);

/* Names @end @name, with a number after it if another end has that name. */
void loader_name_end(Loader *loader, TenonOperand *end, const char *name);

/* tensor.c */

TenonDType dtype_of_type(int64_t type);
TenonStatus tensor_find(const Scope *scope, int64_t index, Tensor **out_tensor);
void tensor_free(gpointer tensor);

/* Whether the file gives the content of @tensor, which it does for any that has no elements. */
bool tensor_is_constant(const Tensor *tensor);

/* The type of @tensor, which points into it. Fails if Tenon has no such element type. */
TenonStatus tensor_type(const Loader *loader, const Tensor *tensor, TenonValue *out_type);

/* constant.c and sparse.c */

/* Sets tensor->constant. */
TenonStatus constant_read(Loader *loader, Tensor *tensor);

/* Makes a dense value of @type from the values that @tensor stores. */
TenonStatus sparse_expand(const Loader *loader, const Tensor *tensor, const TenonValue *type,
                          TenonValue **out_value);

/* quantization.c */

bool tensor_is_quantized(const Tensor *tensor);
bool tensors_share_quantization(const Tensor *a, const Tensor *b);

/* A scalar, or a vector with an item for each channel. */
TenonOperand *tensor_scale(TenonGraph *graph, const Tensor *tensor);
TenonOperand *tensor_zero_point(TenonGraph *graph, const Tensor *tensor);

/* The real numbers that @codes, of @tensor, stand for; and the reverse, by the operator @opcode. */
TenonOperand *tensor_dequantize(TenonGraph *graph, const Tensor *tensor, TenonOperand *codes);
TenonOperand *tensor_quantize(TenonGraph *graph, const Tensor *tensor, const char *opcode,
                              TenonOperand *real);

/* Tells the host the scale and zero point of @operand, if @tensor has one of each. */
void tensor_show_quantization(const Tensor *tensor, TenonOperand *operand);

/* subgraph.c */

/* Starts a use of subgraph @index, whose nodes go in memory->graph. @outer is NULL at the top. */
TenonStatus scope_init(Scope *scope, Loader *loader, const Scope *outer, Memory *memory,
                       int64_t index);
void scope_clear(Scope *scope);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scope, scope_clear)

/* The subgraph's SUBGRAPH_INPUTS or SUBGRAPH_OUTPUTS. */
static inline FlatVector scope_ends(const Scope *scope, int field)
{
    return flat_vector(scope->table, field, sizeof(int32_t));
}

TenonStatus scope_read(Scope *scope, Tensor *tensor, TenonOperand **out_operand);
void scope_write(Scope *scope, Tensor *tensor, TenonOperand *operand);

/* Lowers the subgraph for these inputs, and gives its outputs. Fails unless it has that many. */
TenonStatus scope_lower(Scope *scope, size_t n_inputs, TenonOperand *const *inputs,
                        size_t n_outputs, TenonOperand **out_outputs);

/* operator.c */

/* Lowers the subgraph's operator number @index, whose table is @table. */
TenonStatus operator_lower(Scope *scope, size_t index, FlatTable table);

/* variables.c */

Memory memory_new(TenonGraph *graph, Memory *outer, int kind);
void memory_clear(Memory *memory);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Memory, memory_clear)

TenonOperand *memory_read(Memory *memory, Variable *variable);
void memory_write(Memory *memory, Variable *variable, TenonOperand *value);

/* The variable that @key stands for, made with @name if it is new. */
Variable *variable_for(Loader *loader, const char *key, const char *name);
Variable *variable_of_tensor(Loader *loader, const Tensor *tensor);
void variable_free(gpointer variable);

/* Notes that @variable may hold a value like @tensor. */
void variable_admit(Variable *variable, const Tensor *tensor);

/* Makes state of the variables that the top-level @memory has changed, and constants of others. */
TenonStatus variables_finish(Loader *loader, Memory *memory);
