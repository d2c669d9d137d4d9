/* Making sequences, and reading and editing them item by item. Items are shared, not copied. */
#include "std_ops/sequence/sequence.h"

#include "common/container.h"
#include "common/shape.h"

/* Reads the position at input @index, which may count from the end and must be below @n_places.
 * Without that input, it is the last place. */
static TenonStatus position_read(const TenonCall *call, size_t index, size_t n_places,
                                 size_t *out_position)
{
    const TenonTensor *given = tenon_input(call, index);
    int64_t n_items = (int64_t)call->inputs[0]->n_items;

    TENON_TRY(require_scalar(call, index, "the position"));

    int64_t position = given ? tensor_int_at(given, 0) : (int64_t)n_places - 1;

    if (position < -n_items || position >= (int64_t)n_places)
        return tenon_fail(call, TENON_INVALID_DATA,
                          "position %" PRId64 " is out of range for a sequence of %" PRId64
                          " items",
                          position, n_items);
    *out_position = position < 0 ? position + n_items : position;
    return TENON_OK;
}

static TenonStatus empty_infer_types(TenonCall *call)
{
    int64_t dtype = tenon_attr(call, "dtype")->i;

    if (dtype < TENON_F32 || dtype > TENON_I2)
        return tenon_fail(call, TENON_UNSUPPORTED_TYPE, "dtype %" PRId64 " is no element type",
                          dtype);
    return set_container_type(call, 0, TENON_SEQUENCE, &(TenonTensor){.dtype = (TenonDType)dtype});
}

TenonStatus infer_sequence_of_input(TenonCall *call)
{
    return set_container_type(call, 0, TENON_SEQUENCE, call->inputs[0]);
}

static TenonStatus construct_run(TenonCall *call)
{
    return set_items(call, 0, call->n_inputs, call->inputs);
}

TenonStatus infer_scalar(TenonCall *call)
{
    return tenon_set_shape(call, 0, 0, NULL);
}

static TenonStatus length_run(TenonCall *call)
{
    *(int64_t *)call->outputs[0]->data = (int64_t)call->inputs[0]->n_items;
    return TENON_OK;
}

TenonStatus infer_item_of_input(TenonCall *call)
{
    TenonValue type = type_of(call->inputs[0]->item_type);

    return tenon_set_type(call, 0, &type);
}

static TenonStatus at_run(TenonCall *call)
{
    const TenonValue *sequence = call->inputs[0];
    size_t position;

    TENON_TRY(position_read(call, 1, sequence->n_items, &position));
    return tenon_set_output(call, 0, sequence->items[position]);
}

static TenonStatus erase_infer_types(TenonCall *call)
{
    return set_container_type(call, 0, TENON_SEQUENCE, call->inputs[0]->item_type);
}

static TenonStatus insert_infer_types(TenonCall *call)
{
    const TenonValue *sequence = call->inputs[0], *item = call->inputs[1];

    if (!types_equal(sequence->item_type, item))
        return tenon_fail(call, TENON_TYPE_MISMATCH, "%s cannot go into %s",
                          tenon_describe(call, item), tenon_describe(call, sequence));
    return erase_infer_types(call);
}

/* Sets the output to the input sequence with @inserted before @position or, if that is NULL,
 * without the item there. */
static TenonStatus set_edited(TenonCall *call, size_t position, const TenonValue *inserted)
{
    const TenonValue *sequence = call->inputs[0];
    const TenonValue **items = tenon_alloc(call, sequence->n_items + 1, sizeof *items);
    size_t rest = inserted ? position : position + 1, n_rest = sequence->n_items - rest;
    size_t n_first = inserted ? position + 1 : position;

    if (!items)
        return TENON_OUT_OF_MEMORY;
    if (position > 0)
        memcpy(items, sequence->items, position * sizeof *items);
    items[position] = inserted;
    if (n_rest > 0)
        memcpy(items + n_first, sequence->items + rest, n_rest * sizeof *items);
    return set_items(call, 0, n_first + n_rest, items);
}

static TenonStatus insert_run(TenonCall *call)
{
    size_t position;

    TENON_TRY(position_read(call, 2, call->inputs[0]->n_items + 1, &position));
    if (position == call->inputs[0]->n_items)
        return tenon_set_appended(call, 0, call->inputs[0], call->inputs[1]);
    return set_edited(call, position, call->inputs[1]);
}

static TenonStatus erase_run(TenonCall *call)
{
    const TenonValue *sequence = call->inputs[0];
    size_t position;

    TENON_TRY(position_read(call, 1, sequence->n_items, &position));

    size_t n_left = sequence->n_items - 1;

    if (position == 0 || position == n_left)
        return set_shared_items(call, 0, n_left, sequence->items + (position == 0),
                                sequence->owner);
    return set_edited(call, position, NULL);
}

static const TenonOp empty_op = {
    TENON_OP_INIT,
    .name = "SequenceEmpty",
    .since = 11,
    .signature = "-> output: sequence",
    .attributes = "dtype: int = 1",
    .traits = TENON_PURE,
    .infer_types = empty_infer_types,
    .run = construct_run,
};

static const TenonOp construct_op = {
    TENON_OP_INIT,        .name = "SequenceConstruct",
    .since = 11,          .signature = "inputs...: T -> output: sequence",
    .traits = TENON_PURE, .infer_types = infer_sequence_of_input,
    .run = construct_run,
};

static const TenonOp length_op = {
    TENON_OP_INIT,
    .name = "SequenceLength",
    .since = 11,
    .signature = "input: sequence -> length: int64",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = infer_scalar,
    .run = length_run,
};

static const TenonOp at_op = {
    TENON_OP_INIT,        .name = "SequenceAt",
    .since = 11,          .signature = "input: sequence, position: int32|int64 -> item: any",
    .traits = TENON_PURE, .infer_types = infer_item_of_input,
    .run = at_run,
};

static const TenonOp insert_op = {
    TENON_OP_INIT,
    .name = "SequenceInsert",
    .since = 11,
    .signature = "input: sequence, item: any, position?: int32|int64 -> output: sequence",
    .traits = TENON_PURE,
    .infer_types = insert_infer_types,
    .run = insert_run,
};

static const TenonOp erase_op = {
    TENON_OP_INIT,
    .name = "SequenceErase",
    .since = 11,
    .signature = "input: sequence, position?: int32|int64 -> output: sequence",
    .traits = TENON_PURE,
    .infer_types = erase_infer_types,
    .run = erase_run,
};

const TenonOp *const sequence_ops[] = {&empty_op,  &construct_op, &length_op, &at_op,
                                       &insert_op, &erase_op,     NULL};
