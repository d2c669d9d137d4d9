/* The host's side of a run: binding inputs, running, reading outputs. */
#include "session.h"

#include "options.h"
#include "platform.h"
#include "runtime.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonSession, tenon_session_free)

#define REUSE_CHOICES (IS_SANITIZED ? "none|any" : "any|none")

static Frame *top_frame(const TenonSession *session)
{
    return session->frames[0];
}

static TenonStatus in_float_mode(TenonSession *session, TenonStatus (*work)(Frame *frame))
{
    const TenonRuntime *runtime = session->model->graph->store->runtime;
    uint64_t callers_mode = platform_enter_float_mode(runtime->flushes_subnormals);
    TenonStatus status = work(top_frame(session));

    platform_restore_float_mode(callers_mode);
    return status;
}

TenonStatus tenon_session_new(TenonModel *model, const char *const *options,
                              TenonSession **out_session)
{
    const TenonGraph *graph = &model->graph->pub;
    g_autoptr(TenonSession) session = g_new0(TenonSession, 1);
    bool can_plan = true;
    int reuse;

    *out_session = NULL;
    model->n_refs++;
    session->model = model;
    session->frames = g_new0(Frame *, model->n_programs);
    session->inputs = g_new(Value, graph->n_inputs);

    Frame *frame = frame_for(session, model->graph->program);

    for (size_t i = 0; i < graph->n_inputs; i++) {
        value_init(&session->inputs[i]);
        frame->given[i] = graph->inputs[i]->type;
        can_plan &= graph->inputs[i]->n_users == 0 || tenon_shape_is_known(frame->given[i]);
    }
    TENON_TRY(options_check(options, "reuse"));
    TENON_TRY(options_choose(options, "reuse", REUSE_CHOICES, &reuse));
    session->reuses_memory = reuse == choice_find(REUSE_CHOICES, "any", strlen("any"));
    if (can_plan)
        TENON_TRY(in_float_mode(session, frame_plan));
    *out_session = g_steal_pointer(&session);
    return TENON_OK;
}

void tenon_session_free(TenonSession *session)
{
    if (!session)
        return;
    for (size_t i = 0; i < session->model->n_programs; i++)
        g_clear_pointer(&session->frames[i], frame_free);
    for (size_t i = 0; i < session->model->graph->pub.n_inputs; i++)
        value_clear(&session->inputs[i]);
    g_free(session->frames);
    g_free(session->inputs);
    tenon_model_free(session->model);
    g_free(session);
}

static TenonStatus bind_input(TenonSession *session, guint index, const TenonValue *value)
{
    const Operand *input = session->model->graph->inputs->pdata[index];
    Value *bound = &session->inputs[index];

    TENON_TRY(
        error_in(frame_hold(top_frame(session), bound, value), "input '%s'", input->pub.name));
    if (!value_is_aligned(&bound->pub))
        return fail(TENON_INVALID_ARGUMENT, "the data of input '%s' is not aligned for %s",
                    input->pub.name, tenon_dtype_name(value->dtype));
    return check_input(input, &bound->pub);
}

TenonStatus tenon_session_bind(TenonSession *session, const char *name, const TenonValue *value)
{
    guint index;

    TENON_TRY(graph_find_input(session->model->graph, name, &index));

    TenonStatus status = bind_input(session, index, value);

    if (status != TENON_OK)
        value_clear(&session->inputs[index]);
    return status;
}

static TenonStatus run(TenonSession *session)
{
    const TenonGraph *graph = &session->model->graph->pub;

    for (size_t i = 0; i < graph->n_inputs; i++) {
        if (graph->inputs[i]->n_users == 0)
            continue;
        if (!value_has_content(&session->inputs[i].pub))
            return fail(TENON_INVALID_ARGUMENT, "input '%s', %s, is not bound",
                        graph->inputs[i]->name, graph_describe(graph, graph->inputs[i]->type));
        top_frame(session)->given[i] = &session->inputs[i].pub;
    }
    return in_float_mode(session, frame_run);
}

TenonStatus tenon_session_run(TenonSession *session)
{
    if (atomic_exchange(&session->is_running, true))
        return fail(TENON_BUSY,
                    "the session is running already: give each thread a session of its own");
    session->is_cancelled = false;

    TenonStatus status = run(session);

    session->has_outputs = status == TENON_OK;
    session->is_running = false;
    return status;
}

void tenon_session_cancel(TenonSession *session)
{
    session->is_cancelled = true;
}

const TenonValue *tenon_session_output(const TenonSession *session, size_t index)
{
    if (!session->has_outputs || index >= session->model->graph->pub.n_outputs)
        return NULL;
    return &top_frame(session)->outputs[index].pub;
}

TenonStatus tenon_session_arena_size(const TenonSession *session, size_t *out_n_bytes)
{
    if (!top_frame(session)->plans[0])
        return fail(TENON_SHAPE_NOT_INFERABLE,
                    "nothing is planned until the shapes of all inputs are known");
    *out_n_bytes = 0;
    for (size_t i = 0; i < session->model->n_programs; i++)
        if (session->frames[i] && session->frames[i]->plans[0])
            *out_n_bytes += session->frames[i]->plans[0]->arena_size;
    return TENON_OK;
}

void tenon_session_observe(TenonSession *session, TenonObserver observer, void *context)
{
    session->observer = observer;
    session->observer_context = context;
}
