/* What quantising costs, layer by layer. Each sample runs through the float model, the quantised
 * one, and a third in which each quantised layer passes on the float model's result, not its own.
 */
#include "common/rules.h"
#include "low_precision/probe.h"
#include "low_precision/quantize.h"

/* A model's output or a layer's result, which has the same place among each session's outputs. */
typedef struct {
    TenonLayerError error;
    bool is_reported;
    const char *feed;                      /* the input of the third model that stands in for it */
    double signal, own_noise, total_noise; /* sums of squares */
} Row;

typedef struct {
    Probe *probe;
    TenonSession *exact, *quantized, *isolated;
    Row *rows;
    size_t n_rows;
} Measurement;

/* Of @exact - @other, or with NULL of @exact. Masks, which are equal in both, do not count. */
static double sum_squares(const TenonTensor *exact, const TenonTensor *other)
{
    const float *a = exact->data, *b = other ? other->data : NULL;
    double sum = 0;

    /* A shape that depends on data may have changed. */
    if (other && other->n_elements != exact->n_elements)
        return INFINITY;
    for (size_t i = 0; i < exact->n_elements; i++) {
        double difference = b ? (double)a[i] - b[i] : a[i];

        if (isfinite(a[i]))
            sum += difference * difference;
    }
    return isnan(sum) ? INFINITY : sum;
}

static TenonStatus compare_sample(void *context)
{
    const Measurement *m = context;
    const TenonRunner *runner = m->probe->runner;

    TENON_TRY(probe_run(m->probe, m->exact));
    TENON_TRY(probe_run(m->probe, m->quantized));
    for (size_t i = m->probe->n_outputs; i < m->n_rows; i++)
        TENON_TRY(runner->session_bind(m->isolated, m->rows[i].feed,
                                       runner->session_output(m->exact, i)));
    TENON_TRY(probe_run(m->probe, m->isolated));
    for (size_t i = 0; i < m->n_rows; i++) {
        const TenonTensor *exact = runner->session_output(m->exact, i);
        Row *row = &m->rows[i];

        if (!row->is_reported)
            continue;
        row->signal += sum_squares(exact, NULL);
        row->total_noise += sum_squares(exact, runner->session_output(m->quantized, i));
        if (row->feed)
            row->own_noise += sum_squares(exact, runner->session_output(m->isolated, i));
    }
    return TENON_OK;
}

static GPtrArray *list_results(const Probe *probe, const Plan *plan)
{
    GPtrArray *outputs = probe_outputs(probe);

    FOR_EACH_IN (const Layer, layer, plan->layers)
        g_ptr_array_add(outputs, layer->result);
    return outputs;
}

static void start_rows(Measurement *m, const Plan *plan)
{
    Row *row = m->rows;

    for (size_t i = 0; i < m->probe->n_outputs; i++) {
        const TenonOperand *output = m->probe->graph->outputs[i];

        *row++ = (Row){{sizeof row->error, output->name}, operand_is_f32(output)};
    }
    FOR_EACH_IN (const Layer, layer, plan->layers)
        *row++ = (Row){{sizeof row->error, node_label(layer->node), layer->node->opcode,
                        (int)tenon_dtype_info(layer->dtype).n_bits},
                       layer->role != MOVER};
}

static TenonStatus open_sessions(Measurement *m, Plan *plan)
{
    TenonGraph *graph = m->probe->graph;
    g_autoptr(GPtrArray) exact = list_results(m->probe, plan);

    TENON_TRY(probe_add_session(m->probe, exact, &m->exact));
    plan_write(plan);

    g_autoptr(GPtrArray) results = list_results(m->probe, plan);

    TENON_TRY(probe_add_session(m->probe, results, &m->quantized));
    for (size_t i = m->probe->n_outputs; i < m->n_rows; i++) {
        TenonOperand *result = results->pdata[i];
        TenonOperand *feed = tenon_graph_add_input(graph, NULL, result->type);

        m->rows[i].feed = operand_name_after(feed, result, " (exact)")->name;
        tenon_graph_replace(graph, result, feed);
    }
    return probe_add_session(m->probe, results, &m->isolated);
}

static double relative(double noise, double signal)
{
    return noise == 0 ? 0 : sqrt(noise / signal);
}

static gint compare_worst_first(gconstpointer a, gconstpointer b)
{
    const TenonLayerError *x = *(TenonLayerError *const *)a, *y = *(TenonLayerError *const *)b;

    if (!x->opcode != !y->opcode)
        return x->opcode ? -1 : 1;
    return (x->own_error < y->own_error) - (x->own_error > y->own_error);
}

static TenonStatus report_rows(const Measurement *m, TenonLayerReport report, void *context)
{
    g_autoptr(GPtrArray) errors = g_ptr_array_new();

    for (Row *row = m->rows; row < m->rows + m->n_rows; row++) {
        row->error.own_error = relative(row->own_noise, row->signal);
        row->error.total_error = relative(row->total_noise, row->signal);
        if (row->is_reported)
            g_ptr_array_add(errors, &row->error);
    }
    g_ptr_array_sort(errors, compare_worst_first);
    FOR_EACH_IN (const TenonLayerError, error, errors)
        TENON_TRY(report(context, error));
    return TENON_OK;
}

TenonStatus measure(const TenonRunner *runner, const TenonGraph *graph, const char *const *options,
                    const TenonSamples *samples, TenonLayerReport report, void *context)
{
    g_auto(Probe) probe = {0};
    g_auto(Plan) plan = {.is_quiet = true};

    TENON_TRY(probe_open(&probe, runner, graph, options, samples));
    TENON_TRY(plan_make(&plan, &probe.walk, options));

    size_t n_rows = probe.n_outputs + plan.layers->len;
    g_autofree Row *rows = g_new0(Row, n_rows);
    Measurement measurement = {&probe, .rows = rows, .n_rows = n_rows};

    start_rows(&measurement, &plan);
    TENON_TRY(open_sessions(&measurement, &plan));
    TENON_TRY(probe_each_sample(&probe, compare_sample, &measurement));
    return report_rows(&measurement, report, context);
}
