/* A session's arenas: their size, whose memory they are, and giving them back. */
#include "allowance.h"
#include "options.h"
#include "session.h"

/* Smaller inputs add too little to a plan's allowance to be worth a second try. */
#define MIN_AWAITED_ELEMENTS 16384

TenonStatus session_limit_memory(TenonSession *session, const char *const *options)
{
    size_t n_bytes = SIZE_MAX;

    TENON_TRY(options_bytes(options, "memory_limit", &n_bytes));
    session->budget = budget_new(n_bytes);
    return TENON_OK;
}

/* Gives the top frame the inputs' largest shapes, or else the model's. Returns an input whose
 * shape is still open, or NULL. */
static const TenonOperand *give_types(TenonSession *session, bool are_largest)
{
    const TenonOperand *open = NULL;
    Frame *frame = top_frame(session);

    memset(frame->pitches, 0, (session->n_inputs + session->n_outputs) * sizeof *frame->pitches);
    for (size_t i = session->n_inputs; i-- > 0;) {
        const TenonOperand *input = session->model->graph->pub.inputs[i];
        const TenonValue *largest = &session->inputs[i].largest.pub;

        frame->given[i] = are_largest && largest->rank >= 0 ? largest : input->type;
        if (input->n_users > 0 && !tenon_shape_is_known(frame->given[i]) &&
            !(are_largest && input->type->kind != TENON_TENSOR))
            open = input;
    }
    return open;
}

/* Any model can declare large inputs, so they add to a plan's allowance only once they are bound. A
 * plan that is beyond it without them is left to the first run. */
TenonStatus session_plan_ahead(TenonSession *session)
{
    Frame *frame = top_frame(session);
    TenonStatus status = give_types(session, false) ? TENON_OK : frame_plan(frame);

    for (size_t i = 0; status == TENON_LIMIT_EXCEEDED && i < session->n_inputs; i++)
        if (frame->given[i]->n_elements >= MIN_AWAITED_ELEMENTS)
            return TENON_OK;
    return status;
}

/* An input whose open dims the host has stretched counts as if it were bound. */
static TenonStatus plan_largest(TenonSession *session)
{
    const Graph *graph = session->model->graph;
    g_auto(Allowance) allowance =
        allowance_begin(graph->store->runtime, graph->store->n_model_bytes);

    for (size_t i = 0; i < session->n_inputs; i++) {
        const TenonValue *declared = graph->pub.inputs[i]->type;
        const TenonValue *largest = &session->inputs[i].largest.pub;
        bool is_stretched = false;

        for (int axis = 0; axis < largest->rank; axis++)
            is_stretched |=
                largest->dims[axis] > 1 && (declared->rank < 0 || declared->dims[axis] < 0);
        if (is_stretched)
            allowance_raise(&allowance, tenon_tensor_n_bytes(largest));
    }
    return allowance_explain(&allowance, frame_plan(top_frame(session)), "planning");
}

static TenonStatus read_largest(TenonSession *session, const char *option)
{
    const Graph *graph = session->model->graph;
    const char *equals = strrchr(option, '=');
    guint index;

    if (!equals)
        return fail(TENON_INVALID_ARGUMENT, "max_shape '%s' is not like NAME=8x3x512x512", option);

    g_autofree char *name = g_strndup(option, (gsize)(equals - option));

    TENON_TRY(model_find_input(session->model, name, &index));

    const Operand *input = graph->inputs->pdata[index];
    Value *largest = &session->inputs[index].largest;

    largest->pub.dtype = input->pub.type->dtype;
    TENON_TRY(parse_shape(equals + 1, largest));
    TENON_TRY(check_value(input, &largest->pub, "the max_shape of input", name));
    value_merge_shape(largest, input->pub.type);
    return TENON_OK;
}

TenonStatus session_plan_largest(TenonSession *session, const char *const *options)
{
    if (!options_get(options, "max_shape", NULL))
        return TENON_OK;
    for (const char *option; (option = options_next(&options, "max_shape"));)
        TENON_TRY(read_largest(session, option));

    const TenonOperand *open = give_types(session, true);

    if (open)
        return fail(TENON_SHAPE_NOT_INFERABLE, "input '%s', %s, needs a max_shape for each dim",
                    open->name, graph_describe(&session->model->graph->pub, open->type));
    TENON_TRY(error_in(plan_largest(session), "at the max_shape"));
    for (size_t i = 0; i < session->model->n_programs; i++) {
        Frame *frame = session->frames[i];

        if (frame) {
            frame->largest = g_steal_pointer(&frame->plans[0]);
            frame_trim(frame);
        }
    }
    return TENON_OK;
}

TenonStatus session_check_largest(const TenonSession *session)
{
    const Frame *frame = top_frame(session);

    for (size_t i = 0; frame->largest && i < session->n_inputs; i++) {
        const TenonValue *given = frame->given[i], *largest = &session->inputs[i].largest.pub;

        for (int axis = 0; axis < MIN(given->rank, largest->rank); axis++)
            if (given->rank != largest->rank ||
                (largest->dims[axis] >= 0 && given->dims[axis] > largest->dims[axis]))
                return fail(TENON_LIMIT_EXCEEDED, "input '%s' is %s, beyond its max_shape %s",
                            session->model->graph->pub.inputs[i]->name, type_describe(given, NULL),
                            type_describe(largest, NULL));
    }
    return TENON_OK;
}

static size_t frame_arena_size(const Frame *frame)
{
    return MAX(frame->plans[0] ? frame->plans[0]->arena_size : 0,
               frame->largest ? frame->largest->arena_size : 0);
}

TenonStatus tenon_session_arena_size(const TenonSession *session, size_t *out_n_bytes)
{
    g_auto(Turn) turn = {0};

    TENON_TRY(turn_begin(&turn, (TenonSession *)session));
    if (!top_frame(session)->plans[0] && !top_frame(session)->largest)
        return fail(TENON_SHAPE_NOT_INFERABLE,
                    "nothing is planned until the shapes of all inputs are known");
    *out_n_bytes = 0;
    for (size_t i = 0; i < session->model->n_programs; i++)
        *out_n_bytes += session->frames[i] ? frame_arena_size(session->frames[i]) : 0;
    return TENON_OK;
}

static bool is_in_host_arena(const TenonSession *session, const void *address)
{
    return (uintptr_t)address - (uintptr_t)session->host_arena < session->n_host_bytes;
}

bool frame_overwrites(const Frame *frame, const void *address)
{
    return owner_holds(frame->arena, address, 1) ||
           (frame == top_frame(frame->session) && is_in_host_arena(frame->session, address));
}

/* The next @n_bytes of the host's arena, or NULL. Subgraphs may ask side by side. */
static char *carve(TenonSession *session, size_t n_bytes)
{
    size_t n_taken = session->n_host_bytes_taken;

    while (n_bytes <= session->n_host_bytes - n_taken)
        if (atomic_compare_exchange_weak(&session->n_host_bytes_taken, &n_taken, n_taken + n_bytes))
            return session->host_arena + n_taken;
    return NULL;
}

/* The top frame has the start of the host's arena, so the others make way when it grows. */
static TenonStatus move_to_host_arena(Frame *frame, size_t n_bytes)
{
    TenonSession *session = frame->session;

    if (frame == top_frame(session)) {
        if (n_bytes > session->n_host_bytes)
            return fail(TENON_OUT_OF_MEMORY, "the run needs an arena of %zu bytes, but has %zu",
                        n_bytes, session->n_host_bytes);
        for (size_t i = 0; i < session->model->n_programs; i++)
            if (session->frames[i])
                g_clear_pointer(&session->frames[i]->arena, owner_unref);
        session->n_host_bytes_taken = 0;
    }

    char *bytes = carve(session, n_bytes);

    if (!bytes)
        return owner_reserve(&frame->arena, n_bytes, true);
    owner_unref(frame->arena);
    frame->arena = owner_new_borrowed(bytes, n_bytes);
    return frame->arena ? TENON_OK : TENON_OUT_OF_MEMORY;
}

TenonStatus frame_reserve_arena(Frame *frame)
{
    size_t n_bytes = frame_arena_size(frame);
    const TenonOwner *arena = frame->arena;

    if (n_bytes == 0 || (arena && n_bytes <= arena->charge.n_bytes))
        return TENON_OK;
    if (frame->session->host_arena && (!arena || n_bytes > arena->n_bytes))
        return move_to_host_arena(frame, n_bytes);
    if (arena && is_in_host_arena(frame->session, arena->bytes))
        return TENON_OK;
    return owner_reserve(&frame->arena, n_bytes, true);
}

static TenonStatus trim(TenonSession *session)
{
    for (size_t i = 0; i < session->model->n_programs; i++)
        if (session->frames[i])
            frame_trim(session->frames[i]);
    for (size_t i = 0; i < session->n_inputs; i++)
        g_clear_pointer(&session->inputs[i].gathered, owner_unref);
    for (size_t i = 0; i < session->n_states; i++)
        g_clear_pointer(&session->states[i].spare, owner_unref);
    session->n_host_bytes_taken = 0;
    session->has_outputs = false;
    return session_plan_ahead(session);
}

TenonStatus tenon_session_trim(TenonSession *session)
{
    g_auto(Turn) turn = {0};

    TENON_TRY(turn_begin(&turn, session));
    return trim(session);
}

TenonStatus tenon_session_set_arena(TenonSession *session, void *bytes, size_t n_bytes)
{
    g_auto(Turn) turn = {0};

    TENON_TRY(turn_begin(&turn, session));
    if ((uintptr_t)bytes % ALIGNMENT != 0)
        return fail(TENON_INVALID_ARGUMENT, "an arena must be aligned to %d bytes, but is at %p",
                    ALIGNMENT, bytes);
    session->host_arena = bytes;
    session->n_host_bytes = bytes ? n_bytes : 0;
    return trim(session);
}

size_t tenon_session_memory_size(const TenonSession *session)
{
    return session->budget->n_bytes;
}
