/* Replaces a TensorIterator by the standard Scan, and a Loop by the standard Loop.
 *
 * A sliced input is cut beforehand into its parts, side by side along a new axis. A concatenated
 * output is stacked along a new first axis, and joined afterwards. */
#include <stdlib.h>

#include "openvino_ops/lowering.h"
#include "openvino_ops/sequence/loop.h"

/* The standard node under construction. */
typedef struct {
    TenonCall *call;
    const Ports *ports;
    TenonGraph *patch, *body;
    TenonNode *node;
    bool is_scan;
    TenonOperand **feeds, **results; /* of the original body, as it stands in the new one */
} Builder;

static TenonOperand *integer(TenonGraph *graph, int64_t value)
{
    return tenon_graph_add_constant(
        graph, NULL, &(TenonValue){TENON_VALUE_INIT, .dtype = TENON_I64, .data = &value});
}

static TenonOperand *plus(TenonGraph *graph, TenonOperand *x, int64_t addend)
{
    return APPLY(graph, "Add", x, integer(graph, addend));
}

/* For each turn, a row of the positions that its part of @x has along the axis. `start` and `end`
 * are both included. */
static TenonOperand *part_positions(TenonGraph *patch, TenonOperand *x, const PortRule *rule)
{
    TenonOperand *dim = APPLY(patch, "Squeeze", dim_of(patch, x, rule->axis)),
                 *zero = integer(patch, 0);
    TenonOperand *start = plus(patch, rule->start < 0 ? dim : zero, rule->start);
    TenonOperand *end = plus(patch, rule->end < 0 ? dim : zero, rule->end);
    TenonOperand *lowest = APPLY(patch, "Max", APPLY(patch, "Min", start, end), zero);
    TenonOperand *last = APPLY(patch, "Min", APPLY(patch, "Max", start, end), plus(patch, dim, -1));
    TenonOperand *highest = plus(patch, last, 1 - rule->part_size);
    TenonOperand *stride = integer(patch, rule->stride);
    TenonOperand *firsts = rule->stride > 0
                               ? APPLY(patch, "Range", lowest, plus(patch, highest, 1), stride)
                               : APPLY(patch, "Range", highest, plus(patch, lowest, -1), stride);

    return APPLY(patch, "Add", APPLY(patch, "Unsqueeze", firsts, INTS(patch, 1)),
                 APPLY(patch, "Range", zero, integer(patch, rule->part_size), integer(patch, 1)));
}

TenonOperand *parts_cut(TenonGraph *patch, const PortRule *rule, TenonOperand *x)
{
    return lower_gather(patch, x, part_positions(patch, x, rule), rule->axis);
}

static TenonOperand *outer_input(const Builder *builder, const Feed *feed)
{
    return builder->call->node->inputs[feed->rule.external];
}

/* Appends @x to the node's inputs, and returns what the body sees of it. */
static TenonOperand *pass_in(const Builder *builder, TenonOperand *x)
{
    tenon_node_set_input(builder->node, builder->node->n_inputs, x);
    return tenon_graph_add_input(builder->body, NULL, NULL);
}

/* Whether output @index is a last value that no back edge carries. */
static bool is_last_value(const Ports *ports, size_t index)
{
    return ports->gathered[index].part_size == 0 && !ports_carrier(ports, index);
}

/* A Loop carries such a value in a variable of its own; a Scan stacks it. */
static bool needs_variable(const Builder *builder, size_t index)
{
    return !builder->is_scan && is_last_value(builder->ports, index);
}

static const TenonTensor *result_type(const Ports *ports, size_t output)
{
    return ports->body->outputs[ports->gathered[output].internal]->type;
}

/* What a last value is if there is no turn: zeros, with 0 for each unknown dim. */
static TenonOperand *zeros_like(TenonGraph *patch, const TenonTensor *type)
{
    int64_t dims[TENON_MAX_RANK] = {0};

    for (int axis = 0; axis < type->rank; axis++)
        dims[axis] = MAX(type->dims[axis], 0);
    return APPLY(patch, "Expand", lower_scalar(patch, type->dtype, 0),
                 lower_ints(patch, type->rank < 0 ? 1 : type->rank, dims));
}

static void variables_pass_in(const Builder *builder)
{
    const Ports *ports = builder->ports;

    for (size_t i = 0; i < ports->body->n_inputs; i++) {
        if (ports->feeds[i].kind == FEED_CARRIED)
            builder->feeds[i] = pass_in(builder, outer_input(builder, &ports->feeds[i]));
        else if (ports->feeds[i].kind == FEED_INVARIANT)
            builder->feeds[i] = outer_input(builder, &ports->feeds[i]);
    }
    for (size_t i = 0; i < builder->call->n_outputs; i++)
        if (needs_variable(builder, i))
            pass_in(builder, zeros_like(builder->patch, result_type(ports, i)));
}

static TenonStatus scan_inputs_build(const Builder *builder)
{
    const Ports *ports = builder->ports;
    int64_t *axes = tenon_alloc(builder->call, ports->body->n_inputs, sizeof *axes);
    size_t n_scanned = 0;

    if (!axes)
        return TENON_OUT_OF_MEMORY;
    variables_pass_in(builder);
    for (size_t i = 0; i < ports->body->n_inputs; i++) {
        const PortRule *rule = &ports->feeds[i].rule;

        if (ports->feeds[i].kind != FEED_SLICED)
            continue;
        builder->feeds[i] = pass_in(
            builder, parts_cut(builder->patch, rule, outer_input(builder, &ports->feeds[i])));
        axes[n_scanned++] = rule->axis - (rule->axis < 0);
    }
    tenon_node_set_int(builder->node, "num_scan_inputs", (int64_t)n_scanned);
    tenon_node_set_ints(builder->node, "scan_input_axes", n_scanned, axes);
    return TENON_OK;
}

/* A TensorIterator that slices nothing takes as many turns as a concatenated output has parts. */
static int64_t turns_from_outputs(const TenonCall *call, const Ports *ports)
{
    for (size_t i = 0; i < call->n_outputs; i++) {
        const PortRule *rule = &ports->gathered[i];

        if (rule->part_size > 0)
            return llabs(rule->end - rule->start) / rule->part_size;
    }
    return 1;
}

static TenonOperand *trip_count(const Builder *builder)
{
    TenonGraph *patch = builder->patch;

    if (!builder->ports->is_loop)
        return integer(patch, turns_from_outputs(builder->call, builder->ports));

    TenonOperand *count =
        lower_cast(patch, builder->call->node->inputs[LOOP_TRIP_COUNT], TENON_I64);

    return APPLY(patch, "Where", APPLY(patch, "Less", count, integer(patch, 0)),
                 integer(patch, INT64_MAX), count);
}

/* The loop also ends with the shortest of its sliced inputs. */
static void loop_inputs_build(const Builder *builder)
{
    const Ports *ports = builder->ports;
    TenonGraph *patch = builder->patch, *body = builder->body;
    TenonOperand *count = trip_count(builder), *turn = pass_in(builder, count);

    pass_in(builder, ports->is_loop ? builder->call->node->inputs[LOOP_CONDITION]
                                    : lower_scalar(patch, TENON_BOOL, 1));
    variables_pass_in(builder);
    for (size_t i = 0; i < ports->body->n_inputs; i++) {
        const Feed *feed = &ports->feeds[i];
        const TenonTensor *type = ports->body->inputs[i]->type;

        if (feed->kind == FEED_TURN) {
            builder->feeds[i] = lower_reshape(body, lower_cast(body, turn, type->dtype),
                                              lower_ints(body, type->rank, type->dims));
        } else if (feed->kind == FEED_SLICED) {
            TenonOperand *x = outer_input(builder, feed);
            TenonOperand *positions = part_positions(patch, x, &feed->rule);

            builder->feeds[i] =
                lower_gather(body, x, lower_gather(body, positions, turn, 0), feed->rule.axis);
            count =
                APPLY(patch, "Min", count, APPLY(patch, "Squeeze", dim_of(patch, positions, 0)));
        }
    }
    tenon_node_set_input(builder->node, LOOP_TRIP_COUNT, count);
}

/* What comes back to the body's input @index, as a scalar or a vector if that is one. */
static TenonOperand *carried_result(const Builder *builder, size_t index)
{
    const Ports *ports = builder->ports;
    size_t result = ports->feeds[index].result;
    int from = ports->body->outputs[result]->type->rank;
    int to = ports->body->inputs[index]->type->rank;

    if (from == to || from < 0 || to < 0)
        return builder->results[result];
    return lower_reshape(builder->body, builder->results[result],
                         lower_ints(builder->body, to, &(int64_t){1}));
}

/* Appends @y to the body's outputs, and returns the node's output that it leads to. */
static TenonOperand *pass_out(const Builder *builder, TenonOperand *y)
{
    tenon_graph_add_output(builder->body, y, NULL);
    return builder->node->outputs[builder->body->n_outputs - 1 - !builder->is_scan];
}

TenonStatus parts_join(const TenonCall *call, TenonGraph *patch, const PortRule *rule,
                       const TenonTensor *part, TenonOperand **stack)
{
    TenonOperand *y = *stack;
    int64_t perm[TENON_MAX_RANK + 1];
    int axis = 0;

    if (rule->axis != 0 && part->rank < 0)
        return tenon_fail(call, TENON_UNSUPPORTED_OPERATOR,
                          "output %" PRId64 " joins parts of unknown rank along axis %" PRId64,
                          rule->external, rule->axis);
    TENON_TRY(axis_resolve(call, rule->axis, MAX(part->rank, 1), &axis));
    if (rule->stride < 0)
        y = APPLY(patch, "Slice", y, INTS(patch, -1), INTS(patch, INT64_MIN), INTS(patch, 0),
                  INTS(patch, -1));
    for (int i = 0; i <= part->rank; i++)
        perm[i] = i < axis ? i + 1 : i == axis ? 0 : i;
    if (axis > 0)
        y = lower_transpose(patch, y, part->rank + 1, perm);

    /* A product, since the stack of scalars has only one of the two axes. */
    TenonOperand *length = APPLY(patch, "ReduceProd", lower_dims(patch, y, axis, axis + 2));
    TenonOperand *dims = JOIN(patch, lower_dims(patch, y, 0, axis), length,
                              lower_dims(patch, y, axis + 2, TENON_MAX_RANK));

    *stack = lower_reshape(patch, y, dims);
    return TENON_OK;
}

/* Passes out the variables, in the order in which they came in, and then what is stacked. */
static TenonStatus outputs_build(const Builder *builder)
{
    const TenonCall *call = builder->call;
    const Ports *ports = builder->ports;
    TenonGraph *patch = builder->patch;

    for (size_t i = 0; i < ports->body->n_inputs; i++) {
        if (ports->feeds[i].kind != FEED_CARRIED)
            continue;

        TenonOperand *y = pass_out(builder, carried_result(builder, i));

        for (size_t output = 0; output < call->n_outputs; output++)
            if (ports_carrier(ports, output) == &ports->feeds[i])
                lower_output(call, patch, output, y);
    }
    for (size_t i = 0; i < call->n_outputs; i++)
        if (needs_variable(builder, i))
            lower_output(call, patch, i,
                         pass_out(builder, builder->results[ports->gathered[i].internal]));
    for (size_t i = 0; i < call->n_outputs; i++) {
        const PortRule *rule = &ports->gathered[i];

        if (needs_variable(builder, i) || ports_carrier(ports, i))
            continue;

        TenonOperand *y = pass_out(builder, builder->results[rule->internal]);

        if (rule->part_size > 0)
            TENON_TRY(parts_join(call, patch, rule, result_type(ports, i), &y));
        else
            y = lower_gather(patch, y, integer(patch, -1), 0);
        lower_output(call, patch, i, y);
    }
    return TENON_OK;
}

static size_t count_results(const TenonCall *call, const Ports *ports)
{
    size_t n = 0;

    for (size_t i = 0; i < ports->body->n_inputs; i++)
        n += ports->feeds[i].kind == FEED_CARRIED;
    for (size_t i = 0; i < call->n_outputs; i++)
        n += !ports_carrier(ports, i);
    return n;
}

TenonStatus loop_lower(TenonCall *call, TenonGraph *patch, const Ports *ports)
{
    Builder builder = {
        .call = call,
        .ports = ports,
        .patch = patch,
        .is_scan = ports_make_scan(ports),
        .feeds = tenon_alloc(call, ports->body->n_inputs, sizeof *builder.feeds),
        .results = tenon_alloc(call, ports->body->n_outputs, sizeof *builder.results),
    };

    if (!builder.feeds || !builder.results)
        return TENON_OUT_OF_MEMORY;
    builder.node =
        tenon_graph_add_node(patch, builder.is_scan ? "Scan" : "Loop", TENON_NEWEST_OPSET, NULL, 0,
                             NULL, count_results(call, ports), NULL);
    builder.body = tenon_node_add_subgraph(builder.node, "body");
    if (builder.is_scan)
        TENON_TRY(scan_inputs_build(&builder));
    else
        loop_inputs_build(&builder);
    tenon_graph_inline(builder.body, ports->body, builder.feeds, builder.results);
    if (!builder.is_scan)
        tenon_graph_add_output(builder.body,
                               ports->condition < 0 ? builder.body->inputs[LOOP_CONDITION]
                                                    : builder.results[ports->condition],
                               NULL);
    return outputs_build(&builder);
}
