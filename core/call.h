/* Calling an operator's stages, and what the operator may ask for meanwhile. */
#pragma once

#include "plugin.h"
#include "pool.h"

typedef struct Compiler Compiler;
typedef struct Frame Frame;
typedef struct Packs Packs;
typedef struct Plan Plan;

typedef enum {
    STAGE_TYPES = 1 << 0,
    STAGE_INFER = 1 << 1,
    STAGE_EXPAND = 1 << 2,
    STAGE_CREATE = 1 << 3,
    STAGE_PREPARE = 1 << 4,
    STAGE_FILL = 1 << 5,
    STAGE_RUN = 1 << 6,
} Stage;

/* A node with values for its inputs and outputs: an operand's type on load, a plan's later. */
typedef struct {
    TenonCall pub;
    Node *node;
    const TenonValue **inputs;
    Value **outputs;
    Stage stage;
    Region *plan_memory, *stage_memory;
    size_t n_scratch_bytes;
    Packs *packs;
    const Team *team;
    Compiler *compiler; /* on load */
    Frame *frame;       /* in a session, with the two below */
    Plan *plan;
    size_t step;
} Call;

#define CALL(pub) ((Call *)(pub))

/* Readies a call of a node that has a candidate, on its operands' types and constants. */
TenonStatus call_init(Call *call, Node *node, Packs *packs);
void call_clear(Call *call);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Call, call_clear)

/* The PORT_ flags of input or output @index. */
unsigned node_input_flags(const Node *node, size_t index);
unsigned node_output_flags(const Node *node, size_t index);

static inline bool node_has_trait(const Node *node, uint32_t trait)
{
    return (node->candidate->op.traits & trait) != 0;
}

/* Whether enough is known of the inputs for an operator with @traits to infer. */
bool call_can_infer(const Call *call, uint32_t traits);

/* Whether the node is pure and all that it reads is known, so that it could run right now. */
bool call_can_evaluate(const Call *call);

/* The size of the outputs whose shapes are known. */
size_t call_n_output_bytes(const Call *call);

/* A rough measure of the time that a run takes: the bytes that it reads and writes, and the
 * operations that `prepare` has declared. */
double call_work(const Call *call);

/* The stages. None names the node in its message: see node_blame(). */
TenonStatus call_infer_types(Call *call);
TenonStatus call_infer(Call *call);
TenonStatus call_expand(Call *call, Graph *patch);
TenonStatus call_create(Call *call);
TenonStatus call_prepare(Call *call);

/* Allocates whatever outputs and scratch have no memory yet, and runs. */
TenonStatus call_run(Call *call);

void node_destroy_state(Node *node);

/* services.c; for the host table. <tenon/op.h> has the contracts. */

/* Fails unless the call is in one of @stages; @function names the wrapper for the message. */
TenonStatus call_require_stage(const Call *call, unsigned stages, const char *function);

TenonStatus call_set_type(TenonCall *call, size_t output, const TenonValue *type);
TenonStatus call_set_shape(TenonCall *call, size_t output, int rank, const int64_t *dims);
TenonStatus call_alloc_output(TenonCall *call, size_t output, int rank, const int64_t *dims);
TenonStatus call_set_output(TenonCall *call, size_t output, const TenonValue *value);
TenonStatus call_set_appended(TenonCall *call, size_t output, const TenonValue *sequence,
                              const TenonValue *item);
void *call_alloc(TenonCall *call, size_t n_items, size_t item_size);
TenonStatus call_reserve_scratch(TenonCall *call, size_t n_items, size_t item_size,
                                 size_t *out_offset);
TenonStatus call_parallel_for(const TenonCall *call, size_t n, size_t grain, TenonTask task,
                              void *context);

/* parts.c; for the host table. */

TenonStatus call_declare_part(TenonCall *call, size_t input, size_t output, bool is_joined,
                              size_t offset);

/* subgraph.c; for the host table. */

TenonStatus call_subgraph_infer(TenonCall *call, const TenonGraph *graph,
                                const TenonValue *const *inputs, const TenonValue **out_types);
TenonStatus call_subgraph_run(TenonCall *call, const TenonGraph *graph,
                              const TenonValue *const *inputs, const TenonValue **out_values);
TenonStatus call_subgraph_span(TenonCall *call, const TenonGraph *graph, TenonSpan *out_span,
                               const void **out_state);

/* Whether call_subgraph_span() can make one function of @graph. */
bool graph_is_span_chain(const TenonGraph *graph);

/* packs.c: a model's packed weights. Any thread. */

Packs *packs_new(size_t n_model_bytes);
void packs_free(Packs *packs);
TenonStatus call_pack(TenonCall *call, const char *key, size_t n_bytes, TenonPackFill fill,
                      TenonPackCheck check, const void *context, const void **out_bytes);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Packs, packs_free)
