/* What the files of the IR loader share. */
#pragma once

#include "xml.h"

extern const TenonLoader ir_loader;

/* One model being read. */
typedef struct {
    TenonSource *source;
    TenonSource *weights; /* NULL until a constant needs them */
    int64_t version;
    int newest_opset; /* of any layer so far */
} Ir;

typedef struct Layer Layer;

typedef struct Port {
    const xmlNode *xml;
    const Layer *layer;
    guint index;           /* among its layer's inputs, or its outputs */
    struct Port *source;   /* of an input: the output that it reads */
    bool is_read;          /* of an output */
    bool is_binary_kernel; /* of an output: a BinaryConvolution takes it as its weights */
    TenonOperand *operand; /* of an output, once the graph has it */
} Port;

/* The layers that are no nodes of their own type. */
typedef enum {
    LAYER_OTHER,
    LAYER_PARAMETER,
    LAYER_RESULT,
    LAYER_CONSTANT,
    LAYER_READ_VALUE,
    LAYER_ASSIGN,
    LAYER_IF,
    N_LAYER_KINDS
} LayerKind;

struct Layer {
    const xmlNode *xml, *data; /* the latter may be NULL */
    int64_t id;
    const char *name, *type;
    LayerKind kind;
    guint position;              /* among the layers of its kind */
    GPtrArray *inputs, *outputs; /* of Port */
};

/* The layers of a model or a body, joined by its edges. */
typedef struct {
    GPtrArray *layers; /* in the file's order, and then NULL */
    GHashTable *ids;   /* to layers */
} Net;

#define FOR_EACH_LAYER(layer, net)                                                                 \
    for (const Layer *layer, **layer##_at = (const Layer **)(net)->layers->pdata;                  \
         ((layer) = *layer##_at); layer##_at++)

static inline Port *layer_output(const Layer *layer, guint index)
{
    return layer->outputs->pdata[index];
}

/* The output that input @index reads. */
static inline Port *layer_source(const Layer *layer, guint index)
{
    return ((const Port *)layer->inputs->pdata[index])->source;
}

/* net.c */

/* Reads the <layers> and <edges> in @xml. Clear @out_net even after a failure. */
TENON_MUST_USE TenonStatus net_read(const Ir *ir, const xmlNode *xml, Net *out_net);
void net_clear(Net *net);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Net, net_clear)

/* The layer of @kind whose id is in attribute @name of @xml. Fails with MALFORMED_MODEL. */
TENON_MUST_USE TenonStatus net_find(const Ir *ir, const Net *net, const xmlNode *xml,
                                    const char *name, LayerKind kind, const Layer **out_layer);

/* tensor.c */

typedef struct {
    TenonValue value;
    int64_t dims[TENON_MAX_RANK];
} Type;

/* Reads the type that two attributes of @layer's <data> state. Its first output port stands in
 * for either that is missing, and the element type may be left unknown. */
TENON_MUST_USE TenonStatus type_read(const Ir *ir, const Layer *layer, const char *dtype_name,
                                     const char *shape_name, Type *out_type);

/* Likewise from the precision and the dims of @port. */
TENON_MUST_USE TenonStatus type_of_port(const Ir *ir, const Port *port, Type *out_type);

/* As in OpenVINO, a model of version 10 that is stored in float16 computes in float32. */
static inline TenonDType computed_dtype(const Ir *ir, TenonDType dtype)
{
    return ir->version == 10 && dtype == TENON_F16 ? TENON_F32 : dtype;
}

/* Adds the constant of a Const layer, as the file stores it. */
TENON_MUST_USE TenonStatus constant_add(Ir *ir, const Layer *layer, TenonGraph *graph,
                                        const char *name, TenonOperand **out_constant);

/* graph.c */

/* Adds to @graph all of @net but its Results and variables. Each Parameter that has no operand yet
 * becomes an input. */
TENON_MUST_USE TenonStatus graph_add_layers(Ir *ir, const Net *net, TenonGraph *graph);

/* Makes the Results the outputs of the top-level @graph. */
TENON_MUST_USE TenonStatus graph_add_results(const Ir *ir, const Net *net, TenonGraph *graph);

/* Has @y be @x, converted to @dtype unless that is TENON_NO_DTYPE. Returns @y. */
TenonOperand *graph_pass_on(TenonGraph *graph, TenonOperand *x, TenonDType dtype, TenonOperand *y);

/* bodies.c: each gives @node the subgraphs of @layer. */

TENON_MUST_USE TenonStatus branches_read(Ir *ir, const Layer *layer, TenonNode *node);
TENON_MUST_USE TenonStatus loop_body_read(Ir *ir, const Layer *layer, TenonNode *node);

/* variables.c */

/* Makes what the ReadValue and Assign layers share the state of the top-level @graph. */
TENON_MUST_USE TenonStatus variables_add(const Ir *ir, const Net *net, TenonGraph *graph);
