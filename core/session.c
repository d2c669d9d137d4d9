/* A session's lifetime and options, and the order of things in a run. */
#include "session.h"

#include "options.h"
#include "runtime.h"

const char session_option_keys[] =
    "state|timeout_ms|max_threads|executor|reuse|max_shape|memory_limit|check";

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonSession, tenon_session_free)

TenonStatus session_claim(TenonSession *session)
{
    SessionPhase idle = SESSION_IDLE;

    if (atomic_compare_exchange_strong(&session->phase, &idle, SESSION_BUSY))
        return TENON_OK;
    return fail(TENON_BUSY, "the session is running already: wait for it, or give each thread a "
                            "session of its own");
}

Turn turn_take_over(TenonSession *session)
{
    const TenonRuntime *runtime = session->model->graph->store->runtime;

    return (Turn){session, budget_enter(session->budget),
                  platform_enter_float_mode(runtime->flushes_subnormals)};
}

TenonStatus turn_begin(Turn *turn, TenonSession *session)
{
    TENON_TRY(session_claim(session));
    *turn = turn_take_over(session);
    return TENON_OK;
}

void turn_end(Turn *turn)
{
    if (!turn->session)
        return;
    platform_restore_float_mode(turn->callers_float_mode);
    budget_enter(turn->callers_budget);
    atomic_store_explicit(&turn->session->phase, SESSION_IDLE, memory_order_release);
}

static TenonSession *session_allocate(TenonModel *model)
{
    TenonSession *session = g_new0(TenonSession, 1);

    model->n_refs++;
    session->model = model;
    session->frames = g_new0(Frame *, model->n_programs);
    session->n_inputs = model->graph->pub.n_inputs;
    session->n_outputs = model->graph->pub.n_outputs;
    session->inputs = g_new0(Input, session->n_inputs);
    session->outputs = g_new0(Output, session->n_outputs);
    pthread_mutex_init(&session->observer_lock, NULL);
    for (size_t i = 0; i < session->n_inputs; i++) {
        value_init(&session->inputs[i].buffer.value);
        value_init(&session->inputs[i].view);
        value_init(&session->inputs[i].largest);
    }
    for (size_t i = 0; i < session->n_outputs; i++) {
        value_init(&session->outputs[i].buffer.value);
        value_init(&session->outputs[i].type);
    }
    frame_for(session, model->graph->program);
    return session;
}

void session_destroy(TenonSession *session)
{
    for (size_t i = 0; i < session->model->n_programs; i++)
        g_clear_pointer(&session->frames[i], frame_free);
    for (size_t i = 0; i < session->n_inputs; i++) {
        value_clear(&session->inputs[i].buffer.value);
        owner_unref(session->inputs[i].gathered);
    }
    for (size_t i = 0; i < session->n_outputs; i++) {
        value_clear(&session->outputs[i].buffer.value);
        value_clear(&session->outputs[i].type);
    }
    states_clear(session);
    g_clear_pointer(&session->budget, budget_unref);
    pthread_mutex_destroy(&session->observer_lock);
    g_free(session->frames);
    g_free(session->inputs);
    g_free(session->outputs);
    tenon_model_free(session->model);
    g_free(session);
}

static TenonStatus read_options(TenonSession *session, const char *const *options)
{
    size_t max_threads = MAX_THREADS;
    int executor, reuse, check;

    TENON_TRY(options_check(options, session_option_keys));
    TENON_TRY(options_number(options, "timeout_ms", 0, G_MAXINT64, &session->timeout_ms));
    TENON_TRY(options_number(options, "max_threads", 1, MAX_THREADS, &max_threads));
    TENON_TRY(options_choose(options, "executor", "auto|linear|dataflow", &executor));
    TENON_TRY(options_choose(options, "reuse", "any|equal|none", &reuse));
    TENON_TRY(options_choose(options, "check", "off|nan|nan_or_inf", &check));

    session->team = pool_team(session->model->graph->store->runtime->team.pool, max_threads);
    session->reuse = IS_SANITIZED && !options_get(options, "reuse", NULL) ? REUSE_NONE : reuse;
    session->check = check;
    session->executor = executor;
    /* Only an order makes a node the first. */
    if (check != CHECK_OFF || (executor == EXECUTOR_AUTO && session->team.n_helpers == 0))
        session->executor = EXECUTOR_LINEAR;
    return session_limit_memory(session, options);
}

static TenonStatus set_up(TenonSession *session, const char *const *options)
{
    g_auto(Turn) turn = {0};

    TENON_TRY(read_options(session, options));
    TENON_TRY(turn_begin(&turn, session));
    TENON_TRY(states_init(session, options));
    TENON_TRY(session_plan_largest(session, options));
    return session_plan_ahead(session);
}

TenonStatus tenon_session_new(TenonModel *model, const char *const *options,
                              TenonSession **out_session)
{
    g_autoptr(TenonSession) session = session_allocate(model);

    *out_session = NULL;
    TENON_TRY(set_up(session, options));
    *out_session = g_steal_pointer(&session);
    return TENON_OK;
}

void tenon_session_free(TenonSession *session)
{
    if (session && runner_close(session))
        session_destroy(session);
}

static TenonStatus plan(TenonSession *session)
{
    TENON_TRY(bindings_give(session));
    TENON_TRY(states_give(session));
    TENON_TRY(session_check_largest(session));
    return frame_plan(top_frame(session));
}

TenonStatus tenon_session_plan(TenonSession *session)
{
    g_auto(Turn) turn = {0};

    TENON_TRY(turn_begin(&turn, session));
    return plan(session);
}

static TenonStatus run(TenonSession *session)
{
    TENON_TRY(plan(session));
    TENON_TRY(bindings_aim(session));
    TENON_TRY(states_aim(session));
    TENON_TRY(frame_run(top_frame(session)));
    TENON_TRY(states_stage(session));
    return bindings_deliver(session);
}

TenonStatus session_run(TenonSession *session)
{
    if (session->timeout_ms > 0)
        session->deadline = platform_seconds() + 1e-3 * (double)session->timeout_ms;

    TenonStatus status = states_finish(session, run(session));

    session->deadline = 0;
    session->has_outputs = status == TENON_OK;
    return status;
}

TenonStatus tenon_session_run(TenonSession *session)
{
    g_auto(Turn) turn = {0};

    TENON_TRY(turn_begin(&turn, session));
    return session_run(session);
}

void tenon_session_cancel(TenonSession *session)
{
    SessionPhase busy = SESSION_BUSY;

    atomic_compare_exchange_strong(&session->phase, &busy, SESSION_CANCELLED);
}

const TenonValue *tenon_session_output(const TenonSession *session, size_t index)
{
    if (!session->has_outputs || index >= session->n_outputs)
        return NULL;
    return &top_frame(session)->outputs[index].pub;
}

const TenonValue *tenon_session_find_output(const TenonSession *session, const char *name)
{
    guint index;

    if (model_find_output(session->model, name, &index) != TENON_OK)
        return NULL;
    return tenon_session_output(session, index);
}

const TenonValue *tenon_session_output_type(const TenonSession *session, size_t index)
{
    if (index >= session->n_outputs)
        return NULL;

    const Frame *frame = top_frame(session);
    const Plan *latest = frame->plans[0] ? frame->plans[0] : frame->largest;
    const TenonValue *planned = latest ? plan_output(latest, index) : NULL;
    Value *type = &session->outputs[index].type;

    /* A copy, which shows no data and no pitch. */
    if (planned && value_set_type_and_shape(type, planned) == TENON_OK)
        return &type->pub;
    return session->model->graph->pub.outputs[index]->type;
}
