/* What the tests of the core share. */
#include "support.h"

Bench bench;

void expect_status(TenonStatus actual, TenonStatus expected, const char *words, const char *file,
                   int line)
{
    const char *message = actual == TENON_OK ? "" : tenon_error_message();

    if (actual == expected && strstr(message, words))
        return;
    print_error("expected %s \"%s\", but got %s \"%s\"\n", tenon_status_name(expected), words,
                tenon_status_name(actual), message);
    _fail(file, line);
}

int bench_set_up(G_GNUC_UNUSED void **state)
{
    bench = (Bench){NULL};
    assert_ok(tenon_runtime_new(OPTIONS("threads=4"), &bench.runtime));
    bench.graph = tenon_graph_new(bench.runtime);
    return 0;
}

int bench_tear_down(G_GNUC_UNUSED void **state)
{
    tenon_session_free(bench.session);
    tenon_model_free(bench.model);
    tenon_graph_free(bench.graph);
    tenon_runtime_free(bench.runtime);
    return 0;
}

static const TenonOp *const *offered_ops;
static const TenonRule *offered_rule;

static TenonStatus entry(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_begin(plugin, "under_test"));
    if (offered_ops)
        TENON_TRY(tenon_plugin_add_ops(plugin, offered_ops));
    return tenon_plugin_add_rules(plugin, (const TenonRule *[]){offered_rule, NULL});
}

TenonStatus add_plugin(const TenonOp *const *ops, const TenonRule *rule)
{
    offered_ops = ops;
    offered_rule = rule;
    return tenon_runtime_add_plugin(bench.runtime, entry, TENON_RANK_USER);
}

TenonOperand *input(const char *name, const TenonValue *type)
{
    return tenon_graph_add_input(bench.graph, name, type);
}

TenonOperand *constant(const TenonValue *value)
{
    return tenon_graph_add_constant(bench.graph, NULL, value);
}

void add_output(const char *name, TenonOperand *operand)
{
    TenonOperand *named = tenon_graph_add_operand(bench.graph, name);

    tenon_graph_add_node(bench.graph, "Identity", TENON_NEWEST_OPSET, NULL, 1, &operand, 1, &named);
    tenon_graph_add_output(bench.graph, named, NULL);
}

TenonOperand *along(int64_t axis, TenonOperand *operand)
{
    tenon_node_set_int(operand->producer, "axis", axis);
    return operand;
}

TenonOperand *negate_often(TenonOperand *n_turns, TenonOperand *value)
{
    TenonOperand *y = node("Loop", n_turns, NULL, value);
    TenonGraph *body = tenon_node_add_subgraph(y->producer, "body");

    tenon_graph_add_input(body, "turn", NULL);
    tenon_graph_add_output(body, tenon_graph_add_input(body, "goes_on", NULL), NULL);
    tenon_graph_add_output(body, node_in(body, "Neg", tenon_graph_add_input(body, "v", NULL)),
                           NULL);
    return y;
}

TenonStatus open_session_with(const char *const *options)
{
    g_clear_pointer(&bench.session, tenon_session_free);
    return tenon_session_new(bench.model, options, &bench.session);
}

TenonStatus compile(TenonOperand *output, const char *const *options)
{
    g_clear_pointer(&bench.session, tenon_session_free);
    g_clear_pointer(&bench.model, tenon_model_free);
    if (output)
        tenon_graph_add_output(bench.graph, output, NULL);
    TENON_TRY(tenon_model_compile(bench.graph, options, &bench.model));
    return tenon_session_new(bench.model, OPTIONS("reuse=any"), &bench.session);
}

TenonStatus run(const TenonValue *x)
{
    TENON_TRY(tenon_session_bind(bench.session, "x", x));
    return tenon_session_run(bench.session);
}

void expect_floats(const TenonTensor *actual, const float *expected, size_t n_expected)
{
    assert_non_null(actual);
    assert_int_equal(actual->dtype, TENON_F32);
    assert_int_equal(actual->n_elements, n_expected);
    for (size_t i = 0; i < n_expected; i++)
        assert_float_equal(((const float *)actual->data)[i], expected[i], 1e-6);
}

size_t count_nodes(const char *opcode)
{
    const TenonGraph *graph = tenon_model_graph(bench.model);
    size_t n_nodes = 0;

    for (size_t i = 0; i < graph->n_nodes; i++)
        n_nodes += strcmp(graph->nodes[i]->opcode, opcode) == 0;
    return n_nodes;
}

size_t count_entries(const char *folder)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    size_t n_entries = 0;

    while (g_dir_read_name(entries))
        n_entries++;
    return n_entries;
}

void assert_n_threads(size_t n_threads)
{
    for (int attempt = 0; attempt < 60000 && count_entries("/proc/self/task") > n_threads;
         attempt++)
        g_usleep(1000);
    assert_in_range(count_entries("/proc/self/task"), 1, n_threads);
}
