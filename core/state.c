/* State between runs. Each has two sets of bytes: a run reads one and writes the other, and they
 * change places once it has succeeded. */
#include "options.h"
#include "session.h"

static const Operand *input_of(const TenonSession *session, const State *state)
{
    return session->model->graph->inputs->pdata[state->input];
}

/* Whether the session made @value's bytes, which nobody then changes while they are shared. */
static bool is_own(const TenonSession *session, const TenonValue *value)
{
    return value->owner && value->owner->charge.budget == session->budget;
}

/* Makes state->next a tensor like @type, on the spare bytes. */
static TenonStatus make_room(State *state, const TenonTensor *type)
{
    TENON_TRY(value_set_type_and_shape(&state->next, type));
    TENON_TRY(owner_reserve(&state->spare, tenon_tensor_n_bytes(&state->next.pub), false));
    state->next.pub.owner = g_steal_pointer(&state->spare);
    state->next.pub.data = state->next.pub.owner->bytes;
    return TENON_OK;
}

/* Lets go of @value's content, but keeps bytes that could serve again. */
static void recycle(const TenonSession *session, State *state, Value *value)
{
    if (!state->spare && is_numeric_tensor(&value->pub) && is_own(session, &value->pub) &&
        !value->pub.owner->finalize)
        state->spare = owner_ref(value->pub.owner);
    value_drop_content(value);
}

static void commit(const TenonSession *session, State *state)
{
    const TenonValue *next = &state->next.pub;

    recycle(session, state, &state->value);
    (void)value_set_shape(&state->value, next->rank, next->dims); /* @next has passed this */
    value_view(&state->value, next);
    value_drop_content(&state->next);
}

static TenonStatus stage(const TenonSession *session, State *state, const TenonValue *value)
{
    if (!is_numeric_tensor(value) || is_own(session, value)) {
        recycle(session, state, &state->next);
        return value_assign(&state->next, value);
    }
    TENON_TRY(make_room(state, value));
    memcpy(state->next.pub.data, value->data, tenon_tensor_n_bytes(value));
    return TENON_OK;
}

TenonStatus state_set(TenonSession *session, State *state, const Buffer *source)
{
    if (source->is_scattered) {
        TENON_TRY(make_room(state, &source->value.pub));
        buffer_gather(source, state->next.pub.data);
    } else {
        TENON_TRY(stage(session, state, &source->value.pub));
    }
    commit(session, state);
    state->is_fresh = false;
    return TENON_OK;
}

/* The size that a bound input gives the dim called @symbol; else 0. */
static int64_t find_size(const TenonSession *session, int64_t symbol)
{
    for (size_t i = 0; symbol != TENON_UNKNOWN && i < session->n_inputs; i++) {
        const TenonValue *type = session->model->graph->pub.inputs[i]->type;
        const TenonValue *bound = &session->inputs[i].buffer.value.pub;

        for (int axis = 0; axis < MIN(type->rank, bound->rank); axis++)
            if (type->dims[axis] == symbol)
                return bound->dims[axis];
    }
    return 0;
}

static TenonStatus stage_zeros(const TenonSession *session, State *state)
{
    TenonValue type = *input_of(session, state)->pub.type;
    int64_t dims[TENON_MAX_RANK];

    for (int axis = 0; axis < type.rank; axis++)
        dims[axis] = type.dims[axis] >= 0 ? type.dims[axis] : find_size(session, type.dims[axis]);
    type.dims = dims;
    if (type.kind != TENON_TENSOR)
        return value_assign(&state->next, &type);
    /* Nothing can stand for a tensor of unknown rank, or a map: states_give() asks for it. */
    TENON_TRY(value_set_type_and_shape(&state->next, &type));
    if (type.rank < 0)
        return TENON_OK;
    if (type.dtype == TENON_STRING)
        return value_allocate(&state->next);
    TENON_TRY(make_room(state, &type));
    memset(state->next.pub.data, 0, tenon_tensor_n_bytes(&state->next.pub));
    return TENON_OK;
}

static TenonStatus reset(const TenonSession *session, State *state)
{
    if (state->initial)
        TENON_TRY(value_assign(&state->next, state->initial));
    else if (state->value.pub.kind != TENON_MAP)
        TENON_TRY(stage_zeros(session, state));
    commit(session, state);
    state->is_fresh = true;
    return TENON_OK;
}

static TenonStatus add_state(TenonSession *session, guint input, guint output,
                             const TenonValue *initial)
{
    const Graph *graph = session->model->graph;
    const Operand *operand = graph->inputs->pdata[input];

    if (session->inputs[input].state)
        return fail(TENON_INVALID_ARGUMENT, "input '%s' is state twice", operand->pub.name);
    TENON_TRY(check_value(operand, graph->pub.outputs[output]->type, "the output for state",
                          operand->pub.name));
    if (initial)
        TENON_TRY(check_value(operand, initial, "the initial value of state", operand->pub.name));

    State *state = session->inputs[input].state = &session->states[session->n_states++];

    *state = (State){input, output, initial};
    value_init(&state->value);
    value_init(&state->next);
    session->outputs[output].is_state = true;
    TENON_TRY(value_set_type(&state->value, operand->pub.type));
    return reset(session, state);
}

/* Names may hold an '=' too, so @pair is cut at the first that leaves an input's name before it. */
static TenonStatus add_pair(TenonSession *session, const char *pair)
{
    TenonStatus status = fail(TENON_INVALID_ARGUMENT, "state '%s' is not like INPUT=OUTPUT", pair);
    guint input, output;

    for (const char *equals = pair; (equals = strchr(equals, '=')); equals++) {
        g_autofree char *name = g_strndup(pair, (gsize)(equals - pair));

        status = model_find_input(session->model, name, &input);
        if (status == TENON_OK) {
            TENON_TRY(model_find_output(session->model, equals + 1, &output));
            return add_state(session, input, output, NULL);
        }
    }
    return status;
}

TenonStatus states_init(TenonSession *session, const char *const *options)
{
    const Graph *graph = session->model->graph;
    const GArray *declared = graph->store->states;
    guint input;

    if (declared || options_get(options, "state", NULL))
        session->states = g_new(State, session->n_inputs);
    for (guint i = 0; declared && i < declared->len; i++) {
        const GraphState *state = &g_array_index(declared, GraphState, i);

        TENON_TRY(model_find_input(session->model, state->input->pub.name, &input));
        TENON_TRY(add_state(session, input, state->output_index, state->initial));
    }
    for (const char *pair; (pair = options_next(&options, "state"));)
        TENON_TRY(add_pair(session, pair));
    return TENON_OK;
}

void states_clear(TenonSession *session)
{
    for (size_t i = 0; i < session->n_states; i++) {
        value_clear(&session->states[i].value);
        value_clear(&session->states[i].next);
        owner_unref(session->states[i].spare);
    }
    g_free(session->states);
}

/* Whether zeros of a shape that the model leaves open stand in for it. */
static bool is_guessed(const TenonSession *session, const State *state)
{
    const TenonValue *type = input_of(session, state)->pub.type;

    return state->is_fresh && !state->initial && type->rank > 0 && !tenon_shape_is_known(type);
}

TenonStatus states_give(TenonSession *session)
{
    for (size_t i = 0; i < session->n_states; i++) {
        State *state = &session->states[i];
        const TenonOperand *input = &input_of(session, state)->pub;

        if (input->n_users == 0)
            continue;
        if (is_guessed(session, state))
            TENON_TRY(reset(session, state));
        if (!value_has_content(&state->value.pub))
            return fail(TENON_SHAPE_NOT_INFERABLE, "state '%s', %s, needs a first value",
                        input->name, type_describe(input->type, NULL));
        top_frame(session)->given[state->input] = &state->value.pub;
    }
    return TENON_OK;
}

TenonStatus states_aim(TenonSession *session)
{
    Frame *frame = top_frame(session);
    Plan *plan = frame->plans[0];

    for (size_t i = 0; i < session->n_states; i++) {
        State *state = &session->states[i];
        const TenonTensor *largest =
            frame->largest ? plan_output(frame->largest, state->output) : NULL;

        if (plan->aimable[state->output] == NO_SLOT)
            continue;
        if (largest)
            TENON_TRY(owner_reserve(&state->spare, tenon_tensor_n_bytes(largest), false));
        TENON_TRY(make_room(state, plan_output(plan, state->output)));
        plan_aim(plan, state->output, state->next.pub.data);
    }
    return TENON_OK;
}

TenonStatus states_stage(TenonSession *session)
{
    for (size_t i = 0; i < session->n_states; i++) {
        State *state = &session->states[i];
        const Operand *input = input_of(session, state);
        Value *result = &top_frame(session)->outputs[state->output];

        TENON_TRY(check_value(input, &result->pub, "the output for state", input->pub.name));
        /* The output shares the bytes that it was made in, so that they outlast a reset. */
        if (state->next.pub.data && state->next.pub.data == result->pub.data)
            value_view(result, &state->next.pub);
        else if (state->next.pub.data)
            memcpy(state->next.pub.data, result->pub.data, tenon_tensor_n_bytes(&result->pub));
        else
            TENON_TRY(stage(session, state, &result->pub));
    }
    return TENON_OK;
}

static TenonStatus explain_guess(const TenonSession *session, TenonStatus status)
{
    for (size_t i = 0; i < session->n_states; i++) {
        const State *state = &session->states[i];

        if (is_guessed(session, state) && state->value.pub.n_elements == 0)
            return fail(status, "%s (state '%s' started as %s: set it, or fix its shape)",
                        tenon_error_message(), input_of(session, state)->pub.name,
                        type_describe(&state->value.pub, NULL));
    }
    return status;
}

TenonStatus states_finish(TenonSession *session, TenonStatus status)
{
    for (size_t i = 0; i < session->n_states; i++) {
        State *state = &session->states[i];

        if (status == TENON_OK) {
            commit(session, state);
            state->is_fresh = false;
        } else {
            recycle(session, state, &state->next);
        }
    }
    return status == TENON_SHAPE_MISMATCH ? explain_guess(session, status) : status;
}

static TenonStatus find_state(const TenonSession *session, const char *name, State **out_state)
{
    guint index;

    TENON_TRY(model_find_input(session->model, name, &index));
    *out_state = session->inputs[index].state;
    return *out_state ? TENON_OK : fail(TENON_NOT_FOUND, "input '%s' is not state", name);
}

const TenonValue *tenon_session_get_state(const TenonSession *session, const char *name)
{
    State *state;

    return find_state(session, name, &state) == TENON_OK ? &state->value.pub : NULL;
}

TenonStatus tenon_session_set_state(TenonSession *session, const char *name,
                                    const TenonValue *value)
{
    State *state;

    TENON_TRY(find_state(session, name, &state));
    return tenon_session_bind(session, name, value);
}

TenonStatus tenon_session_reset_state(TenonSession *session, const char *name)
{
    g_auto(Turn) turn = {0};
    State *state;

    TENON_TRY(turn_begin(&turn, session));
    if (name) {
        TENON_TRY(find_state(session, name, &state));
        return reset(session, state);
    }
    for (size_t i = 0; i < session->n_states; i++)
        TENON_TRY(reset(session, &session->states[i]));
    return TENON_OK;
}
