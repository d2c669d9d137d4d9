/* Loop: runs a body until a count or a condition stops it, carrying values from turn to turn.
 *
 *   node   (count, condition, carried...) -> (carried..., stacked...)
 *   body   (turn, condition, carried...)  -> (condition, carried..., slices...) */
#include "common/container.h"
#include "common/shape.h"
#include "common/util.h"
#include "std_ops/control/control.h"
#include "std_ops/control/stack.h"
#include "std_ops/control/subgraph.h"

enum { COUNT, CONDITION, FIRST_CARRIED };

typedef struct {
    const TenonGraph *body;
    size_t n_carried;
    int64_t turn;
    bool goes_on;
    TenonTensor turn_input, condition_input; /* views of those two */
    const TenonValue **inputs, **results;    /* the body's */
    Wrapper *wrappers;                       /* for the carried values */
} Loop;

static size_t count_carried(const TenonCall *call)
{
    return MAX(call->n_inputs, FIRST_CARRIED) - FIRST_CARRIED;
}

/* One element for the body's @input: a scalar, unless the body declares a vector. */
static TenonTensor one_element(const TenonOperand *input, TenonDType dtype)
{
    static const int64_t one = 1;
    bool is_vector = input->type && input->type->kind == TENON_TENSOR && input->type->rank == 1;

    return (TenonTensor){TENON_VALUE_INIT, .dtype = dtype, .rank = is_vector, .dims = &one,
                         .n_elements = 1};
}

static TenonStatus loop_init(Loop *loop, TenonCall *call)
{
    const TenonGraph *body = tenon_attr(call, "body")->graph;

    *loop = (Loop){
        .body = body,
        .n_carried = count_carried(call),
        .turn_input = one_element(body->inputs[COUNT], TENON_I64),
        .condition_input = one_element(body->inputs[CONDITION], TENON_BOOL),
        .inputs = tenon_alloc(call, body->n_inputs, sizeof *loop->inputs),
        .results = tenon_alloc(call, body->n_outputs, sizeof *loop->results),
        .wrappers = tenon_alloc(call, body->n_inputs, sizeof *loop->wrappers),
    };
    if (!loop->inputs || !loop->results || !loop->wrappers)
        return TENON_OUT_OF_MEMORY;
    loop->inputs[COUNT] = &loop->turn_input;
    loop->inputs[CONDITION] = &loop->condition_input;
    return TENON_OK;
}

/* Infers the body for carried values of any shape, since they may change it in each turn. */
static TenonStatus infer_body(TenonCall *call, Loop *loop)
{
    for (size_t i = FIRST_CARRIED; i < call->n_inputs; i++) {
        const TenonValue *initial = call->inputs[i], *declared = loop->body->inputs[i]->type;
        bool wraps =
            declared && declared->kind == TENON_OPTIONAL && initial->kind != TENON_OPTIONAL;
        TenonValue *type = &loop->wrappers[i].optional;

        *type = wraps ? container_type(TENON_OPTIONAL, initial) : type_of(initial);
        loop->inputs[i] = type;
    }
    return tenon_subgraph_infer(call, loop->body, loop->inputs, NULL);
}

static TenonStatus loop_infer_types(TenonCall *call)
{
    size_t n_carried = count_carried(call);
    Loop loop;

    TENON_TRY(require_subgraph(call, "body", FIRST_CARRIED, FIRST_CARRIED + n_carried,
                               1 + MAX(call->n_outputs, n_carried)));
    TENON_TRY(loop_init(&loop, call));
    TENON_TRY(infer_body(call, &loop));

    const TenonValue *condition = loop.body->outputs[0]->type;

    if (!types_equal(condition, &loop.condition_input))
        return tenon_fail(call, TENON_TYPE_MISMATCH, "the body's condition must be bool, but is %s",
                          tenon_describe(call, condition));
    for (size_t i = 0; i < n_carried; i++)
        TENON_TRY(require_one_type(call, i, call->inputs[FIRST_CARRIED + i],
                                   loop.body->outputs[1 + i]->type));
    for (size_t i = 0; i < call->n_outputs; i++) {
        TenonValue type = type_of(loop.body->outputs[1 + i]->type);

        TENON_TRY(i < n_carried ? tenon_set_type(call, i, &type) : stack_set_type(call, i, &type));
    }
    return TENON_OK;
}

static TenonStatus loop_infer(TenonCall *call)
{
    const TenonGraph *body = tenon_attr(call, "body")->graph;

    TENON_TRY(require_scalar(call, COUNT, "the trip count"));
    TENON_TRY(require_scalar(call, CONDITION, "the condition"));
    for (size_t i = 0; i < call->n_outputs; i++) {
        const TenonValue *result = body->outputs[1 + i]->type;

        if (i < count_carried(call))
            TENON_TRY(set_shared_shape(call, i, call->inputs[FIRST_CARRIED + i], result));
        else
            TENON_TRY(stack_set_shape(call, i, result, (StackAxes){0, 1, {TENON_UNKNOWN}}));
    }
    return TENON_OK;
}

/* The carried values as they now stand. */
static const TenonValue *carried(const TenonCall *call, const Loop *loop, size_t index)
{
    return loop->turn == 0 ? call->inputs[FIRST_CARRIED + index] : loop->results[1 + index];
}

static TenonStatus feed_carried(const TenonCall *call, Loop *loop)
{
    for (size_t i = FIRST_CARRIED; i < loop->body->n_inputs; i++)
        TENON_TRY(value_adapt(call, carried(call, loop, i - FIRST_CARRIED),
                              loop->body->inputs[i]->type, &loop->wrappers[i], &loop->inputs[i]));
    return TENON_OK;
}

/* The body's condition counts even where the node has none of its own: exporters write a `for`
 * with a `break` in that way. */
static TenonStatus take_turn(TenonCall *call, Loop *loop, Stacks *stacks)
{
    TENON_TRY(feed_carried(call, loop));
    TENON_TRY(tenon_subgraph_run(call, loop->body, loop->inputs, loop->results));
    for (size_t i = loop->n_carried; i < call->n_outputs; i++)
        TENON_TRY(stacks_put(stacks, i, loop->turn, loop->results[1 + i]));

    const TenonTensor *condition = loop->results[0];

    if (condition->n_elements != 1)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the body's condition must have one element, but is %s",
                          tenon_describe(call, condition));
    loop->goes_on = tensor_int_at(condition, 0) != 0;
    loop->turn++;
    return TENON_OK;
}

static TenonStatus loop_run(TenonCall *call)
{
    const TenonTensor *count = tenon_input(call, COUNT), *condition = tenon_input(call, CONDITION);
    int64_t n_turns = count ? tensor_int_at(count, 0) : INT64_MAX;
    STACKS_AUTO stacks = {0};
    Loop loop;

    TENON_TRY(stacks_init(&stacks, call));
    TENON_TRY(loop_init(&loop, call));
    loop.turn_input.data = &loop.turn;
    loop.condition_input.data = &loop.goes_on;
    loop.goes_on = !condition || tensor_int_at(condition, 0) != 0;
    while (loop.goes_on && loop.turn < n_turns)
        TENON_TRY(take_turn(call, &loop, &stacks));

    if (loop.turn == 0 && call->n_outputs > loop.n_carried) {
        TENON_TRY(feed_carried(call, &loop));
        TENON_TRY(tenon_subgraph_infer(call, loop.body, loop.inputs, loop.results));
    }
    for (size_t i = 0; i < call->n_outputs; i++) {
        if (i < loop.n_carried)
            TENON_TRY(set_adapted_output(call, i, carried(call, &loop, i)));
        else
            TENON_TRY(stacks_emit(&stacks, i, loop.results[1 + i], (StackAxes){0, 1, {loop.turn}}));
    }
    return TENON_OK;
}

static const TenonOp loop_op = {
    TENON_OP_INIT,
    .name = "Loop",
    .signature = "M?: integers, cond?: bool, initial?...: any -> results...: any",
    .attributes = "body: graph",
    .traits = TENON_PARTIAL_INPUTS,
    .infer_types = loop_infer_types,
    .infer = loop_infer,
    .run = loop_run,
};

const TenonOp *const loop_ops[] = {&loop_op, NULL};
