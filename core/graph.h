/* Graphs as the core holds them. Each struct extends its public part, which mirrors its arrays. */
#pragma once

#include "attr.h"
#include "digest.h"

/* How deep subgraphs, function calls and expansions nest. */
#define MAX_NESTING 64
#define MAX_ATTRS 1024

/* The most nodes that a graph may have had, expansions and function bodies included. */
#define MAX_NODES 4000000

/* Roughly what an array of GLib's takes with its first items, and an edge at both its ends. */
#define ARRAY_BYTES 96
#define EDGE_BYTES 32

typedef struct Candidate Candidate;
typedef struct Graph Graph;
typedef struct Node Node;
typedef struct Program Program;

/* Metadata or properties. */
typedef struct {
    GArray *list;          /* of TenonEntry, in the order that they were first set */
    GHashTable *positions; /* key to its place in the list */
} Entries;

/* The tables that a top-level graph shares with its subgraphs, functions and patches. */
typedef struct {
    TenonRuntime *runtime;
    Graph *root;
    GPtrArray *operands, *nodes, *graphs;
    GStringChunk *names;
    Region *long_texts; /* metadata may hold a whole vocabulary */
    GPtrArray *symbols;
    GHashTable *symbol_dims;
    GHashTable *functions; /* OpCode to Graph */
    GPtrArray *function_list;
    GArray *states; /* of GraphState; NULL while there is none */
    Entries metadata, properties;
    GHashTable *tie_winners; /* the Candidates whose ties have been reported */
    TenonStatus status;      /* the builder's first failure */
    char *message;
    size_t n_model_bytes; /* of its files, and of what the host has added: see allowance.h */

    /* What an engine's graph and a model's source carry; else NULL. */
    GStrv options;         /* lists of model options, with "" between them */
    GHashTable *inherited; /* a table of packs, keyed by the identities of these constants */
} Store;

typedef struct Operand {
    TenonOperand pub;
    Store *store;
    Graph *graph; /* where it is an input or is produced; NULL for a constant, seen everywhere */
    Value type;
    Value constant;  /* perhaps unaligned, until operand_value() */
    Digest identity; /* stands for a constant's content in the keys of packs; zero until known */
    GPtrArray *users;
    GArray *use_slots; /* for each user, which of its inputs this is */
    struct Operand *replacement;
} Operand;

struct Node {
    TenonNode pub;
    Store *store;
    Operand **inputs, **outputs;
    guint *use_positions; /* for each input, this node's place among its users */
    GPtrArray *attrs;
    GPtrArray *captures; /* the outer operands that its subgraphs read, as of graph_order() */
    const Node *origin;  /* the model's own node that this one stands for; perhaps itself */
    bool is_removed, is_queued;
    enum { UNSEEN, NEEDED, OPEN, PLACED } mark;

    const Candidate *candidate;
    bool is_overridden, is_function_call;
    const void *state;
    Region *state_memory;
};

struct Graph {
    TenonGraph pub;
    Store *store;
    Node *holder; /* whose attribute it is, or what it is a patch for; else NULL */
    GPtrArray *inputs, *nodes;
    Node *exit;          /* its inputs are the graph's outputs, so that they count as used */
    GPtrArray *captures; /* the outer operands that it reads, as of graph_order() */
    GPtrArray *replaced; /* in a patch alone: the operand that each output replaces */
    GPtrArray *defaults; /* in a function alone: attributes */
    size_t n_inlined;    /* likewise: the nodes that a call makes, once they are counted */
    bool is_settled;
    Program *program;
};

#define GRAPH(pub) ((Graph *)(pub))
#define NODE(pub) ((Node *)(pub))
#define OPERAND(pub) ((Operand *)(pub))

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonGraph, tenon_graph_free)

/* graph.c: lifetimes, and the builder, whose contracts <tenon/graph.h> states. */

Graph *graph_new(Store *store, Node *holder);
void graph_free(gpointer graph);

/* Counts what the builder adds: towards the allowance at hand, or else as part of the model's size.
 * False, with a failure noted, if that is too much. */
bool store_grow(Store *store, size_t n_bytes);

/* A copy of @name, which may be NULL, that lasts as long as @store; "" after a failure. */
const char *store_keep_name(Store *store, const char *name);

/* Keeps @status and its message, if it is the first failure, for store_check() to report. */
void store_note(Store *store, TenonStatus status);
TenonStatus store_check(const Store *store);

TenonOperand *graph_add_operand(TenonGraph *graph, const char *name);
TenonOperand *graph_add_input(TenonGraph *graph, const char *name, const TenonValue *type);
TenonOperand *graph_add_constant(TenonGraph *graph, const char *name, const TenonValue *value);
void graph_add_output(TenonGraph *graph, TenonOperand *operand, const TenonValue *type);
TenonNode *graph_add_node(TenonGraph *graph, const char *opcode, int opset, const char *name,
                          size_t n_inputs, TenonOperand *const *inputs, size_t n_outputs,
                          TenonOperand *const *outputs);
TenonGraph *graph_add_function(TenonGraph *graph, const char *opcode, size_t n_defaults,
                               const TenonAttr *const *defaults);
void graph_replace(TenonGraph *graph, TenonOperand *old, TenonOperand *replacement);
int64_t graph_symbol(TenonGraph *graph, const char *name);
const char *graph_symbol_name(const TenonGraph *graph, int64_t dim);
const char *graph_describe(const TenonGraph *graph, const TenonValue *value);

/* Updates the public part after a change to the arrays. */
void graph_sync(Graph *graph);

/* Makes @node, which is in no graph or in a patch, part of @graph. */
void graph_adopt(Graph *graph, Node *node);

Graph *graph_parent(const Graph *graph);
bool graph_is_within(const Graph *graph, const Graph *outer);

/* Appends the nodes of @graph and of its subgraphs, each subgraph before its holder. */
void graph_collect_nodes(const Graph *graph, GPtrArray *nodes);

/* node.c: nodes, operands and the edges between them. */

Node *node_new(Graph *graph, const char *opcode, int opset, const char *name);
void node_free(gpointer node);
const TenonAttr *node_attr(const TenonNode *node, const char *name);
void node_set_attr(TenonNode *node, const char *name, const TenonAttr *attr);
void node_set_input(TenonNode *node, size_t index, TenonOperand *operand);
void node_set_output(Node *node, size_t index, Operand *operand);
TenonGraph *node_add_subgraph(TenonNode *node, const char *name);
bool node_is(const TenonNode *node, const char *opcode);

/* The next subgraph from attribute number *@cursor on, which starts at 0; NULL after the last. */
Graph *node_next_subgraph(const Node *node, guint *cursor);
bool node_has_subgraphs(const Node *node);

/* What a node reads: its inputs, of which some may be NULL, then its captures. */
static inline size_t node_n_reads(const Node *node)
{
    return node->pub.n_inputs + node->captures->len;
}

static inline Operand *node_read_at(const Node *node, size_t index)
{
    size_t n_inputs = node->pub.n_inputs;

    return index < n_inputs ? node->inputs[index] : node->captures->pdata[index - n_inputs];
}

/* Unlinks @node from its operands. graph_order() takes it off its graph's list. */
void node_remove(Node *node);

/* Yields @status, with the node's name and OpCode before the message of a failure. */
TenonStatus node_blame(const Node *node, TenonStatus status);

Operand *operand_new(Store *store, const char *name);
void operand_free(gpointer operand);
TenonStatus operand_set_constant(Operand *operand, const TenonValue *value);
TenonStatus operand_value(TenonOperand *operand, const TenonValue **out_value);
void operand_redirect(Operand *old, Operand *replacement);

/* attr_text.c; for the host table. */

TenonStatus node_parse_attr(TenonNode *node, const char *name, const char *text);

/* fingerprint.c */

/* Bytes that two nodes share only if they have the same operator, attributes and inputs. */
GBytes *node_fingerprint(const Node *node);

/* Stands, in any process, for the node's operator and its build, its attributes and its constant
 * inputs. This may give those their identities, so it is for one thread at a time. */
Digest node_digest(const Node *node);

/* Gives a constant that has no identity the digest of its content. */
void operand_identify(Operand *constant);

/* Whether @value is a numeric tensor that is too large to be compared by its elements. */
bool value_is_large(const TenonValue *value);

/* graph_edit.c; for the host table. */

TenonOperand *graph_find_operand(const TenonGraph *graph, const char *name);
void graph_set_inputs(TenonGraph *graph, size_t n_inputs, TenonOperand *const *inputs);
void graph_set_outputs(TenonGraph *graph, size_t n_outputs, TenonOperand *const *outputs);
void graph_set_entry(TenonGraph *graph, bool is_property, const char *key, const char *value);
TenonStatus graph_transform(TenonGraph *graph, const char *name, const char *const *options);
void node_take_out(TenonNode *node);
void node_set_name(TenonNode *node, const char *name);
void operand_set_name(TenonOperand *operand, const char *name);
void operand_set_type(TenonOperand *operand, const TenonValue *type);
void operand_set_quantization(TenonOperand *operand, float scale, int64_t zero_point);

/* graph_copy.c */

/* A new top-level graph. @twins, or NULL, learns each copied node's and operand's copy. */
Graph *graph_clone(const Graph *graph, GHashTable *twins);
TenonNode *graph_copy_node(TenonGraph *graph, const TenonNode *node);
void graph_inline(TenonGraph *graph, const TenonGraph *body, TenonOperand *const *inputs,
                  TenonOperand **out_outputs);

/* Builds in @patch the body of @function, in place of the node that calls it. */
TenonStatus graph_inline_call(Graph *patch, const Graph *function, const Node *caller);

/* Copies @body into the empty @subgraph. */
void graph_copy_subgraph(Graph *subgraph, const Graph *body);

/* Adds to the top-level @graph the ends, nodes, state and functions of @original, whose dims must
 * mean the same there. @twins learns each node's and operand's copy. */
void graph_append_copy(Graph *graph, const Graph *original, GHashTable *twins);

/* graph_import.c; for the host table. */

TenonStatus graph_import(TenonGraph *graph, const TenonGraph *part, const char *name);

/* graph_state.c */

typedef struct {
    Operand *input, *output;
    TenonValue *initial; /* or NULL */
    guint output_index;  /* as of graph_expose_states() */
} GraphState;

void graph_add_state(TenonGraph *graph, TenonOperand *input, TenonOperand *output,
                     const TenonValue *initial);
TenonOperand *operand_next_state(const TenonOperand *input);

/* Gives @clone the states of @graph, given the @twins of its operands. */
void graph_copy_states(Graph *clone, const Graph *graph, GHashTable *twins);

/* State that came from @old comes from @replacement. */
void store_redirect_states(Store *store, const Operand *old, Operand *replacement);

/* Makes each state's output one of the graph's, and drops states whose input is one no longer. */
void graph_expose_states(Graph *graph);

/* graph_order.c */

/* Drops the nodes that no output needs, checks that the others read only what is defined and form
 * no cycle, sorts them into running order and finds their captures. Subgraphs too. */
TenonStatus graph_order(Graph *graph);
