/* The host's buffers for inputs and outputs: used where they lie if they can be, else copied. */
#include "session.h"

static bool lies_in_arena(const TenonSession *session, const Buffer *buffer)
{
    const Frame *frame = top_frame(session);

    return buffer->first < buffer->last && (frame_overwrites(frame, (void *)buffer->first) ||
                                            frame_overwrites(frame, (char *)buffer->last - 1));
}

/* Turns @buffer into a dense copy of itself. */
static TenonStatus detach(Buffer *buffer)
{
    g_auto(Value) copy;

    value_init(&copy);
    TENON_TRY(value_set_type_and_shape(&copy, &buffer->value.pub));
    TENON_TRY(value_allocate(&copy));
    buffer_gather(buffer, copy.pub.data);
    return buffer_set(buffer, &copy.pub, NULL);
}

static TenonStatus bind_input(TenonSession *session, guint index, const TenonValue *value,
                              const int64_t *byte_strides)
{
    const Operand *operand = session->model->graph->inputs->pdata[index];
    Input *input = &session->inputs[index];
    TenonStatus status = buffer_set(&input->buffer, value, byte_strides);

    if (status != TENON_OK)
        return error_in(status, "input '%s'", operand->pub.name);
    TENON_TRY(check_input(operand, &input->buffer.value.pub));
    if (input->state)
        return state_set(session, input->state, &input->buffer);
    return lies_in_arena(session, &input->buffer) ? detach(&input->buffer) : TENON_OK;
}

TenonStatus tenon_session_bind_strided(TenonSession *session, const char *name,
                                       const TenonTensor *tensor, const int64_t *byte_strides)
{
    g_auto(Turn) turn = {0};
    guint index;

    TENON_TRY(turn_begin(&turn, session));
    TENON_TRY(model_find_input(session->model, name, &index));

    TenonStatus status = bind_input(session, index, tensor, byte_strides);

    if (status != TENON_OK || session->inputs[index].state)
        value_clear(&session->inputs[index].buffer.value);
    return status;
}

TenonStatus tenon_session_bind(TenonSession *session, const char *name, const TenonValue *value)
{
    return tenon_session_bind_strided(session, name, value, NULL);
}

static TenonStatus bind_output(TenonSession *session, guint index, const TenonTensor *tensor,
                               const int64_t *byte_strides)
{
    const char *name = tenon_model_output_name(session->model, index);
    Buffer *buffer = &session->outputs[index].buffer;

    session->outputs[index].has_strides = byte_strides != NULL;
    TENON_TRY(error_in(buffer_set(buffer, tensor, byte_strides), "output '%s'", name));
    TENON_TRY(check_value(session->model->graph->exit->inputs[index], &buffer->value.pub, "output",
                          name));
    if (!is_numeric_tensor(&buffer->value.pub))
        return fail(TENON_TYPE_MISMATCH, "output '%s' is %s, which a buffer cannot hold", name,
                    type_describe(&buffer->value.pub, NULL));
    if (lies_in_arena(session, buffer))
        return fail(TENON_INVALID_ARGUMENT, "the buffer for output '%s' lies in the arena", name);
    return TENON_OK;
}

TenonStatus tenon_session_bind_output_strided(TenonSession *session, const char *name,
                                              const TenonTensor *buffer,
                                              const int64_t *byte_strides)
{
    g_auto(Turn) turn = {0};
    guint index;

    TENON_TRY(turn_begin(&turn, session));
    TENON_TRY(model_find_output(session->model, name, &index));

    TenonStatus status = buffer ? bind_output(session, index, buffer, byte_strides) : TENON_OK;

    if (status != TENON_OK || !buffer)
        value_clear(&session->outputs[index].buffer.value);
    return status;
}

TenonStatus tenon_session_bind_output(TenonSession *session, const char *name,
                                      const TenonTensor *buffer)
{
    return tenon_session_bind_output_strided(session, name, buffer, NULL);
}

/* The pitch at which operators may work in @buffer, or 0. */
static size_t usable_pitch(const TenonSession *session, const Buffer *buffer)
{
    const TenonTensor *tensor = &buffer->value.pub;

    if (buffer->pitch == 0 || session->reuse == REUSE_NONE || lies_in_arena(session, buffer))
        return 0;
    return tenon_tensor_pitch(tensor) * tenon_dtype_size(tensor->dtype) >= MIN_PITCHED_ROW_BYTES
               ? buffer->pitch
               : 0;
}

static TenonStatus give_scattered(TenonSession *session, size_t index)
{
    Frame *frame = top_frame(session);
    const Slot *slot = &frame->program->slots[index];
    Input *input = &session->inputs[index];
    const TenonTensor *bound = &input->buffer.value.pub;

    TENON_TRY(value_set_type_and_shape(&input->view, bound));
    frame->given[index] = &input->view.pub;
    if (!slot->needs_dense && slot->last_use < frame->program->n_steps)
        frame->pitches[index] = usable_pitch(session, &input->buffer);
    if (frame->pitches[index] != 0) {
        input->view.pub.data = bound->data;
        return TENON_OK;
    }
    TENON_TRY(owner_reserve(&input->gathered, tenon_tensor_n_bytes(bound), false));
    buffer_gather(&input->buffer, input->gathered->bytes);
    input->view.pub.data = input->gathered->bytes;
    return TENON_OK;
}

static TenonStatus give_input(TenonSession *session, size_t index)
{
    const TenonGraph *graph = &session->model->graph->pub;
    const TenonOperand *operand = graph->inputs[index];
    const Buffer *buffer = &session->inputs[index].buffer;
    Frame *frame = top_frame(session);

    frame->given[index] = operand->type;
    frame->pitches[index] = 0;
    if (operand->n_users == 0 || session->inputs[index].state)
        return TENON_OK;
    if (!value_has_content(&buffer->value.pub))
        return fail(TENON_INVALID_ARGUMENT, "input '%s', %s, is not bound", operand->name,
                    graph_describe(graph, operand->type));
    frame->given[index] = &buffer->value.pub;
    if (buffer->is_scattered)
        TENON_TRY(give_scattered(session, index));
    if (session->check == CHECK_OFF)
        return TENON_OK;

    TenonValue given = *frame->given[index];

    given.pitch = frame->pitches[index];
    return check_numbers(session->check, &given, "input", operand->name);
}

static bool overlaps_an_input(const TenonSession *session, const Buffer *buffer)
{
    for (size_t i = 0; i < session->n_inputs; i++)
        if (buffer_overlaps(&session->inputs[i].buffer, buffer->first, buffer->last))
            return true;
    return false;
}

TenonStatus bindings_give(TenonSession *session)
{
    size_t *pitches = top_frame(session)->pitches + session->n_inputs;

    for (size_t i = 0; i < session->n_inputs; i++)
        TENON_TRY(give_input(session, i));
    for (size_t i = 0; i < session->n_outputs; i++) {
        Output *output = &session->outputs[i];

        output->is_direct = output->buffer.value.pub.data && !output->is_state &&
                            !overlaps_an_input(session, &output->buffer);
        pitches[i] = output->is_direct ? usable_pitch(session, &output->buffer) : 0;
    }
    return TENON_OK;
}

static TenonStatus check_room(const TenonSession *session, size_t index, const TenonTensor *result)
{
    const Output *output = &session->outputs[index];
    const TenonTensor *room = &output->buffer.value.pub;

    if (output->has_strides ? shapes_equal(result, room) : result->n_elements <= room->n_elements)
        return TENON_OK;
    return fail(TENON_SHAPE_MISMATCH, "output '%s' is %s, but its buffer is %s",
                tenon_model_output_name(session->model, index), type_describe(result, NULL),
                type_describe(room, NULL));
}

TenonStatus bindings_aim(TenonSession *session)
{
    Plan *plan = top_frame(session)->plans[0];

    for (size_t i = 0; i < session->n_outputs; i++) {
        Output *output = &session->outputs[i];
        const Buffer *buffer = &output->buffer;
        const TenonTensor *result = buffer->value.pub.data ? plan_output(plan, i) : NULL;
        bool suits = output->is_direct && result && (!buffer->is_scattered || result->pitch != 0);

        if (result)
            TENON_TRY(check_room(session, i, result));
        output->is_direct = plan_aim(plan, i, suits ? buffer->value.pub.data : NULL);
    }
    return TENON_OK;
}

TenonStatus bindings_deliver(TenonSession *session)
{
    for (size_t i = 0; i < session->n_outputs; i++) {
        const Buffer *buffer = &session->outputs[i].buffer;
        Value *result = &top_frame(session)->outputs[i];

        if (!buffer->value.pub.data || session->outputs[i].is_direct)
            continue;
        TENON_TRY(check_room(session, i, &result->pub));
        if (buffer->is_scattered)
            buffer_scatter(buffer, result->pub.data);
        else if (result->pub.n_elements > 0)
            memmove(buffer->value.pub.data, result->pub.data, tenon_tensor_n_bytes(&result->pub));
        value_drop_content(result);
        result->pub.data = buffer->is_scattered ? NULL : buffer->value.pub.data;
    }
    return TENON_OK;
}
