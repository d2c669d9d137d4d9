/* Ties: two users' plugins that offer one operator, with only the search order to choose. */
#include "compiler.h"
#include "runtime.h"

static bool ports_overlap(const TenonPort *a, const TenonPort *b)
{
    if (!a || !b)
        return (a ? a : b)->flags & TENON_PORT_OPTIONAL;
    return (a->flags & b->flags & TENON_PORT_OPTIONAL) || (a->dtypes & b->dtypes) ||
           (a->containers & b->containers);
}

static bool are_tied(const Candidate *a, const Candidate *b)
{
    const GArray *a_inputs = a->schema->inputs, *b_inputs = b->schema->inputs;

    if (a->plugin == b->plugin || a->plugin->info.rank != TENON_RANK_USER ||
        b->plugin->info.rank != TENON_RANK_USER || a->op.priority != b->op.priority ||
        a->op.since > b->op.until || b->op.since > a->op.until)
        return false;
    for (size_t i = 0; i < MAX(a_inputs->len, b_inputs->len); i++)
        if (!ports_overlap(port_at(a_inputs, i), port_at(b_inputs, i)))
            return false;
    return true;
}

static bool takes_inputs(const Candidate *candidate, const Node *node)
{
    for (size_t i = 0; i < MAX(node->pub.n_inputs, candidate->schema->inputs->len); i++) {
        const TenonOperand *input = tenon_node_input(&node->pub, i);
        const TenonPort *port = port_at(candidate->schema->inputs, i);

        if (input ? !port || !port_accepts(port, input->type)
                  : port && !(port->flags & TENON_PORT_OPTIONAL))
            return false;
    }
    return true;
}

const Candidate *tie_find(const Node *node, const GPtrArray *candidates, guint index)
{
    for (guint i = index + 1; i < candidates->len; i++)
        if (are_tied(candidates->pdata[index], candidates->pdata[i]) &&
            takes_inputs(candidates->pdata[i], node))
            return candidates->pdata[i];
    return NULL;
}

static const char *place_of(const TenonPlugin *plugin)
{
    return plugin->path ? plugin->path : "linked in";
}

void tie_report(const Node *node, const Candidate *winner, const Candidate *loser)
{
    if (g_hash_table_add(node->store->tie_winners, (gpointer)winner))
        tenon_graph_warn(node->pub.graph,
                         "plugins %s (%s) and %s (%s) are tied for %s at priority %d; %s serves "
                         "it only because it was found first",
                         winner->plugin->name, place_of(winner->plugin), loser->plugin->name,
                         place_of(loser->plugin), winner->opcode, winner->op.priority,
                         winner->plugin->name);
}

const TenonPluginInfo *tenon_runtime_tied_with(TenonRuntime *runtime, const char *opcode,
                                               size_t index)
{
    g_autoptr(GPtrArray) candidates = registry_candidates(runtime->registry, opcode);

    for (size_t i = 0; index < candidates->len && i < index; i++)
        if (are_tied(candidates->pdata[i], candidates->pdata[index]))
            return &((const Candidate *)candidates->pdata[i])->plugin->info;
    return NULL;
}
