/* Looking at each node as it runs: for the host's observer, and for NaNs and infinities. */
#include "session.h"

/* With the sign bit off, numbers from @first_nan up are NaN, and @infinity is what it says. */
typedef struct {
    guint64 infinity, first_nan;
} FloatBits;

/* Types with no sign or no negative zero have one NaN, and no other special number. */
static const struct {
    size_t size;
    FloatBits bits;
    guint8 only_nan;
} float_types[] = {
    [TENON_F16] = {2, {0x7c00, 0x7c01}},
    [TENON_BF16] = {2, {0x7f80, 0x7f81}},
    [TENON_F32] = {4, {0x7f800000, 0x7f800001}},
    [TENON_C64] = {4, {0x7f800000, 0x7f800001}},
    [TENON_F64] = {8, {0x7ffULL << 52, (0x7ffULL << 52) + 1}},
    [TENON_C128] = {8, {0x7ffULL << 52, (0x7ffULL << 52) + 1}},
    [TENON_F8E5M2] = {1, {0x7c, 0x7d}},
    [TENON_F8E4M3FN] = {1, {0x7f, 0x7f}},
    [TENON_F8E4M3FNUZ] = {1, .only_nan = 0x80},
    [TENON_F8E5M2FNUZ] = {1, .only_nan = 0x80},
    [TENON_F8E8M0] = {1, .only_nan = 0xff},
};

/* What is wrong with the number at @bytes, or NULL. */
static const char *judge(Check check, TenonDType dtype, const char *bytes)
{
    guint64 bits = 0;

    memcpy(&bits, bytes, float_types[dtype].size);
    if (float_types[dtype].only_nan)
        return bits == float_types[dtype].only_nan ? "NaN" : NULL;
    bits &= ((guint64)1 << (8 * float_types[dtype].size - 1)) - 1;
    if (bits >= float_types[dtype].bits.first_nan)
        return "NaN";
    return check == CHECK_NAN_OR_INF && bits == float_types[dtype].bits.infinity ? "infinity"
                                                                                 : NULL;
}

TenonStatus check_numbers(Check check, const TenonValue *value, const char *what, const char *name)
{
    for (size_t i = 0; i < value->n_items; i++)
        TENON_TRY(check_numbers(check, value->items[i], what, name));
    if (value->n_elements == 0 || value->dtype >= G_N_ELEMENTS(float_types) ||
        float_types[value->dtype].size == 0)
        return TENON_OK;

    size_t size = tenon_dtype_size(value->dtype), pitch = tenon_tensor_pitch(value);
    size_t width = value->rank > 0 ? (size_t)value->dims[value->rank - 1] : 1;

    for (size_t row = 0; row < value->n_elements / width; row++) {
        for (size_t at = 0; at < width * size; at += float_types[value->dtype].size) {
            const char *fault =
                judge(check, value->dtype, (const char *)value->data + row * pitch * size + at);

            if (fault)
                return fail(TENON_INVALID_DATA, "%s '%s', %s, holds %s at element %zu", what, name,
                            type_describe(value, NULL), fault, row * width + at / size);
        }
    }
    return TENON_OK;
}

static TenonStatus notify(TenonSession *session, const Call *call, double start)
{
    TenonEvent event = {sizeof event, &call->pub, start, platform_seconds() - start,
                        pool_worker_number()};

    for (const Graph *graph = GRAPH(call->node->pub.graph); graph->holder;
         graph = graph_parent(graph))
        event.depth++;
    pthread_mutex_lock(&session->observer_lock);

    /* What the host allocates is not the session's. */
    Budget *budget = budget_enter(NULL);
    TenonStatus status = session->observer(session->observer_context, &event);

    budget_enter(budget);
    pthread_mutex_unlock(&session->observer_lock);
    return error_explain(status);
}

TenonStatus observe_step(Frame *frame, size_t at)
{
    TenonSession *session = frame->session;
    const PlannedStep *step = &frame->plans[0]->steps[at];
    const TenonCall *call = &step->call.pub;

    if (step->timing != STEP_EVALUATED) {
        double start = platform_seconds();

        TENON_TRY(plan_run_step(frame->plans[0], at));
        if (session->observer)
            TENON_TRY(notify(session, &step->call, start));
    }
    for (size_t i = 0; session->check != CHECK_OFF && i < call->n_outputs; i++)
        if (call->outputs[i])
            TENON_TRY(check_numbers(session->check, call->outputs[i], "output",
                                    call->node->outputs[i]->name));
    return TENON_OK;
}

TenonStatus tenon_session_set_observer(TenonSession *session, TenonObserver observer, void *context)
{
    g_auto(Turn) turn = {0};

    TENON_TRY(turn_begin(&turn, session));
    session->observer = observer;
    session->observer_context = context;
    return TENON_OK;
}
