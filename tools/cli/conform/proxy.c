/* The call that an operator under test gets in place of Tenon's, with a host table of its own. */
#include "conform/proxy.h"

#include "conform/verdict.h"

enum { ALIGNMENT = 64, MAX_LIMITED_ELEMENTS = 1 << 20 };

#define PROXY(call) ((Proxy *)(call))
#define REAL(call) (PROXY(call)->real)

Guarded *proxy_guard(Proxy *proxy, size_t n_bytes, size_t alignment, const char *name)
{
    Guarded *guarded = guard_new(n_bytes, alignment, probing.guards_starts, name);

    if (guarded)
        g_ptr_array_add(proxy->buffers, guarded);
    return guarded;
}

/* So that an operator that takes a rank for granted meets a guard too. */
static void guard_dims(Proxy *proxy, size_t index)
{
    TenonValue *value = &proxy->inputs[index].value;
    g_autofree char *name = g_strdup_printf("the dims of input %zu", index);
    size_t n_bytes = (size_t)MAX(value->rank, 0) * sizeof *value->dims;
    Guarded *dims = proxy_guard(proxy, n_bytes, sizeof *value->dims, name);

    if (dims && value->dims)
        value->dims = memcpy(dims->bytes, value->dims, n_bytes);
}

/* Shows the operator what it has just done to output @index. */
static TenonStatus refresh(TenonCall *call, size_t index, TenonStatus status)
{
    if (tenon_output(call, index))
        PROXY(call)->outputs[index] = (Mirror){*REAL(call)->outputs[index]};
    if (probing.guards && (status == TENON_SHAPE_MISMATCH || status == TENON_TYPE_MISMATCH))
        probing.has_contradicted = true;
    return status;
}

static bool request_fails(const TenonCall *call)
{
    if (!probing.counts_requests || ++probing.n_requests != probing.failing_request)
        return false;
    tenon_set_message(call, "the check refused it");
    return true;
}

static TenonStatus limit_size(const TenonCall *call, int rank, const int64_t *dims)
{
    double n_elements = 1;

    for (int axis = 0; probing.limits_outputs && axis < MIN(rank, TENON_MAX_RANK); axis++)
        n_elements *= (double)MAX(dims[axis], 1);
    if (n_elements > MAX_LIMITED_ELEMENTS)
        return tenon_fail(call, TENON_LIMIT_EXCEEDED, "the output is too large to try");
    return TENON_OK;
}

static TenonStatus set_type(TenonCall *call, size_t output, const TenonValue *type)
{
    return refresh(call, output, tenon_set_type(REAL(call), output, type));
}

static void rehearse_shape(TenonCall *call, size_t output, int rank, const int64_t *dims)
{
    const TenonValue *actual = tenon_output(REAL(call), output);
    TenonValue inferred = {TENON_VALUE_INIT, .rank = rank, .dims = dims};

    if (!actual || actual->rank < 0 || rank < 0)
        return;

    bool agrees = rank == actual->rank;

    for (int axis = 0; agrees && axis < rank; axis++)
        agrees = dims[axis] < 0 || actual->dims[axis] < 0 || dims[axis] == actual->dims[axis];
    inferred.dtype = actual->dtype;
    if (!agrees)
        verdict_fail("output %zu is inferred as %s, but is %s", output,
                     tenon_describe(call, &inferred), tenon_describe(call, actual));
}

static TenonStatus set_shape(TenonCall *call, size_t output, int rank, const int64_t *dims)
{
    if (PROXY(call)->is_rehearsal) {
        rehearse_shape(call, output, rank, dims);
        return TENON_OK;
    }
    TENON_TRY(limit_size(call, rank, dims));
    return refresh(call, output, tenon_set_shape(REAL(call), output, rank, dims));
}

static TenonStatus declare_part(TenonCall *call, size_t input, size_t output, bool is_joined,
                                size_t offset)
{
    if (PROXY(call)->is_rehearsal)
        return TENON_OK;
    return REAL(call)->host->declare_part(REAL(call), input, output, is_joined, offset);
}

static TenonStatus alloc_output(TenonCall *call, size_t output, int rank, const int64_t *dims)
{
    bool had_data = tenon_output(call, output) && call->outputs[output]->data;

    TENON_TRY(limit_size(call, rank, dims));
    if (request_fails(call))
        return TENON_OUT_OF_MEMORY;

    TenonStatus status = tenon_alloc_output(REAL(call), output, rank, dims);

    if (had_data && status == TENON_OK)
        return TENON_OK;
    TENON_TRY(refresh(call, output, status));
    if (probing.guards && tenon_output(call, output))
        stage_output(PROXY(call), output);
    return TENON_OK;
}

static TenonStatus set_output(TenonCall *call, size_t output, const TenonValue *value)
{
    if (request_fails(call))
        return TENON_OUT_OF_MEMORY;
    return refresh(call, output, tenon_set_output(REAL(call), output, value));
}

static TenonStatus set_appended(TenonCall *call, size_t output, const TenonValue *sequence,
                                const TenonValue *item)
{
    if (request_fails(call))
        return TENON_OUT_OF_MEMORY;
    return refresh(call, output, tenon_set_appended(REAL(call), output, sequence, item));
}

static void *alloc(TenonCall *call, size_t n_items, size_t item_size)
{
    static const char name[] = "memory from tenon_alloc()";
    Proxy *proxy = PROXY(call);
    Guarded *guarded = NULL;
    size_t n_bytes;

    if (request_fails(call))
        return NULL;
    if (probing.guards && g_size_checked_mul(&n_bytes, n_items, item_size))
        guarded = guard_new(n_bytes, ALIGNMENT, probing.guards_starts, name);
    if (!guarded)
        return tenon_alloc(proxy->real, n_items, item_size);
    g_ptr_array_add(proxy->lasting ? proxy->lasting : proxy->buffers, guarded);
    return guarded->bytes;
}

static void *alloc_per_session(TenonCall *call, size_t n_bytes)
{
    return request_fails(call) ? NULL : tenon_alloc_per_session(REAL(call), n_bytes);
}

static TenonStatus reserve_scratch(TenonCall *call, size_t n_items, size_t item_size,
                                   size_t *out_offset)
{
    size_t offset;

    TENON_TRY(tenon_reserve_scratch(REAL(call), n_items, item_size, &offset));
    PROXY(call)->n_scratch_bytes = offset + n_items * item_size;
    if (out_offset)
        *out_offset = offset;
    return TENON_OK;
}

typedef struct {
    const TenonCall *asker;
    TenonPackFill fill;
    const void *context;
    size_t n_bytes;
    TenonPackCheck check;
} Filling;

static TenonStatus fill_pack(TenonCall *real, const void *context, void *bytes)
{
    const Filling *filling = context;
    g_auto(Proxy) proxy;

    proxy_init(&proxy, real);
    proxy.pub.state = filling->asker->state;
    proxy.pub.plan = filling->asker->plan;

    Guarded *guarded =
        probing.guards ? proxy_guard(&proxy, filling->n_bytes, ALIGNMENT, "a pack") : NULL;

    TENON_TRY(filling->fill(&proxy.pub, filling->context, guarded ? guarded->bytes : bytes));
    if (guarded)
        memcpy(bytes, guarded->bytes, filling->n_bytes);
    return TENON_OK;
}

static bool check_pack(const void *context, const void *bytes)
{
    const Filling *filling = context;

    return !filling->check || filling->check(filling->context, bytes);
}

static TenonStatus pack(TenonCall *call, const char *key, size_t n_bytes, TenonPackFill fill,
                        TenonPackCheck check, const void *context, const void **out_bytes)
{
    Filling filling = {call, fill, context, n_bytes, check};

    if (request_fails(call))
        return TENON_OUT_OF_MEMORY;
    probing.has_packed = true;
    TENON_TRY(
        tenon_pack_checked(REAL(call), key, n_bytes, fill_pack, check_pack, &filling, out_bytes));

    Guarded *copy =
        probing.guards ? guard_new(n_bytes, ALIGNMENT, probing.guards_starts, "a pack") : NULL;

    if (copy) {
        *out_bytes = memcpy(copy->bytes, *out_bytes, n_bytes);
        guard_make_read_only(copy);
    }
    return TENON_OK;
}

static TenonStatus parallel_for(const TenonCall *call, size_t n, size_t grain, TenonTask task,
                                void *context)
{
    if (!probing.shuffles_tasks || n == 0)
        return tenon_parallel_for(REAL(call), n, grain, task, context);
    grain = MAX(grain, 1);
    for (size_t range = (n - 1) / grain + 1; range-- > 0;)
        TENON_TRY(task(context, range * grain, range * grain + MIN(grain, n - range * grain),
                       (range + call->n_workers - 1) % call->n_workers));
    return TENON_OK;
}

static TenonStatus check_cancelled(const TenonCall *call)
{
    return tenon_check_cancelled(REAL(call));
}

static TenonStatus subgraph_infer(TenonCall *call, const TenonGraph *graph,
                                  const TenonValue *const *inputs, const TenonValue **out_types)
{
    return tenon_subgraph_infer(REAL(call), graph, inputs, out_types);
}

static TenonStatus subgraph_run(TenonCall *call, const TenonGraph *graph,
                                const TenonValue *const *inputs, const TenonValue **out_values)
{
    return tenon_subgraph_run(REAL(call), graph, inputs, out_values);
}

static TenonStatus subgraph_span(TenonCall *call, const TenonGraph *graph, TenonSpan *out_span,
                                 const void **out_state)
{
    return tenon_subgraph_span(REAL(call), graph, out_span, out_state);
}

/* Tenon's table, with every function that takes a call replaced. */
static const TenonHost *proxy_host(const TenonHost *real)
{
    static gsize is_made;
    static TenonHost host;

    if (g_once_init_enter(&is_made)) {
        host = *real;
        host.set_type = set_type;
        host.set_shape = set_shape;
        host.alloc_output = alloc_output;
        host.set_output = set_output;
        host.set_appended = set_appended;
        host.alloc = alloc;
        host.alloc_per_session = alloc_per_session;
        host.reserve_scratch = reserve_scratch;
        host.pack = pack;
        host.parallel_for = parallel_for;
        host.check_cancelled = check_cancelled;
        host.subgraph_infer = subgraph_infer;
        host.subgraph_run = subgraph_run;
        host.subgraph_span = subgraph_span;
        host.declare_part = declare_part;
        g_once_init_leave(&is_made, 1);
    }
    return &host;
}

static Mirror *mirror(size_t n_values, const TenonValue *const **values)
{
    Mirror *mirrors = g_new0(Mirror, n_values);
    const TenonValue **copies = g_new0(const TenonValue *, n_values);

    for (size_t i = 0; i < n_values; i++) {
        if ((*values)[i]) {
            mirrors[i].value = *(*values)[i];
            copies[i] = &mirrors[i].value;
        }
    }
    *values = copies;
    return mirrors;
}

void proxy_init(Proxy *proxy, TenonCall *real)
{
    const ProbeState *state = real->state;
    const ProbePlan *plan = real->plan;

    *proxy = (Proxy){*real, real, (const Probe *)real->op,
                     .buffers = g_ptr_array_new_with_free_func(guard_free),
                     .n_scratch_bytes = plan ? plan->n_scratch_bytes : 0};
    proxy->pub.host = proxy_host(real->host);
    proxy->pub.op = proxy->probe->real;
    proxy->pub.state = state ? state->state : NULL;
    proxy->pub.plan = plan ? plan->plan : NULL;
    proxy->inputs = mirror(real->n_inputs, &proxy->pub.inputs);
    proxy->outputs = mirror(real->n_outputs, &proxy->pub.outputs);
    for (size_t i = 0; probing.guards && i < real->n_inputs; i++)
        if (real->inputs[i])
            guard_dims(proxy, i);
    verdict->culprit = proxy->probe->opcode;
}

void proxy_clear(Proxy *proxy)
{
    for (guint i = 0; proxy->lasting && i < proxy->lasting->len; i++) {
        guard_check(proxy->lasting->pdata[i]);
        if (probing.freezes_state)
            guard_make_read_only(proxy->lasting->pdata[i]);
    }
    g_clear_pointer(&proxy->lasting, g_ptr_array_unref);
    g_ptr_array_unref(proxy->buffers);
    g_free((void *)proxy->pub.inputs);
    g_free((void *)proxy->pub.outputs);
    g_free(proxy->inputs);
    g_free(proxy->outputs);
}
