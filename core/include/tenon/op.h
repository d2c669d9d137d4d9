/* Operators: the descriptor, and what its callbacks may ask of Tenon. */
#ifndef TENON_OP_H
#define TENON_OP_H

#include <tenon/graph.h>

/* Traits. */
enum {
    /* Equal inputs give equal outputs, so the node may be folded or merged with its twin. */
    TENON_PURE = 1 << 0,
    /* Output 0 may lie on the bytes of input 0, when their types and sizes agree. */
    TENON_IN_PLACE = 1 << 1,
    /* Output 0 is input 0's content in the shape that `infer` gives. There is no `run`. */
    TENON_VIEW = 1 << 2,
    /* Each output element depends only on the inputs' elements at its place, with NumPy's
     * broadcasting, so the node gives the same result in any layout. */
    TENON_ELEMENTWISE = 1 << 3,
    /* `infer` also copes with unknown, that is negative, dims. */
    TENON_PARTIAL_DIMS = 1 << 4,
    /* `infer` copes with anything unknown: dims, ranks, `value` inputs without data. */
    TENON_PARTIAL_INPUTS = 1 << 5
};

/* An operator: a constant that outlives the runtime. Fields left zero take their defaults.
 *
 * @signature lists inputs and outputs, which Tenon checks before any callback:
 *
 *     "data: T, indices: int32|int64, axes?: int64 value -> output: T, count?: int64"
 *
 *   name?      may be left out;  name...  the last, repeated;  name?...  perhaps no times at all
 *   type       a set: element types, `floats`, `signed`, `unsigned`, `integers`, `numbers`,
 *              `tensor`, `sequence`, `optional`, `map` or `any`, joined by `|`;
 *              a capital letter: the same type wherever it stands. T ranges over @dtypes, others
 *              over all tensors, unless the first use narrows them: `U=int8|uint8`.
 *              An output whose type this does not settle gets it from `infer_types`.
 *   value      `infer` and `prepare` read this input's elements
 *   shape      nothing reads this input's elements
 *   packed     when this input is a constant, only packs read it: see tenon_pack()
 *   in_place   as TENON_IN_PLACE, for this input
 *   pitched    `prepare` and `run` honour tenon_tensor_pitch() for this input or output, so it may
 *              be some columns of a wider tensor: see tenon_input_is_part()
 *
 * @attributes lists all that a node may have; any other is refused:
 *
 *     "axis: int = -1, pads?: ints, scales: floats = [1 1], mode: constant|edge = constant"
 *
 *   The kinds are int, float, string, ints, floats, strings, tensor, type and graph, or a choice
 *   of strings. One with neither `?` nor a default is required.
 *
 * Give `run`, or `expand`, or both. Callbacks keep no mutable globals and start no threads. */
struct TenonOp {
    size_t struct_size;
    const char *domain; /* default: ONNX's own */
    const char *name;
    int since, until;       /* the opsets served, both included; default: all */
    const char *signature;  /* default: "x: T -> y: T" */
    const char *attributes; /* default: none */
    uint64_t dtypes;        /* what T stands for; default: TENON_ANY_DTYPE */
    uint32_t traits;
    int priority;     /* the highest is asked first, a user's plugins before the bundled ones */
    const void *data; /* yours, for callbacks that serve several operators */

    /* On load, whatever is known of shapes. Checks attributes, gives the output types that the
     * signature leaves open, and infers subgraphs. May decline. */
    TenonStatus (*infer_types)(TenonCall *call);

    /* On load and for new shapes. Checks the inputs' shapes and gives the outputs'. Unless a trait
     * says otherwise, it is called only when all shapes and `value` inputs are known. An output
     * whose shape depends on data is left unknown, for `run` to allocate. */
    TenonStatus (*infer)(TenonCall *call);

    /* Once for the node, with types and constants known but shapes perhaps not. Reads attributes,
     * asks for packs and sets call->state. May decline. */
    TenonStatus (*create)(TenonCall *call);

    /* After `infer`, for each set of input shapes. Picks the algorithm, reserves scratch, may ask
     * for packs, and sets call->plan. */
    TenonStatus (*prepare)(TenonCall *call);

    /* Writes every output element; several sessions may be in it at once. Like `prepare`, it is
     * skipped when all outputs are known to be empty. */
    TenonStatus (*run)(TenonCall *call);

    /* After `infer_types` and `infer` on load. Builds the node's replacement in @patch, with a
     * tenon_graph_replace() for each output. If it declines, `run` serves the node, or else the
     * next candidate. */
    TenonStatus (*expand)(TenonCall *call, TenonGraph *patch);

    /* The operator as a function of float32 input 0 alone, given call->state, for nodes whose
     * other inputs are constant scalars. With it, the node fuses into a Conv or MatMul. */
    TenonSpan span;

    /* Releases what call->state holds beyond tenon_alloc() memory, even after `create` failed. */
    void (*destroy)(const void *state);
};

#define TENON_OP_INIT .struct_size = sizeof(TenonOp)

/* One callback's view of a node; good until that callback returns. Unless it says otherwise, a
 * function that takes a call is for the callback's own thread, not for its tasks. */
struct TenonCall {
    const TenonHost *host;
    size_t struct_size;
    const TenonOp *op;
    const TenonNode *node;
    size_t n_inputs;
    const TenonValue *const *inputs; /* before `run`, only constants and `value` inputs have data */
    size_t n_outputs;
    const TenonValue *const *outputs;
    TenonIsa isa;
    size_t n_workers; /* threads that tenon_parallel_for() may use; results must not depend on it */
    void *scratch;    /* in `run`: see tenon_reserve_scratch() */
    const void *state; /* `create` sets it */
    const void *plan;  /* `prepare` sets it */
    double n_flops;    /* `prepare` may set it, for profiles and so that no long run is folded */
};

typedef TenonStatus (*TenonCallback)(TenonCall *call);

/* Input @index, or NULL if the node leaves it out. Never write to its data. */
static inline const TenonValue *tenon_input(const TenonCall *call, size_t index)
{
    return index < call->n_inputs ? call->inputs[index] : NULL;
}

/* Output @index, or NULL if it is optional and the node leaves it out; the setters below then do
 * nothing. Strings that `run` writes need last only until it returns: Tenon copies them. */
static inline const TenonValue *tenon_output(const TenonCall *call, size_t index)
{
    return index < call->n_outputs ? call->outputs[index] : NULL;
}

static inline bool tenon_input_is_constant(const TenonCall *call, size_t index)
{
    const TenonOperand *input = tenon_node_input(call->node, index);

    return input && input->is_constant;
}

/* See tenon_node_attr(): `tenon_attr(call, "axis")->i`. Any thread. */
static inline const TenonAttr *tenon_attr(const TenonCall *call, const char *name)
{
    return tenon_node_attr(call->node, name);
}

/* See tenon_graph_describe(). Any thread. */
static inline const char *tenon_describe(const TenonCall *call, const TenonValue *value)
{
    return tenon_graph_describe(call->node->graph, value);
}

/* In `infer_types`: @output has @type's kind, element type and item type. */
TENON_MUST_USE static inline TenonStatus tenon_set_type(TenonCall *call, size_t output,
                                                        const TenonValue *type)
{
    return call->host->set_type(call, output, type);
}

/* In `infer_types`: @output is a tensor of @dtype. Fails with UNSUPPORTED_TYPE if there is no
 * such type or the signature does not allow it, so @dtype may come straight from an attribute. */
TENON_MUST_USE static inline TenonStatus tenon_set_dtype(TenonCall *call, size_t output,
                                                         int64_t dtype)
{
    TenonValue type;

    if (dtype < 1 || dtype >= 64)
        return tenon_fail(call, TENON_UNSUPPORTED_TYPE, "there is no element type %lld",
                          (long long)dtype);
    memset(&type, 0, sizeof type);
    type.struct_size = sizeof type;
    type.dtype = (TenonDType)dtype;
    return tenon_set_type(call, output, &type);
}

/* In `infer`: the shape of @output, in which a negative dim is unknown. Fails with LIMIT_EXCEEDED
 * above TENON_MAX_RANK, or with OVERFLOW; so the dims of any tensor, zeros left out, multiply to
 * a size in bytes that fits an int64_t. */
TENON_MUST_USE static inline TenonStatus tenon_set_shape(TenonCall *call, size_t output, int rank,
                                                         const int64_t *dims)
{
    return call->host->set_shape(call, output, rank, dims);
}

/* An `infer` for an operator whose output 0 has the shape of input 0. */
static inline TenonStatus tenon_infer_like_input(TenonCall *call)
{
    return tenon_set_shape(call, 0, call->inputs[0]->rank, call->inputs[0]->dims);
}

/* In `infer`, once @output has its shape: `run` will copy @input to a block of @output. Both are
 * seen as matrices whose rows run along the last axis, and the block starts at element @offset.
 * List the blocks in order; they must not overlap.
 *
 * Tenon may then have the input made right there, and `run` need not copy one whose data it finds
 * at the block's address. A block narrower than the whole takes a pitch, so its maker and all its
 * readers must be `pitched`. Does nothing while a shape is unknown or empty. Fails with
 * PLUGIN_ERROR if the types differ or the block sticks out. */
TENON_MUST_USE static inline TenonStatus tenon_input_is_part(TenonCall *call, size_t input,
                                                             size_t output, size_t offset)
{
    return call->host->declare_part(call, input, output, true, offset);
}

/* Likewise, where `run` will copy a block of @input to @output. These blocks may overlap. */
TENON_MUST_USE static inline TenonStatus tenon_output_is_part(TenonCall *call, size_t output,
                                                              size_t input, size_t offset)
{
    return call->host->declare_part(call, input, output, false, offset);
}

/* In `run`: gives @output, whose shape `infer` left unknown, a shape and data to write. */
TENON_MUST_USE static inline TenonStatus tenon_alloc_output(TenonCall *call, size_t output,
                                                            int rank, const int64_t *dims)
{
    return call->host->alloc_output(call, output, rank, dims);
}

/* In `run`: @output becomes @value, of any kind, shared or copied. Fails with TYPE_MISMATCH or
 * SHAPE_MISMATCH if that contradicts what was inferred, or with INVALID_ARGUMENT if either has a
 * pitch. */
TENON_MUST_USE static inline TenonStatus tenon_set_output(TenonCall *call, size_t output,
                                                          const TenonValue *value)
{
    return call->host->set_output(call, output, value);
}

/* In `run`: @output becomes @sequence, an input, with @item at its end. A row of such calls takes
 * constant time for each. Fails with TYPE_MISMATCH. */
TENON_MUST_USE static inline TenonStatus tenon_set_appended(TenonCall *call, size_t output,
                                                            const TenonValue *sequence,
                                                            const TenonValue *item)
{
    return call->host->set_appended(call, output, sequence, item);
}

/* Zeroed memory, aligned to 64 bytes, that Tenon frees: with the model if `create` asks, with the
 * plan if `prepare` does, else when the callback returns. On NULL, return TENON_OUT_OF_MEMORY. */
TENON_MUST_USE static inline void *tenon_alloc(TenonCall *call, size_t n_items, size_t item_size)
{
    return call->host->alloc(call, n_items, item_size);
}

/* In `run`: @n_bytes that this node keeps from run to run of one session, zeroed at first. Always
 * ask for the same size. On NULL, return TENON_OUT_OF_MEMORY. */
TENON_MUST_USE static inline void *tenon_alloc_per_session(TenonCall *call, size_t n_bytes)
{
    return call->host->alloc_per_session(call, n_bytes);
}

/* In `prepare`: adds an array, aligned to 64 bytes and not initialised, to the scratch memory of
 * `run`, which finds it with tenon_scratch(). The first has offset 0, so @out_offset may be NULL.
 * Fails with OVERFLOW. */
TENON_MUST_USE static inline TenonStatus tenon_reserve_scratch(TenonCall *call, size_t n_items,
                                                               size_t item_size, size_t *out_offset)
{
    return call->host->reserve_scratch(call, n_items, item_size, out_offset);
}

static inline void *tenon_scratch(const TenonCall *call, size_t offset)
{
    return (char *)call->scratch + offset;
}

/* In `create` or `prepare`: @n_bytes, aligned to 64, that live as long as the model. @fill writes
 * them once, and is the only code that sees the data of constant `packed` inputs. They hold no
 * pointers, and depend on nothing but @key, call->isa, the attributes and the constant inputs:
 * nodes and sessions that agree in those share them. An engine file may supply any bytes in their
 * place, so they hold only what is safe with any value, as weights are. Fails as @fill does, or
 * with OUT_OF_MEMORY, LIMIT_EXCEEDED or CORRUPT_ENGINE. */
TENON_MUST_USE static inline TenonStatus tenon_pack(TenonCall *call, const char *key,
                                                    size_t n_bytes, TenonPackFill fill,
                                                    const void *context, const void **out_bytes)
{
    return call->host->pack(call, key, n_bytes, fill, NULL, context, out_bytes);
}

/* Likewise for a pack that holds offsets or counts. Bytes from an engine file go to @check once,
 * before their first use; if it refuses them, this fails with CORRUPT_ENGINE. */
TENON_MUST_USE static inline TenonStatus
tenon_pack_checked(TenonCall *call, const char *key, size_t n_bytes, TenonPackFill fill,
                   TenonPackCheck check, const void *context, const void **out_bytes)
{
    return call->host->pack(call, key, n_bytes, fill, check, context, out_bytes);
}

/* Cuts 0..@n into ranges of @grain items, the last perhaps shorter, and returns when @task has
 * done them all, on this thread and any idle ones. Neighbouring ranges tend to share a thread.
 * A task may call this too. Fails as a task does, or between ranges as the next function does. */
TENON_MUST_USE static inline TenonStatus
tenon_parallel_for(const TenonCall *call, size_t n, size_t grain, TenonTask task, void *context)
{
    return call->host->parallel_for(call, n, grain, task, context);
}

/* CANCELLED or TIMED_OUT, with its message, if the run is to stop. Any thread. */
TENON_MUST_USE static inline TenonStatus tenon_check_cancelled(const TenonCall *call)
{
    return call->host->check_cancelled(call);
}

/* Infers @graph, an attribute of the node, from a type for each of its inputs, and yields one for
 * each output in @out_types, which may be NULL. In `infer_types`, once: @inputs must hold for
 * every later run, and graph->outputs[i]->type keeps the answer. In `infer` and `run`: what is
 * known of the outputs for these very shapes, good until the next such call. A subgraph that its
 * operator does not infer is inferred from the types that its inputs declare. */
TENON_MUST_USE static inline TenonStatus tenon_subgraph_infer(TenonCall *call,
                                                              const TenonGraph *graph,
                                                              const TenonValue *const *inputs,
                                                              const TenonValue **out_types)
{
    return call->host->subgraph_infer(call, graph, inputs, out_types);
}

/* In `run`: runs @graph; the outer values that it reads are passed for you. @out_values are good
 * until its next run, for which they may serve as @inputs. Fails as its nodes do, or with
 * CANCELLED. */
TENON_MUST_USE static inline TenonStatus tenon_subgraph_run(TenonCall *call,
                                                            const TenonGraph *graph,
                                                            const TenonValue *const *inputs,
                                                            const TenonValue **out_values)
{
    return call->host->subgraph_run(call, graph, inputs, out_values);
}

/* In `create`: @graph, a chain of nodes whose operators have a `span`, as one function and the
 * state to call it with. Fails with INVALID_GRAPH for any other graph. */
TENON_MUST_USE static inline TenonStatus tenon_subgraph_span(TenonCall *call,
                                                             const TenonGraph *graph,
                                                             TenonSpan *out_span,
                                                             const void **out_state)
{
    return call->host->subgraph_span(call, graph, out_span, out_state);
}

static inline TenonStatus tenon_span_task_(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = (const TenonCall *)context;

    (void)worker;
    call->op->span(call->state, end - begin, (const float *)call->inputs[0]->data + begin,
                   (float *)call->outputs[0]->data + begin);
    return TENON_OK;
}

/* A `run` for a float32 operator that has a `span`, on all threads. */
static inline TenonStatus tenon_run_span(TenonCall *call)
{
    return tenon_parallel_for(call, call->inputs[0]->n_elements, 16384, tenon_span_task_, call);
}

#endif
