/* The probes' callbacks, and runtimes that have them in place of the operators under test. */
#include "conform/probe.h"

#include "conform/proxy.h"
#include "conform/sample.h"
#include "conform/verdict.h"
#include "text.h"

Probing probing;

static GPtrArray *subjects; /* of TenonPluginInfo */
static GArray *probes;
static atomic_size_t *n_runs; /* of rules, then of each probe */

uint32_t port_flags(const GPtrArray *ports, size_t index)
{
    return ports->len ? ((const TenonPort *)ports->pdata[MIN(index, ports->len - 1)])->flags : 0;
}

static TenonStatus probe_infer_types(TenonCall *call)
{
    g_auto(Proxy) proxy;

    proxy_init(&proxy, call);
    return proxy.pub.op->infer_types(&proxy.pub);
}

/* Infers again with @axis of input @index unknown, or with its rank if there is no such axis. */
static void rehearse(TenonCall *call, size_t index, int axis)
{
    int64_t dims[TENON_MAX_RANK];
    g_auto(Proxy) proxy;

    proxy_init(&proxy, call);
    proxy.is_rehearsal = true;

    TenonValue *input = &proxy.inputs[index].value;

    input->dims = memcpy(dims, input->dims, (size_t)input->rank * sizeof *dims);
    input->n_elements = 0;
    input->data = NULL;
    if (axis < input->rank)
        dims[axis] = TENON_UNKNOWN;
    else
        input->rank = TENON_UNKNOWN;
    g_snprintf(verdict->circumstances, sizeof verdict->circumstances,
               "with input %zu known only as %s", index, tenon_describe(call, input));
    if (proxy.pub.op->infer(&proxy.pub) != TENON_OK)
        verdict_fail("`infer` fails, although its traits say that it copes: %s",
                     tenon_error_message());
}

static void rehearse_partial_shapes(TenonCall *call, const Probe *probe)
{
    bool takes_anything = probe->op.traits & TENON_PARTIAL_INPUTS;
    char circumstances[sizeof verdict->circumstances];

    if (!(takes_anything || (probe->op.traits & TENON_PARTIAL_DIMS)) || has_subgraph(call->node))
        return;
    memcpy(circumstances, verdict->circumstances, sizeof circumstances);
    for (size_t i = 0; i < call->n_inputs; i++) {
        if (!call->inputs[i] || !tenon_shape_is_known(call->inputs[i]) ||
            (!takes_anything && (port_flags(probe->inputs, i) & TENON_PORT_VALUE)))
            continue;
        for (int axis = 0; axis < call->inputs[i]->rank + takes_anything; axis++)
            if (!verdict->has_failed && !tenon_input_is_constant(call, i))
                rehearse(call, i, axis);
    }
    if (!verdict->has_failed)
        memcpy(verdict->circumstances, circumstances, sizeof circumstances);
}

static void count_run(TenonCall *call)
{
    ++*((const Probe *)call->op)->n_runs;
    if (probing.captured)
        sample_capture(call, probing.captured);
}

static TenonStatus probe_infer(TenonCall *call)
{
    g_auto(Proxy) proxy;

    proxy_init(&proxy, call);
    TENON_TRY(proxy.pub.op->infer(&proxy.pub));
    if (probing.checks_shapes)
        rehearse_partial_shapes(call, proxy.probe);
    if (call->op->traits & TENON_VIEW)
        count_run(call);
    return TENON_OK;
}

static TenonStatus probe_create(TenonCall *call)
{
    ProbeState *state = tenon_alloc(call, 1, sizeof *state);
    g_auto(Proxy) proxy;

    proxy_init(&proxy, call);
    if (!state)
        return TENON_OUT_OF_MEMORY;
    proxy.lasting = g_ptr_array_new();

    TenonStatus status = proxy.pub.op->create ? proxy.pub.op->create(&proxy.pub) : TENON_OK;

    *state = (ProbeState){proxy.probe, proxy.pub.state};
    call->state = state;
    return status;
}

static TenonStatus probe_prepare(TenonCall *call)
{
    ProbePlan *plan = tenon_alloc(call, 1, sizeof *plan);
    g_auto(Proxy) proxy;

    proxy_init(&proxy, call);
    if (!plan)
        return TENON_OUT_OF_MEMORY;
    proxy.lasting = g_ptr_array_new();
    stage_pitches(&proxy);
    TENON_TRY(proxy.pub.op->prepare(&proxy.pub));
    *plan = (ProbePlan){proxy.pub.plan, proxy.n_scratch_bytes};
    call->plan = plan;
    return TENON_OK;
}

static TenonStatus probe_run(TenonCall *call)
{
    g_auto(Proxy) proxy;

    count_run(call);
    proxy_init(&proxy, call);
    return probing.guards ? stage_and_run(&proxy) : proxy.pub.op->run(&proxy.pub);
}

static TenonStatus probe_expand(TenonCall *call, TenonGraph *patch)
{
    g_auto(Proxy) proxy;

    proxy_init(&proxy, call);
    TENON_TRY(proxy.pub.op->expand(&proxy.pub, patch));
    count_run(call);
    return TENON_OK;
}

static void probe_span(const void *own, size_t n, const float *x, float *y)
{
    const ProbeState *state = own;

    ++*state->probe->n_runs;
    verdict->culprit = state->probe->opcode;
    state->probe->real->span(state->state, n, x, y);
}

static void probe_destroy(const void *own)
{
    const ProbeState *state = own;

    if (state->state)
        state->probe->real->destroy(state->state);
}

static void probe_init(Probe *probe, TenonRuntime *runtime, const TenonOp *real)
{
    TenonOp *op = &probe->op;
    const void *entry;

    *probe = (Probe){
        .real = real, opcode_of(real), g_ptr_array_new(), g_ptr_array_new(), g_ptr_array_new()};
    while ((entry = tenon_runtime_op_input(runtime, real, probe->inputs->len)))
        g_ptr_array_add(probe->inputs, (gpointer)entry);
    while ((entry = tenon_runtime_op_output(runtime, real, probe->outputs->len)))
        g_ptr_array_add(probe->outputs, (gpointer)entry);
    while ((entry = tenon_runtime_op_attr(runtime, real, probe->attrs->len)))
        g_ptr_array_add(probe->attrs, (gpointer)entry);

    memcpy(op, real, MIN(real->struct_size, sizeof *op));
    op->struct_size = sizeof *op;
    op->infer_types = op->infer_types ? probe_infer_types : NULL;
    op->infer = op->infer ? probe_infer : NULL;
    op->create = probe_create;
    op->prepare = op->prepare ? probe_prepare : NULL;
    op->run = op->run ? probe_run : NULL;
    op->expand = op->expand ? probe_expand : NULL;
    op->span = op->span ? probe_span : NULL;
    op->destroy = op->destroy ? probe_destroy : NULL;
}

static bool is_named(const Cli *cli, const TenonPluginInfo *plugin)
{
    g_autofree char *folder = plugin->path ? g_path_get_dirname(plugin->path) : NULL;

    for (char **option = cli->plugins; folder && *option; option++) {
        g_autofree char *path = realpath(*option, NULL);

        if (g_strcmp0(path, plugin->path) == 0 || g_strcmp0(path, folder) == 0)
            return true;
    }
    return false;
}

void probes_attach(const Cli *cli)
{
    const TenonPluginInfo *plugin;

    subjects = g_ptr_array_new();
    probes = g_array_new(FALSE, TRUE, sizeof(Probe));
    for (size_t i = 0; (plugin = tenon_runtime_plugin(cli->runtime, i)); i++) {
        if (!is_named(cli, plugin))
            continue;
        g_ptr_array_add(subjects, (gpointer)plugin);
        for (size_t j = 0; j < plugin->n_ops; j++) {
            g_array_set_size(probes, probes->len + 1);
            probe_init(&g_array_index(probes, Probe, probes->len - 1), cli->runtime,
                       plugin->ops[j]);
        }
    }
    n_runs = shared_alloc((probes->len + 1) * sizeof *n_runs);
    for (guint i = 0; i < probes->len; i++)
        g_array_index(probes, Probe, i).n_runs = &n_runs[i + 1];
}

const Probe *probe_at(size_t index)
{
    return index < probes->len ? &g_array_index(probes, Probe, index) : NULL;
}

size_t probes_n_runs(void)
{
    size_t sum = 0;

    for (guint i = 0; i <= probes->len; i++)
        sum += n_runs[i];
    return sum;
}

const TenonPluginInfo *subject_at(size_t index)
{
    return index < subjects->len ? subjects->pdata[index] : NULL;
}

/* A rule has no context to tell a probe which it stands for, so one stands for all of a phase. */
static TenonStatus apply_rules(TenonPhase phase, const TenonNode *node, TenonGraph *patch)
{
    const TenonPluginInfo *plugin;

    for (size_t i = 0; (plugin = subject_at(i)); i++) {
        for (size_t j = 0; j < plugin->n_rules; j++) {
            const TenonRule *rule = plugin->rules[j];

            if (rule->phase != phase || (rule->opcode && !tenon_node_is(node, rule->opcode)))
                continue;

            const char *earlier = atomic_exchange(&verdict->culprit, rule->name);
            TenonStatus status = rule->apply(node, patch);

            if (status != TENON_DECLINED) {
                n_runs[0]++;
                verdict->rule = rule->name;
                return status;
            }
            verdict->culprit = earlier;
        }
    }
    return TENON_DECLINED;
}

#define DEFINE_RULE(name, its_phase)                                                               \
    static TenonStatus name##_apply(const TenonNode *node, TenonGraph *patch)                      \
    {                                                                                              \
        return apply_rules(its_phase, node, patch);                                                \
    }                                                                                              \
    static const TenonRule name = {sizeof(TenonRule), "under test", NULL, its_phase, name##_apply};
DEFINE_RULE(simplify, TENON_PHASE_SIMPLIFY)
DEFINE_RULE(layout, TENON_PHASE_LAYOUT)
DEFINE_RULE(fuse, TENON_PHASE_FUSE)

/* What copy_plugin() is to register, since an entry function has no context either. */
static struct {
    TenonRuntime *runtime;
    const TenonPluginInfo *plugin;
    guint next_probe;
} copying;

static TenonStatus copy_plugin(TenonPlugin *copy)
{
    const TenonPluginInfo *plugin = copying.plugin;
    bool is_subject = g_ptr_array_find(subjects, plugin, NULL);

    TENON_TRY(tenon_plugin_begin(copy, plugin->name));
    for (size_t i = 0; i < plugin->n_ops; i++) {
        const TenonOp *op = is_subject ? &probe_at(copying.next_probe++)->op : plugin->ops[i];

        TENON_TRY(tenon_plugin_add_ops(copy, (const TenonOp *[]){op, NULL}));
    }
    for (size_t i = 0; i < plugin->n_rules && !is_subject; i++)
        TENON_TRY(tenon_plugin_add_rules(copy, (const TenonRule *[]){plugin->rules[i], NULL}));
    if (plugin == subject_at(0))
        TENON_TRY(
            tenon_plugin_add_rules(copy, (const TenonRule *[]){&simplify, &layout, &fuse, NULL}));
    for (size_t i = 0; i < plugin->n_transforms; i++)
        TENON_TRY(tenon_plugin_add_transform(copy, plugin->transforms[i]));
    for (size_t i = 0; i < plugin->n_loaders; i++)
        TENON_TRY(tenon_plugin_add_loader(copy, plugin->loaders[i]));
    for (size_t i = 0; i < plugin->n_extensions; i++)
        TENON_TRY(tenon_plugin_add_extension(
            copy, plugin->extensions[i],
            tenon_runtime_extension(copying.runtime, plugin->extensions[i])));
    return TENON_OK;
}

TenonStatus probed_runtime_new(const Cli *cli, size_t n_threads, bool has_probes,
                               TenonRuntime **out_runtime)
{
    g_autofree char *threads = g_strdup_printf("threads=%zu", n_threads);
    g_autofree char *isa = g_strconcat("isa=", tenon_runtime_isa(cli->runtime), NULL);

    TENON_TRY(tenon_runtime_new((const char *[]){"search=off", threads, isa, NULL}, out_runtime));
    copying.runtime = cli->runtime;
    copying.next_probe = 0;
    for (size_t i = 0; (copying.plugin = tenon_runtime_plugin(cli->runtime, i)); i++)
        if (has_probes || !g_ptr_array_find(subjects, copying.plugin, NULL))
            TENON_TRY(tenon_runtime_add_plugin(*out_runtime, copy_plugin, copying.plugin->rank));
    return TENON_OK;
}
