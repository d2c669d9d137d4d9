/* `tenon bench`: times a model's load and its runs, and with --profile each of its nodes. */
#include <time.h>

#include "inputs.h"
#include "text.h"
#include "trace.h"

enum { MIN_RUNS = 3, MAX_RUNS = 10000000 };

static double n_seconds = 2;
static char *trace_path;
static gboolean profiles, prints_json;

static const GOptionEntry options[] = {
    {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &n_seconds, "Keep running this long (default: 2)", "S"},
    {"profile", 0, 0, G_OPTION_ARG_NONE, &profiles, "Add the time and GFLOP/s of each node", NULL},
    {"trace", 0, 0, G_OPTION_ARG_FILENAME, &trace_path,
     "Write one more run in Chrome's trace format", "FILE"},
    {"json", 0, 0, G_OPTION_ARG_NONE, &prints_json, "Print JSON", NULL},
    {NULL},
};

typedef struct {
    const TenonNode *node;
    char *output;
    double seconds, n_flops; /* over all runs */
    double least_seconds;    /* of one call */
} NodeCost;

typedef struct {
    GHashTable *by_node;
    GPtrArray *costs; /* in running order */
} Profile;

static double seconds_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static gint compare_doubles(gconstpointer a, gconstpointer b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Appends the milliseconds of each run to @times, and sorts them. */
static TenonStatus time_runs(TenonSession *session, double seconds, GArray *times)
{
    double start = seconds_now(), end = start + seconds;

    while (times->len < MIN_RUNS || (start < end && times->len < MAX_RUNS)) {
        TENON_TRY(tenon_session_run(session));

        double milliseconds = 1e3 * (seconds_now() - start);

        g_array_append_val(times, milliseconds);
        start = seconds_now();
    }
    g_array_sort(times, compare_doubles);
    return TENON_OK;
}

static double quantile(const GArray *times, double share)
{
    return g_array_index(times, double, (guint)(share * times->len));
}

static void node_cost_free(gpointer cost)
{
    g_free(((NodeCost *)cost)->output);
    g_free(cost);
}

static TenonStatus add_cost(void *context, const TenonEvent *event)
{
    const TenonCall *call = event->call;
    double seconds = event->seconds;
    Profile *profile = context;
    NodeCost *cost = g_hash_table_lookup(profile->by_node, call->node);

    if (!cost) {
        cost = g_new0(NodeCost, 1);
        cost->node = call->node;
        cost->least_seconds = seconds;
        cost->output = g_strdup(tenon_describe(call, tenon_output(call, 0)));
        g_hash_table_insert(profile->by_node, (gpointer)call->node, cost);
        g_ptr_array_add(profile->costs, cost);
    }
    cost->seconds += seconds;
    cost->least_seconds = MIN(cost->least_seconds, seconds);
    cost->n_flops += call->n_flops;
    return TENON_OK;
}

/* In runs of its own, since observing takes time too. */
static TenonStatus profile_nodes(TenonSession *session, json_t *nodes)
{
    g_autoptr(GHashTable) by_node = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) costs = g_ptr_array_new_with_free_func(node_cost_free);
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(double));
    Profile profile = {by_node, costs};

    TENON_TRY(tenon_session_set_observer(session, add_cost, &profile));
    TENON_TRY(time_runs(session, n_seconds, times));
    for (guint i = 0; i < costs->len; i++) {
        const NodeCost *cost = costs->pdata[i];

        json_array_append_new(
            nodes, json_pack("{so so so sf sf sf}", "name", json_text(cost->node->name), "opcode",
                             json_text(cost->node->opcode), "output", json_text(cost->output), "ms",
                             1e3 * cost->seconds / times->len, "min_ms", 1e3 * cost->least_seconds,
                             "gflops", 1e-9 * cost->n_flops / MAX(cost->seconds, 1e-12)));
    }
    return TENON_OK;
}

static void print_report(const json_t *report)
{
    const json_t *nodes = json_object_get(report, "nodes"), *node;
    size_t index;

    if (nodes)
        print_line("%10s %8s  %-22s %-28s %s", "ms", "GFLOP/s", "OpCode", "output", "node");
    json_array_foreach (nodes, index, node) {
        char speed[32] = "";

        if (number_in(node, "gflops") > 0)
            g_snprintf(speed, sizeof speed, "%.1f", number_in(node, "gflops"));
        print_line("%10.4f %8s  %-22s %-28s %s", number_in(node, "ms"), speed,
                   text_in(node, "opcode"), text_in(node, "output"), text_in(node, "name"));
    }
    print_line("load %.4g ms, first run %.4g ms", number_in(report, "load_ms"),
               number_in(report, "first_run_ms"));
    print_line("min %.4g ms, median %.4g ms, p99 %.4g ms (%.0f runs, %.0f threads, %s)",
               number_in(report, "min_ms"), number_in(report, "median_ms"),
               number_in(report, "p99_ms"), number_in(report, "runs"), number_in(report, "threads"),
               text_in(report, "isa"));
}

static TenonStatus bench(const Cli *cli)
{
    g_autoptr(TenonModel) model = NULL;
    g_autoptr(TenonSession) session = NULL;
    g_autoptr(GPtrArray) inputs = NULL;
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(double));
    double start = seconds_now();

    TENON_TRY(cli_open(cli, cli->operands[0], &model, &session));

    double load_ms = 1e3 * (seconds_now() - start);

    TENON_TRY(inputs_bind(cli, model, session, &inputs));
    TENON_TRY(inputs_make_up(cli, tenon_model_graph(model), session, inputs));
    start = seconds_now();
    TENON_TRY(tenon_session_run(session));

    double first_run_ms = 1e3 * (seconds_now() - start);

    TENON_TRY(time_runs(session, n_seconds, times));

    g_autoptr(json_t) report = json_pack(
        "{sf sf sf sf sf si si ss}", "load_ms", load_ms, "first_run_ms", first_run_ms, "min_ms",
        quantile(times, 0), "median_ms", quantile(times, 0.5), "p99_ms", quantile(times, 0.99),
        "runs", (int)times->len, "threads", (int)tenon_runtime_n_threads(cli->runtime), "isa",
        tenon_runtime_isa(cli->runtime));

    if (trace_path)
        TENON_TRY(trace_runs(cli, session, 1, trace_path));
    if (profiles) {
        json_object_set_new(report, "nodes", json_array());
        TENON_TRY(profile_nodes(session, json_object_get(report, "nodes")));
    }
    if (prints_json)
        print_json(report);
    else
        print_report(report);
    return TENON_OK;
}

static int bench_main(const Cli *cli)
{
    if (!(n_seconds >= 0))
        return cli_usage_error("--seconds cannot be %g", n_seconds);
    return cli_exit(bench(cli));
}

const Command bench_command = {
    .name = "bench",
    .operands = "MODEL",
    .summary = "Time a model; inputs that are not given are generated",
    .min_operands = 1,
    .max_operands = 1,
    .takes_inputs = true,
    .options = options,
    .main = bench_main,
};
