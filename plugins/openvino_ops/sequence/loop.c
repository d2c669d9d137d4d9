/* Loop and TensorIterator: how a node states its port maps, and the types that follow from them.
 *
 * The node has the layer's inputs and outputs; Loop's first two are the trip count, which sets no
 * limit if it is negative, and the first condition. The attributes are:
 *
 *   body                 A graph with an input for each Parameter and an output for each Result.
 *                        Its inputs declare the Parameters' types.
 *   input_map            Seven integers for each <input> of <port_map>:
 *                            external, internal, axis, start, end, stride, part_size
 *                        `external` is a position among the node's inputs, and `internal` among
 *                        the body's. An entry without an axis has zeros for the last five: it is
 *                        part_size 0 that says so. One whose `external` is -1 is ignored.
 *   output_map           Likewise for each <output>, by positions among the node's outputs and the
 *                        body's.
 *   back_edges           Two integers for each edge: the body's output, then the body's input.
 *   current_iteration    Loop: the body's input with that purpose, or -1.
 *   execution_condition  Loop: the body's output with that purpose, or -1. */
#include "openvino_ops/sequence/loop.h"

#include "common/shape.h"
#include "common/util.h"
#include "openvino_ops/sequence/sequence.h"

#define RULE_LENGTH (sizeof(PortRule) / sizeof(int64_t))
/* Beyond any axis, and far from overflowing. */
#define MAX_POSITION (INT64_C(1) << 48)

static TenonStatus require_index(const TenonCall *call, const char *attr, const char *what,
                                 int64_t index, size_t n)
{
    if (index < 0 || (size_t)index >= n)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "%s names %s %" PRId64 ", but there are %zu", attr, what, index, n);
    return TENON_OK;
}

static TenonStatus rows_count(const TenonCall *call, const char *attr, size_t row_length,
                              size_t *out_n_rows)
{
    size_t n_values = tenon_attr(call, attr)->n_values;

    *out_n_rows = n_values / row_length;
    if (n_values % row_length != 0)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "%s must have %zu integers for each entry, but has %zu in all", attr,
                          row_length, n_values);
    return TENON_OK;
}

static TenonStatus rule_read(const TenonCall *call, const char *attr, size_t row, PortRule *rule)
{
    memcpy(rule, tenon_attr(call, attr)->ints + row * RULE_LENGTH, sizeof *rule);
    rule->start = MIN(MAX(rule->start, -MAX_POSITION), MAX_POSITION);
    rule->end = MIN(MAX(rule->end, -MAX_POSITION), MAX_POSITION);
    if (rule->part_size == 0)
        return TENON_OK;
    if (rule->part_size < 0 || rule->part_size > INT32_MAX || rule->stride == 0 ||
        rule->stride < -INT32_MAX || rule->stride > INT32_MAX || rule->axis < -TENON_MAX_RANK ||
        rule->axis >= TENON_MAX_RANK)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "entry %zu of %s cannot have axis %" PRId64 ", stride %" PRId64
                          " and part_size %" PRId64,
                          row, attr, rule->axis, rule->stride, rule->part_size);
    return TENON_OK;
}

static TenonStatus input_map_read(const TenonCall *call, Ports *ports)
{
    size_t n_rules;
    PortRule rule;

    TENON_TRY(rows_count(call, "input_map", RULE_LENGTH, &n_rules));
    for (size_t i = 0; i < n_rules; i++) {
        TENON_TRY(rule_read(call, "input_map", i, &rule));
        if (rule.external == -1)
            continue;
        TENON_TRY(require_index(call, "input_map", "input", rule.external, call->n_inputs));
        TENON_TRY(
            require_index(call, "input_map", "body input", rule.internal, ports->body->n_inputs));
        if (!call->inputs[rule.external])
            return tenon_fail(call, TENON_INVALID_GRAPH, "input %" PRId64 " may not be left out",
                              rule.external);
        if (ports->feeds[rule.internal].kind != FEED_NONE)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "input_map feeds body input %" PRId64 " twice", rule.internal);
        ports->feeds[rule.internal] = (Feed){rule.part_size ? FEED_SLICED : FEED_INVARIANT, rule};
        ports->has_slices |= rule.part_size > 0;
    }
    return TENON_OK;
}

static TenonStatus back_edges_read(const TenonCall *call, Ports *ports)
{
    const int64_t *edge = tenon_attr(call, "back_edges")->ints;
    size_t n_edges;

    TENON_TRY(rows_count(call, "back_edges", 2, &n_edges));
    for (size_t i = 0; i < n_edges; i++, edge += 2) {
        TENON_TRY(
            require_index(call, "back_edges", "body output", edge[0], ports->body->n_outputs));
        TENON_TRY(require_index(call, "back_edges", "body input", edge[1], ports->body->n_inputs));

        Feed *feed = &ports->feeds[edge[1]];

        /* A counter with no first value is the turn, whatever comes back to it. */
        if (feed->kind == FEED_NONE && ports->is_loop &&
            edge[1] == tenon_attr(call, "current_iteration")->i)
            continue;
        if (feed->kind != FEED_INVARIANT)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "a back edge leads to body input %" PRId64
                              ", which is sliced, has another, or has no first value",
                              edge[1]);
        feed->kind = FEED_CARRIED;
        feed->result = edge[0];
    }
    return TENON_OK;
}

static TenonStatus output_map_read(const TenonCall *call, Ports *ports)
{
    size_t n_rules;
    PortRule rule;

    for (size_t i = 0; i < call->n_outputs; i++)
        ports->gathered[i].external = -1;
    TENON_TRY(rows_count(call, "output_map", RULE_LENGTH, &n_rules));
    for (size_t i = 0; i < n_rules; i++) {
        TENON_TRY(rule_read(call, "output_map", i, &rule));
        if (rule.external == -1)
            continue;
        TENON_TRY(require_index(call, "output_map", "output", rule.external, call->n_outputs));
        TENON_TRY(require_index(call, "output_map", "body output", rule.internal,
                                ports->body->n_outputs));
        if (ports->gathered[rule.external].external != -1)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "output_map names output %" PRId64 " twice", rule.external);
        ports->gathered[rule.external] = rule;
    }
    for (size_t i = 0; i < call->n_outputs; i++)
        if (ports->gathered[i].external == -1)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "output_map leaves out output %zu", i);
    return TENON_OK;
}

static TenonStatus special_ports_read(const TenonCall *call, Ports *ports)
{
    int64_t turn = tenon_attr(call, "current_iteration")->i;

    ports->condition = tenon_attr(call, "execution_condition")->i;
    if (ports->condition != -1)
        TENON_TRY(require_index(call, "execution_condition", "body output", ports->condition,
                                ports->body->n_outputs));
    if (turn == -1)
        return TENON_OK;
    TENON_TRY(require_index(call, "current_iteration", "body input", turn, ports->body->n_inputs));
    if (ports->feeds[turn].kind == FEED_NONE || ports->feeds[turn].kind == FEED_INVARIANT)
        ports->feeds[turn].kind = FEED_TURN;
    return TENON_OK;
}

static TenonStatus ports_read(TenonCall *call, Ports *ports)
{
    const TenonGraph *body = tenon_attr(call, "body")->graph;

    *ports = (Ports){
        .body = body,
        .is_loop = call->op->data != NULL,
        .condition = -1,
        .feeds = tenon_alloc(call, body->n_inputs, sizeof *ports->feeds),
        .gathered = tenon_alloc(call, call->n_outputs, sizeof *ports->gathered),
    };
    if (!ports->feeds || !ports->gathered)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(input_map_read(call, ports));
    TENON_TRY(back_edges_read(call, ports));
    TENON_TRY(output_map_read(call, ports));
    if (ports->is_loop)
        TENON_TRY(special_ports_read(call, ports));
    for (size_t i = 0; i < body->n_inputs; i++)
        if (ports->feeds[i].kind == FEED_NONE)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "nothing feeds body input %zu", i);
    return TENON_OK;
}

const Feed *ports_carrier(const Ports *ports, size_t index)
{
    const PortRule *rule = &ports->gathered[index];
    TenonOperand *const *results = ports->body->outputs;

    for (size_t i = 0; rule->part_size == 0 && i < ports->body->n_inputs; i++)
        if (ports->feeds[i].kind == FEED_CARRIED &&
            results[ports->feeds[i].result] == results[rule->internal])
            return &ports->feeds[i];
    return NULL;
}

typedef struct {
    TenonTensor tensor;
    int64_t dims[TENON_MAX_RANK];
} TensorType;

/* What holds for the body's input @index in every turn. */
static TenonStatus feed_type(const TenonCall *call, const Ports *ports, size_t index,
                             TensorType *type)
{
    const Feed *feed = &ports->feeds[index];
    const TenonValue *declared = ports->body->inputs[index]->type;
    int axis;

    type->tensor = (TenonTensor){TENON_VALUE_INIT, .dims = type->dims};
    if (feed->kind == FEED_TURN) {
        type->tensor.dtype = declared->dtype ? declared->dtype : TENON_I64;
        type->tensor.rank = declared->rank == 1;
        type->dims[0] = 1;
        return TENON_OK;
    }

    const TenonTensor *x = call->inputs[feed->rule.external];
    bool may_change = feed->kind == FEED_CARRIED && !ports_make_scan(ports);

    type->tensor.dtype = x->dtype;
    type->tensor.rank = may_change && declared->rank != x->rank ? TENON_UNKNOWN : x->rank;
    for (int i = 0; i < x->rank; i++)
        type->dims[i] = may_change ? TENON_UNKNOWN : x->dims[i];
    if (feed->kind != FEED_SLICED || x->rank < 0)
        return TENON_OK;
    TENON_TRY(axis_resolve(call, feed->rule.axis, x->rank, &axis));
    if (x->dims[axis] > 0 && x->dims[axis] < feed->rule.part_size)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "axis %d of %s has no part of size %" PRId64,
                          axis, tenon_describe(call, x), feed->rule.part_size);
    type->dims[axis] = feed->rule.part_size;
    return TENON_OK;
}

/* A scalar and a vector of one element may stand for each other. */
static TenonStatus require_back_edge(const TenonCall *call, const TenonValue *from,
                                     const TenonValue *to)
{
    if (from->kind != TENON_TENSOR || from->dtype != to->dtype ||
        (from->rank != to->rank && MIN(from->rank, to->rank) >= 0 && from->rank + to->rank > 1))
        return tenon_fail(call, TENON_TYPE_MISMATCH, "a back edge cannot carry %s to %s",
                          tenon_describe(call, from), tenon_describe(call, to));
    return TENON_OK;
}

static TenonStatus loop_infer_types(TenonCall *call)
{
    Ports ports;

    TENON_TRY(ports_read(call, &ports));

    const TenonGraph *body = ports.body;
    TensorType *types = tenon_alloc(call, body->n_inputs, sizeof *types);
    const TenonValue **inputs = tenon_alloc(call, body->n_inputs, sizeof *inputs);

    if (!types || !inputs)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < body->n_inputs; i++) {
        TENON_TRY(feed_type(call, &ports, i, &types[i]));
        inputs[i] = &types[i].tensor;
    }
    TENON_TRY(tenon_subgraph_infer(call, body, inputs, NULL));
    for (size_t i = 0; i < body->n_inputs; i++)
        if (ports.feeds[i].kind == FEED_CARRIED)
            TENON_TRY(
                require_back_edge(call, body->outputs[ports.feeds[i].result]->type, inputs[i]));
    for (size_t i = 0; i < call->n_outputs; i++)
        TENON_TRY(tenon_set_dtype(call, i, body->outputs[ports.gathered[i].internal]->type->dtype));
    return TENON_OK;
}

/* As much as the body tells. The replacement finds the rest. */
static TenonStatus output_infer(TenonCall *call, const Ports *ports, size_t index)
{
    const PortRule *rule = &ports->gathered[index];
    const TenonTensor *result = ports->body->outputs[rule->internal]->type;
    const Feed *carrier = ports_carrier(ports, index);
    const TenonTensor *first = carrier ? call->inputs[carrier->rule.external] : result;
    int64_t dims[TENON_MAX_RANK];
    int rank = result->rank, axis;

    if (rank < 0 || first->rank != rank)
        return TENON_OK;
    for (int i = 0; i < rank; i++)
        dims[i] = result->dims[i] == first->dims[i] ? result->dims[i] : TENON_UNKNOWN;
    if (rule->part_size > 0) {
        rank = MAX(rank, 1);
        TENON_TRY(axis_resolve(call, rule->axis, rank, &axis));
        dims[axis] = TENON_UNKNOWN;
    }
    return tenon_set_shape(call, index, rank, dims);
}

static TenonStatus loop_infer(TenonCall *call)
{
    Ports ports;

    TENON_TRY(ports_read(call, &ports));
    for (size_t i = 0; i < call->n_outputs; i++)
        TENON_TRY(output_infer(call, &ports, i));
    return TENON_OK;
}

static TenonStatus loop_expand(TenonCall *call, TenonGraph *patch)
{
    Ports ports;

    TENON_TRY(ports_read(call, &ports));

    TenonStatus status = loop_lower_cell(call, patch, &ports);

    return status == TENON_DECLINED ? loop_lower(call, patch, &ports) : status;
}

#define MAP_ATTRIBUTES "body: graph, input_map?: ints, output_map?: ints, back_edges?: ints"
#define SHARED_FIELDS                                                                              \
    .traits = TENON_PARTIAL_INPUTS, .infer_types = loop_infer_types, .infer = loop_infer,          \
    .expand = loop_expand

static const TenonOp loop = {
    OPENVINO_OP("Loop"),
    .signature = "trip_count: integers, execution_condition: bool, inputs?...: tensor "
                 "-> outputs...: tensor",
    .attributes = MAP_ATTRIBUTES ", current_iteration: int = -1, execution_condition: int = -1",
    .data = &(const bool){true},
    SHARED_FIELDS,
};

static const TenonOp tensor_iterator = {
    OPENVINO_OP("TensorIterator"),
    .signature = "inputs?...: tensor -> outputs...: tensor",
    .attributes = MAP_ATTRIBUTES,
    SHARED_FIELDS,
};

const TenonOp *const openvino_loop_ops[] = {&loop, &tensor_iterator, NULL};
