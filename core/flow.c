/* What each step of a plan must wait for: the steps that make what it reads, and those that use the
 * bytes of the arena that it will reuse. */
#include "flow.h"

/* Once a step waits for more than this many, it stands for them all. Else many steps that reuse the
 * bytes of many others would take an edge for each pair. */
#define MAX_AWAITED 64

typedef struct {
    guint from, to;
} Edge;

/* Bytes of the arena, and their latest tenant. */
typedef struct {
    size_t begin, end;
    size_t tenant;
} Lease;

/* Tenants are the roots among the slots and then, one for each step, the scratch. */
typedef struct {
    const Plan *plan;
    GArray *edges;
    GTree *leases;   /* which never overlap, by their ends */
    GArray **users;  /* for each tenant, the steps that have touched its bytes so far */
    GArray **before; /* likewise, the steps that touched them for the tenants before it */
} Survey;

static bool runs(const Plan *plan, size_t at)
{
    return at != NO_STEP && plan->steps[at].timing != STEP_EVALUATED;
}

static size_t maker_of(const Plan *plan, size_t slot)
{
    return slot == NO_SLOT ? NO_STEP : plan->program->slots[slot].maker;
}

static void add_edge(Survey *survey, size_t from, size_t to)
{
    if (from != to)
        g_array_append_vals(survey->edges, &(Edge){(guint)from, (guint)to}, 1);
}

static void add_user(Survey *survey, size_t tenant, guint at)
{
    if (survey->users[tenant])
        g_array_append_val(survey->users[tenant], at);
}

static gint compare_leases(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused)
{
    const Lease *first = a, *second = b;

    return (first->end > second->end) - (first->end < second->end);
}

static void add_lease(Survey *survey, Lease lease)
{
    if (lease.begin < lease.end)
        g_tree_insert(survey->leases, g_memdup2(&lease, sizeof lease), NULL);
}

static void wait_for_all(Survey *survey, GArray *steps, guint at)
{
    for (guint i = 0; i < steps->len; i++)
        add_edge(survey, g_array_index(steps, guint, i), at);
    if (steps->len > MAX_AWAITED)
        g_array_append_vals(g_array_set_size(steps, 0), &at, 1);
}

static void move_in(Survey *survey, Lease lease)
{
    GTreeNode *next;

    survey->users[lease.tenant] = g_array_new(FALSE, FALSE, sizeof(guint));
    survey->before[lease.tenant] = g_array_new(FALSE, FALSE, sizeof(guint));
    while ((next = g_tree_upper_bound(survey->leases, &(Lease){.end = lease.begin}))) {
        Lease old = *(const Lease *)g_tree_node_key(next);
        GArray *users = survey->users[old.tenant];

        if (old.begin >= lease.end)
            break;
        if (users->len > MAX_AWAITED)
            wait_for_all(survey, users, g_array_index(users, guint, users->len - 1));
        g_array_append_vals(survey->before[lease.tenant], users->data, users->len);
        g_tree_remove(survey->leases, &old);
        add_lease(survey, (Lease){old.begin, lease.begin, old.tenant});
        add_lease(survey, (Lease){lease.end, old.end, old.tenant});
    }
    add_lease(survey, lease);
}

static void add_writer(Survey *survey, size_t at, size_t tenant, size_t offset, size_t n_bytes)
{
    if (!survey->users[tenant])
        move_in(survey, (Lease){offset, offset + MAX(n_bytes, 1), tenant});
    wait_for_all(survey, survey->before[tenant], (guint)at);
    add_user(survey, tenant, (guint)at);
}

static void survey_step(Survey *survey, size_t at)
{
    const Plan *plan = survey->plan;
    const Step *step = &plan->program->steps[at];
    const PlannedStep *planned = &plan->steps[at];

    for (size_t i = 0; i < step->n_reads; i++) {
        if (!runs(plan, maker_of(plan, step->reads[i])))
            continue;
        add_edge(survey, maker_of(plan, step->reads[i]), at);
        if (step_reads_content(step, i))
            add_user(survey, plan_root_of(plan, step->reads[i]), (guint)at);
    }
    for (size_t i = 0; i < step->node->pub.n_outputs; i++) {
        if (step->writes[i] == NO_SLOT || plan->slots[step->writes[i]].offset == NO_OFFSET)
            continue;

        size_t root = plan->slots[step->writes[i]].root;

        add_writer(survey, at, root, plan->slots[root].offset,
                   tenon_tensor_n_bytes(&plan->slots[root].value.pub));
    }
    if (planned->scratch_offset != NO_OFFSET)
        add_writer(survey, at, plan->program->n_slots + at, planned->scratch_offset,
                   planned->call.n_scratch_bytes);
}

static GArray *find_edges(const Plan *plan)
{
    size_t n_tenants = plan->program->n_slots + plan->program->n_steps;
    g_autoptr(GTree) leases = g_tree_new_full(compare_leases, NULL, g_free, NULL);
    g_autofree GArray **lists = g_new0(GArray *, 2 * n_tenants + 1);
    Survey survey = {plan, g_array_new(FALSE, FALSE, sizeof(Edge)), leases, lists,
                     lists + n_tenants};

    for (size_t at = 0; at < plan->program->n_steps; at++)
        if (runs(plan, at))
            survey_step(&survey, at);
    for (size_t i = 0; i < 2 * n_tenants; i++)
        g_clear_pointer(&lists[i], g_array_unref);
    return survey.edges;
}

static void count_readers(Flow *flow, const Plan *plan)
{
    const Program *program = plan->program;

    for (size_t at = 0; at < program->n_steps; at++) {
        for (size_t i = 0; runs(plan, at) && i < program->steps[at].n_reads; i++) {
            size_t slot = program->steps[at].reads[i];

            if (runs(plan, maker_of(plan, slot)) && plan->slots[slot].offset == NO_OFFSET &&
                program->slots[slot].last_use < program->n_steps)
                flow->n_readers[slot]++;
        }
    }
}

Flow *flow_new(const Plan *plan)
{
    size_t n_steps = plan->program->n_steps, n_slots = plan->program->n_slots;
    g_autoptr(GArray) list = find_edges(plan);
    const Edge *edges = (const Edge *)list->data;
    Flow *flow = g_new(Flow, 1);

    *flow = (Flow){
        g_new0(guint, n_steps + 1),  g_new(guint, list->len),     g_new0(guint, n_steps),
        g_new0(guint, n_slots),      g_new(atomic_uint, n_steps), g_new(atomic_uint, n_slots),
        g_new(atomic_uint, n_steps),
    };
    for (guint i = 0; i < list->len; i++) {
        flow->first_follower[edges[i].from]++;
        flow->n_needs[edges[i].to]++;
    }
    for (size_t at = 0; at < n_steps; at++)
        flow->first_follower[at + 1] += flow->first_follower[at];
    for (guint i = list->len; i-- > 0;)
        flow->followers[--flow->first_follower[edges[i].from]] = edges[i].to;
    count_readers(flow, plan);
    return flow;
}

void flow_free(Flow *flow)
{
    g_free(flow->first_follower);
    g_free(flow->followers);
    g_free(flow->n_needs);
    g_free(flow->n_readers);
    g_free(flow->n_unmet);
    g_free(flow->n_unread);
    g_free(flow->ready);
    g_free(flow);
}

/* Roughly in nanoseconds. */
static double guess_cost(const Plan *plan, size_t at)
{
    const Call *call = &plan->steps[at].call;

    if (!runs(plan, at) || node_has_trait(call->node, TENON_VIEW))
        return 0;
    return 100 + (double)call_n_output_bytes(call) / 16 + call->pub.n_flops / 64;
}

double plan_critical_share(const Plan *plan)
{
    const Program *program = plan->program;
    g_autofree double *ends = g_new0(double, program->n_steps);
    double total = 0, longest = 0;

    for (size_t at = 0; at < program->n_steps; at++) {
        double cost = guess_cost(plan, at);

        for (size_t i = 0; i < program->steps[at].n_reads; i++) {
            size_t maker = maker_of(plan, program->steps[at].reads[i]);

            if (runs(plan, maker))
                ends[at] = MAX(ends[at], ends[maker]);
        }
        ends[at] += cost;
        total += cost;
        longest = MAX(longest, ends[at]);
    }
    return total > 0 ? longest / total : 1;
}
