/* The driver of rewrites: shows nodes to the plugins' rules, and applies what they propose. */
#include "compiler.h"
#include "options.h"
#include "runtime.h"

/* Rules that have applied this often for each node are taken to be undoing each other. */
#define MAX_PATCHES_PER_NODE 256

/* Each sweep visits every node. Real models are done after a few. */
#define MAX_SWEEPS 32

typedef struct {
    Compiler *compiler;
    GPtrArray *rules; /* of the current phase */
    GPtrArray *stack; /* of nodes to look at, the next one last */
    size_t n_patches, max_patches;
} Rewriter;

static bool is_disabled(const TenonRule *rule, const char *const *options)
{
    for (const char *name; (name = options_next(&options, "disable"));)
        if (strcmp(name, rule->name) == 0)
            return true;
    return false;
}

static bool rule_exists(Registry *registry, const char *name)
{
    const TenonPlugin *plugin;

    for (size_t i = 0; (plugin = registry_plugin(registry, i)); i++) {
        FOR_EACH_IN (const TenonRule, rule, plugin->rules)
            if (strcmp(rule->name, name) == 0)
                return true;
    }
    return false;
}

TenonStatus rewrite_check_options(const Graph *graph, const char *const *options)
{
    for (const char *name; (name = options_next(&options, "disable"));)
        if (!rule_exists(graph->store->runtime->registry, name))
            return fail(TENON_NOT_FOUND, "no plugin has a rewrite called '%s'", name);
    return TENON_OK;
}

/* A subgraph that is a chain of spans stays one, since its holder may be able to run no other. */
static bool is_in_span_chain(const Node *node)
{
    return node->pub.graph != &node->store->root->pub && graph_is_span_chain(node->pub.graph);
}

static void push(Rewriter *rewriter, Node *node)
{
    if (node->is_queued || !node->candidate || is_in_span_chain(node))
        return;
    node->is_queued = true;
    g_ptr_array_add(rewriter->stack, node);
}

static void push_in_order(Rewriter *rewriter, const GPtrArray *nodes)
{
    for (guint i = nodes->len; i-- > 0;)
        push(rewriter, nodes->pdata[i]);
}

static TenonStatus try_rule(Rewriter *rewriter, const TenonRule *rule, Node *node)
{
    g_autoptr(Graph) patch = patch_new(node);

    error_clear();
    TENON_TRY(node_blame(node, error_explain(rule->apply(&node->pub, &patch->pub))));
    if (++rewriter->n_patches > rewriter->max_patches)
        return fail(TENON_LIMIT_EXCEEDED, "it still applies after %zu patches",
                    rewriter->max_patches);
    TENON_TRY(patch_apply(rewriter->compiler, patch));

    for (size_t i = 0; i < patch->pub.n_outputs; i++) {
        FOR_EACH_IN (Node, user, patch->exit->inputs[i]->users)
            push(rewriter, user);
    }
    push_in_order(rewriter, patch->nodes);
    return TENON_OK;
}

static TenonStatus try_rules(Rewriter *rewriter, Node *node)
{
    FOR_EACH_IN (const TenonRule, rule, rewriter->rules) {
        if (rule->opcode && !node_is(&node->pub, rule->opcode))
            continue;

        TenonStatus status = try_rule(rewriter, rule, node);

        if (status != TENON_DECLINED)
            return error_in(status, "rewrite '%s'", rule->name);
    }
    return TENON_OK;
}

static TenonStatus sweep(Rewriter *rewriter, Graph *graph)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();

    graph_collect_nodes(graph, nodes);
    merge_twins(nodes);
    push_in_order(rewriter, nodes);
    while (rewriter->stack->len > 0 && rewriter->compiler->n_unserved == 0) {
        Node *node = g_ptr_array_steal_index(rewriter->stack, rewriter->stack->len - 1);

        node->is_queued = false;
        if (!node->is_removed)
            TENON_TRY(try_rules(rewriter, node));
    }
    TENON_TRY(store_check(graph->store));
    return graph_order(graph);
}

TenonStatus rewrite_graph(Compiler *compiler, Graph *graph, const char *const *options)
{
    Registry *registry = graph->store->runtime->registry;
    g_autoptr(GPtrArray) all_rules = registry_rules(registry);
    g_autoptr(GPtrArray) rules = g_ptr_array_new();
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    Rewriter rewriter = {compiler, rules, stack,
                         .max_patches = MAX_PATCHES_PER_NODE * (size_t)graph->store->nodes->len};

    for (TenonPhase phase = TENON_PHASE_SIMPLIFY; phase <= TENON_PHASE_FUSE; phase++) {
        size_t n_earlier_patches, n_sweeps = 0;

        g_ptr_array_set_size(rules, 0);
        FOR_EACH_IN (TenonRule, rule, all_rules)
            if (rule->phase == phase && !is_disabled(rule, options))
                g_ptr_array_add(rules, rule);
        /* A patch can also free a far-off operand of its last other user, so sweep again. */
        do {
            n_earlier_patches = rewriter.n_patches;
            TENON_TRY(sweep(&rewriter, graph));
            if (compiler->n_unserved > 0)
                return TENON_OK;
        } while (rewriter.n_patches > n_earlier_patches && ++n_sweeps < MAX_SWEEPS);
    }
    return TENON_OK;
}
