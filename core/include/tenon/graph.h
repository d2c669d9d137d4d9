/* Reading and building graphs: the one API for hosts, loaders, rewrite rules and `expand`.
 *
 * Read the structs' fields directly; change them only through the functions. A graph, with its
 * subgraphs, belongs to one thread at a time and owns its nodes, operands and attributes. What you
 * pass in is copied. Arrays that you read are good until the next edit.
 *
 * Building functions return no status and never NULL. The graph remembers its first failure and
 * reports it when it is used, so a chain of calls needs no checks. */
#ifndef TENON_GRAPH_H
#define TENON_GRAPH_H

#include <string.h>
#include <tenon/value.h>

typedef enum TenonAttrKind {
    TENON_ATTR_NONE = 0,
    TENON_ATTR_INT = 1,
    TENON_ATTR_FLOAT = 2,
    TENON_ATTR_STRING = 3,
    TENON_ATTR_INTS = 4,
    TENON_ATTR_FLOATS = 5,
    TENON_ATTR_STRINGS = 6,
    TENON_ATTR_TENSOR = 7,
    TENON_ATTR_TYPE = 8,
    TENON_ATTR_GRAPH = 9,
    TENON_ATTR_REFERENCE = 10, /* in a function: the caller's attribute named @s, of kind @i */
    TENON_ATTR_FORCE_32_BITS = 0x7fffffff
} TenonAttrKind;

/* The fields that @kind does not use are zero. */
struct TenonAttr {
    size_t struct_size;
    const char *name;
    TenonAttrKind kind;
    float f;
    int64_t i; /* also the position of a string among the choices that its operator declares */
    const char *s;
    size_t n_values; /* of a list; or the bytes of @s, which you need give only if it holds a NUL */
    const int64_t *ints;
    const float *floats;
    const TenonString *strings;
    const TenonValue *value; /* a tensor or a type */
    const TenonGraph *graph;
};

#define TENON_ATTR_INIT .struct_size = sizeof(TenonAttr)

/* An edge of the graph. A subgraph's nodes read outer operands directly. */
struct TenonOperand {
    const TenonHost *host;
    size_t struct_size;
    const char *name;       /* "" if it has none */
    const TenonValue *type; /* as declared or inferred; never with data */
    bool is_constant;
    TenonNode *producer; /* NULL for an input or a constant */
    size_t n_users;      /* one for each node input that reads it, and each graph output it is */
    TenonNode *const *users; /* a graph output shows as a node whose opcode is "" */
    /* From tenon_graph_infer(): the shape is known only in a run, even once the inputs' shapes are.
     * Any other unknown dim follows from the inputs' open dims. */
    bool shape_depends_on_data;
    /* If @scale is not 0, the integer q stands for scale * (q - zero_point). This is for the host,
     * and no operator heeds it. Of a compiled graph, it holds for the inputs and outputs. */
    float scale;
    int64_t zero_point;
};

struct TenonNode {
    const TenonHost *host;
    size_t struct_size;
    TenonGraph *graph;
    const char *name;   /* "" if it has none */
    const char *opcode; /* "Conv", "com.acme::Foo" */
    int opset;
    size_t n_inputs;
    TenonOperand *const *inputs; /* NULL where one is left out */
    size_t n_outputs;
    TenonOperand *const *outputs; /* likewise */
    size_t n_attrs;
    const TenonAttr *const *attrs; /* those that the node states; no defaults */
    /* Who serves the node, once it has been inferred. For a call of one of the model's own
     * functions, there is no operator and the plugin is "function". */
    const TenonOp *op;
    const char *plugin;
};

/* A line of a model's metadata. */
typedef struct TenonEntry {
    const char *key, *value;
} TenonEntry;

struct TenonGraph {
    const TenonHost *host;
    size_t struct_size;
    size_t n_inputs;
    TenonOperand *const *inputs;
    size_t n_outputs;
    TenonOperand *const *outputs;
    size_t n_nodes;
    TenonNode *const *nodes; /* in running order once compiled; not for rules to walk */
    size_t n_functions;
    const TenonGraph *const *functions; /* of a top-level graph: see tenon_graph_add_function() */
    const char *opcode;                 /* of a function; else NULL */
    size_t n_defaults;
    const TenonAttr *const *defaults; /* of a function */
    size_t n_metadata;
    const TenonEntry *metadata; /* of a top-level graph: see tenon_graph_set_metadata() */
    size_t n_properties;
    const TenonEntry *properties; /* likewise */
};

/* As an opset: the newest form of the operator that is served. */
#define TENON_NEWEST_OPSET 0x7fffffff

/* Adds an operand for some node to produce. Here and below, @name may be NULL. */
static inline TenonOperand *tenon_graph_add_operand(TenonGraph *graph, const char *name)
{
    return graph->host->graph_add_operand(graph, name);
}

/* Appends an input. @type may be NULL in a subgraph or function, whose caller supplies it. */
static inline TenonOperand *tenon_graph_add_input(TenonGraph *graph, const char *name,
                                                  const TenonValue *type)
{
    return graph->host->graph_add_input(graph, name, type);
}

/* Adds a constant. Its data may be unaligned; it is shared if it has an owner, else copied. */
static inline TenonOperand *tenon_graph_add_constant(TenonGraph *graph, const char *name,
                                                     const TenonValue *value)
{
    return graph->host->graph_add_constant(graph, name, value);
}

/* Appends an output. @type, or NULL, is what to show until inference knows better. */
static inline void tenon_graph_add_output(TenonGraph *graph, TenonOperand *operand,
                                          const TenonValue *type)
{
    graph->host->graph_add_output(graph, operand, type);
}

/* Makes @input, of a top-level graph, state: what a run leaves in @output is its value in the
 * session's next run. @initial is copied; for NULL see <tenon/session.h>. Compiling appends @output
 * to the model's outputs, unless it is among them. */
static inline void tenon_graph_add_state(TenonGraph *graph, TenonOperand *input,
                                         TenonOperand *output, const TenonValue *initial)
{
    graph->host->graph_add_state(graph, input, output, initial);
}

/* The output that tenon_graph_add_state() has paired with @input; NULL if that is not state. */
static inline TenonOperand *tenon_operand_next_state(const TenonOperand *input)
{
    return input->host->operand_next_state(input);
}

/* Adds a node; their order does not matter. With @outputs NULL it gets fresh operands. */
static inline TenonNode *tenon_graph_add_node(TenonGraph *graph, const char *opcode, int opset,
                                              const char *name, size_t n_inputs,
                                              TenonOperand *const *inputs, size_t n_outputs,
                                              TenonOperand *const *outputs)
{
    return graph->host->graph_add_node(graph, opcode, opset, name, n_inputs, inputs, n_outputs,
                                       outputs);
}

/* Adds a node with @node's OpCode, attributes and inputs, and fresh outputs. Errors in the copy
 * name @node, which must belong to the same top-level graph. */
static inline TenonNode *tenon_graph_copy_node(TenonGraph *graph, const TenonNode *node)
{
    return graph->host->graph_copy_node(graph, node);
}

/* Copies the nodes of the subgraph @body into @graph. @inputs has an operand for each of its
 * inputs; @out_outputs receives one for each of its outputs. */
static inline void tenon_graph_inline(TenonGraph *graph, const TenonGraph *body,
                                      TenonOperand *const *inputs, TenonOperand **out_outputs)
{
    graph->host->graph_inline(graph, body, inputs, out_outputs);
}

/* Defines @opcode for this model alone, and returns the empty body to build. @defaults, named,
 * stand in for attributes that a caller leaves out. A user's plugin outranks a function. */
static inline TenonGraph *tenon_graph_add_function(TenonGraph *graph, const char *opcode,
                                                   size_t n_defaults,
                                                   const TenonAttr *const *defaults)
{
    return graph->host->graph_add_function(graph, opcode, n_defaults, defaults);
}

/* Makes the users of @old read @replacement. In a patch, this waits until the patch is accepted. */
static inline void tenon_graph_replace(TenonGraph *graph, TenonOperand *old,
                                       TenonOperand *replacement)
{
    graph->host->graph_replace(graph, old, replacement);
}

/* The unknown dim called @name. Names are labels: two dims that share one may still differ. */
static inline int64_t tenon_graph_symbol(TenonGraph *graph, const char *name)
{
    return graph->host->graph_symbol(graph, name);
}

/* The name of @dim, or NULL if it has none. */
static inline const char *tenon_graph_symbol_name(const TenonGraph *graph, int64_t dim)
{
    return graph->host->graph_symbol_name(graph, dim);
}

/* The type of @value as text: "float32[N,3,?,?]". Good for this thread's next three calls too. */
static inline const char *tenon_graph_describe(const TenonGraph *graph, const TenonValue *value)
{
    return graph->host->describe(graph, value);
}

/* Sends a warning to the host's handler. */
TENON_PRINTF(2, 3)
static inline void tenon_graph_warn(const TenonGraph *graph, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    graph->host->graph_warn(graph, format, arguments);
    va_end(arguments);
}

/* The table that some plugin offers as extension @name, or NULL. */
static inline const void *tenon_graph_extension(const TenonGraph *graph, const char *name)
{
    return graph->host->graph_extension(graph, name);
}

/* The OpCode for a format that knows its operators by @name alone, in any case: that of @domain if
 * a plugin serves it, else that of a user's plugin in whatever domain, else NULL. Good as long as
 * @graph. */
static inline const char *tenon_graph_find_opcode(const TenonGraph *graph, const char *domain,
                                                  const char *name)
{
    return graph->host->graph_find_opcode(graph, domain, name);
}

/* The attribute as the node states it, else its operator's default, else one of kind
 * TENON_ATTR_NONE. Never NULL. */
static inline const TenonAttr *tenon_node_attr(const TenonNode *node, const char *name)
{
    return node->host->node_attr(node, name);
}

/* Sets attribute @name to a copy of @attr, whose own name is ignored. Kind NONE removes it. */
static inline void tenon_node_set_attr(TenonNode *node, const char *name, const TenonAttr *attr)
{
    node->host->node_set_attr(node, name, attr);
}

/* An attribute to fill in, for C++, where TENON_ATTR_INIT needs C++20. */
static inline TenonAttr tenon_attr_of_kind(TenonAttrKind kind)
{
    TenonAttr attr;

    memset(&attr, 0, sizeof attr);
    attr.struct_size = sizeof attr;
    attr.kind = kind;
    return attr;
}

static inline void tenon_node_set_int(TenonNode *node, const char *name, int64_t value)
{
    TenonAttr attr = tenon_attr_of_kind(TENON_ATTR_INT);

    attr.i = value;
    tenon_node_set_attr(node, name, &attr);
}

static inline void tenon_node_set_float(TenonNode *node, const char *name, float value)
{
    TenonAttr attr = tenon_attr_of_kind(TENON_ATTR_FLOAT);

    attr.f = value;
    tenon_node_set_attr(node, name, &attr);
}

static inline void tenon_node_set_string(TenonNode *node, const char *name, const char *value)
{
    TenonAttr attr = tenon_attr_of_kind(TENON_ATTR_STRING);

    attr.s = value;
    tenon_node_set_attr(node, name, &attr);
}

static inline void tenon_node_set_ints(TenonNode *node, const char *name, size_t n_values,
                                       const int64_t *values)
{
    TenonAttr attr = tenon_attr_of_kind(TENON_ATTR_INTS);

    attr.n_values = n_values;
    attr.ints = values;
    tenon_node_set_attr(node, name, &attr);
}

/* Sets attribute @name to what @text means in the kind that the node's operator declares: commas
 * part a list, `true` and `false` are the ints 1 and 0, and a choice may be in any case. Fails with
 * NOT_FOUND if no operator for the node's OpCode and opset has that attribute, or with
 * INVALID_ATTRIBUTE; the graph remembers neither. */
TENON_MUST_USE static inline TenonStatus tenon_node_parse_attr(TenonNode *node, const char *name,
                                                               const char *text)
{
    return node->host->node_parse_attr(node, name, text);
}

/* Sets input @index, leaving out any between the node's last and it. NULL leaves it out. */
static inline void tenon_node_set_input(TenonNode *node, size_t index, TenonOperand *operand)
{
    node->host->node_set_input(node, index, operand);
}

/* Sets attribute @name to an empty subgraph, and returns that to build. */
static inline TenonGraph *tenon_node_add_subgraph(TenonNode *node, const char *name)
{
    return node->host->node_add_subgraph(node, name);
}

/* Input @index, or NULL if the node leaves it out. */
static inline TenonOperand *tenon_node_input(const TenonNode *node, size_t index)
{
    return index < node->n_inputs ? node->inputs[index] : NULL;
}

/* Whether @node, which may be NULL, is an @opcode with the usual meaning. False where a user's
 * plugin overrides that operator, so that a rule that asks this way leaves the node to it. */
static inline bool tenon_node_is(const TenonNode *node, const char *opcode)
{
    return node && node->host->node_is(node, opcode);
}

/* The node that makes input @index, if it is in the same graph and nobody else, the host
 * included, reads that operand: a node that a rule may swallow. Else NULL. */
static inline TenonNode *tenon_node_sole_source(const TenonNode *node, size_t index)
{
    const TenonOperand *input = tenon_node_input(node, index);
    TenonNode *source = input && input->n_users == 1 ? input->producer : NULL;

    return source && source->graph == node->graph ? source : NULL;
}

/* The content of a constant, owned by the graph. This may page it in and copy it, so ask for
 * weights only when you will read them. Fails with INVALID_ARGUMENT or OUT_OF_MEMORY. */
TENON_MUST_USE static inline TenonStatus tenon_operand_value(TenonOperand *operand,
                                                             const TenonValue **out_value)
{
    return operand->host->operand_value(operand, out_value);
}

/* Editing, for hosts, loaders and transforms. A rule or an `expand` builds its patch instead. */

/* The input, output, constant or node's result in @graph that is called @name, or NULL. */
static inline TenonOperand *tenon_graph_find_operand(const TenonGraph *graph, const char *name)
{
    return graph->host->graph_find_operand(graph, name);
}

/* Makes these the inputs. A constant among them loses its content, and a node's result is cut off
 * from that node. A former input that is left out is for some node to produce, if it is read. */
static inline void tenon_graph_set_inputs(TenonGraph *graph, size_t n_inputs,
                                          TenonOperand *const *inputs)
{
    graph->host->graph_set_inputs(graph, n_inputs, inputs);
}

/* Makes these the outputs. What they do not need is ignored when @graph is compiled or saved. */
static inline void tenon_graph_set_outputs(TenonGraph *graph, size_t n_outputs,
                                           TenonOperand *const *outputs)
{
    graph->host->graph_set_outputs(graph, n_outputs, outputs);
}

/* Takes @node out of its graph. Its outputs keep their users, and are for another node to produce
 * or for tenon_graph_replace(). */
static inline void tenon_node_remove(TenonNode *node)
{
    node->host->node_remove(node);
}

static inline void tenon_node_set_name(TenonNode *node, const char *name)
{
    node->host->node_set_name(node, name);
}

static inline void tenon_operand_set_name(TenonOperand *operand, const char *name)
{
    operand->host->operand_set_name(operand, name);
}

/* Declares the type and shape of an operand that is no constant. */
static inline void tenon_operand_set_type(TenonOperand *operand, const TenonValue *type)
{
    operand->host->operand_set_type(operand, type);
}

/* Copies the model @part into @graph, with its state and functions, and appends its inputs and
 * outputs; the `join` transform connects them. Both are top-level graphs, and then share only the
 * content of constants. "@name/" goes before the names of the part's nodes, operands, dims and
 * properties. With NULL names are kept, and metadata too, and @graph must be empty. Fails with
 * INVALID_ARGUMENT if @name is empty, has a '/' or is in use, or as @part's building did. */
TENON_MUST_USE static inline TenonStatus
tenon_graph_import(TenonGraph *graph, const TenonGraph *part, const char *name)
{
    return graph->host->graph_import(graph, part, name);
}

/* Says what the integers of @operand stand for. @scale is positive and finite, or 0 for nothing. */
static inline void tenon_operand_set_quantization(TenonOperand *operand, float scale,
                                                  int64_t zero_point)
{
    operand->host->operand_set_quantization(operand, scale, zero_point);
}

/* Edits the top-level @graph by the transform that some plugin offers as @name. @options is NULL or
 * a NULL-terminated list of "key=value". Fails with NOT_FOUND, listing the transforms, with
 * INVALID_ARGUMENT for an option, or as the transform does; @graph then computes what it did. */
TENON_MUST_USE static inline TenonStatus tenon_graph_transform(TenonGraph *graph, const char *name,
                                                               const char *const *options)
{
    return graph->host->graph_transform(graph, name, options);
}

/* Sets, or with a NULL @value removes, the model's name, description, graph_description, version,
 * domain, producer, producer_version, overridable (constants offered as inputs, one a line) or
 * signatures (a file's entry points, one a line). Tenon itself sets `options`, those that an engine
 * was saved with, one a line; and for a loader `signature`, the one that the host asks for. */
static inline void tenon_graph_set_metadata(TenonGraph *graph, const char *key, const char *value)
{
    graph->host->graph_set_entry(graph, false, key, value);
}

/* Likewise for a property, whose key is the author's own: class names, a licence... */
static inline void tenon_graph_set_property(TenonGraph *graph, const char *key, const char *value)
{
    graph->host->graph_set_entry(graph, true, key, value);
}

static inline const char *tenon_entry_find_(size_t n_entries, const TenonEntry *entries,
                                            const char *key)
{
    for (size_t i = 0; i < n_entries; i++)
        if (strcmp(entries[i].key, key) == 0)
            return entries[i].value;
    return NULL;
}

/* The value for @key, good as long as @graph; NULL if there is none. */
static inline const char *tenon_graph_metadata(const TenonGraph *graph, const char *key)
{
    return tenon_entry_find_(graph->n_metadata, graph->metadata, key);
}

static inline const char *tenon_graph_property(const TenonGraph *graph, const char *key)
{
    return tenon_entry_find_(graph->n_properties, graph->properties, key);
}

#endif
