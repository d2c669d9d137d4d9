/* Writing a graph as a ModelProto. */
#pragma once

#include "rope.h"

/* One model being encoded. */
typedef struct {
    const TenonGraph *model;
    TenonSink *sink;
    GHashTable *functions; /* OpCode to the set of attribute names that its callers give */
    int ir_version;        /* the lowest that holds what has been encoded */
    const char *data_name; /* of the file for large tensors; NULL if they stay in the model */
    GArray *data;          /* the Spans that go there, each from a multiple of DATA_ALIGNMENT */
    size_t n_data_bytes;
} Writer;

/* A page, so that a reader can map each tensor. */
#define DATA_ALIGNMENT 4096

static inline void writer_require_ir(Writer *writer, int version)
{
    writer->ir_version = MAX(writer->ir_version, version);
}

/* write_value.c */

/* A TensorProto that refers to @tensor's data. */
Rope *tensor_encode(const TenonTensor *tensor, const char *name);

/* Each appends field @number to @parent. Only tensors can be constants: others fail. */
TenonStatus write_constant(Writer *writer, Rope *parent, unsigned number, const TenonValue *value,
                           const char *name);
void write_type(Writer *writer, Rope *parent, unsigned number, const TenonValue *type);
void write_value_info(Writer *writer, Rope *parent, unsigned number, const char *name,
                      const TenonValue *type);

/* write_opsets.c */

/* The opset of each domain, in the model's graph or in a function. */
typedef struct Opsets Opsets;

Opsets *opsets_new(void);
void opsets_free(Opsets *opsets);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Opsets, opsets_free)

TenonStatus opsets_check_options(const TenonSink *sink);

/* Imports @node's domain. Fails with INVALID_GRAPH if an earlier node has another opset of it. */
TenonStatus opsets_add_node(Opsets *opsets, const Writer *writer, const TenonNode *node);

/* Imports @domain, at any opset if no node asks for one. */
void opsets_add_domain(Opsets *opsets, const char *domain);

/* Imports the domains that only @other has. */
void opsets_add_others(Opsets *opsets, const Opsets *other);

/* Appends the imports as field @number. Where they leave an opset open, @model's stands. */
void opsets_write(const Opsets *opsets, const Opsets *model, Writer *writer, Rope *parent,
                  unsigned number);

/* What stands before the "::" of @opcode, to be freed. */
char *domain_in(const char *opcode);

/* write_graph.c */

/* Each appends a field to the ModelProto @model, and adds what it imports to @opsets. */
TenonStatus write_graph(Writer *writer, Rope *model, Opsets *opsets);
TenonStatus write_function(Writer *writer, Rope *model, const TenonGraph *function, Opsets *opsets);

/* Fills writer->functions. */
void writer_survey_functions(Writer *writer);
