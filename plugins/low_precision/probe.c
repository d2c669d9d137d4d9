/* Running a graph on the host's samples, so that chosen operands can be read. */
#include "low_precision/probe.h"

#include "common/convert.h"
#include "common/words.h"
#include "low_precision/quantize.h"

static TenonStatus check_keys(const TenonGraph *graph, const char *const *options)
{
    for (; options && *options; options++) {
        g_autofree char *key = g_strndup(*options, strcspn(*options, "="));

        if (!strchr(*options, '=') || word_position(quantize_transform.options, key) < 0)
            return tenon_fail(graph, TENON_INVALID_ARGUMENT,
                              "option '%s' is not KEY=VALUE with a KEY of %s", *options,
                              quantize_transform.options);
    }
    return TENON_OK;
}

TenonStatus probe_open(Probe *probe, const TenonRunner *runner, const TenonGraph *graph,
                       const char *const *options, const TenonSamples *samples)
{
    if (!samples || samples->struct_size < sizeof *samples || !samples->read)
        return tenon_fail(graph, TENON_INVALID_ARGUMENT,
                          "the samples need TENON_SAMPLES_INIT and a `read` function");
    TENON_TRY(check_keys(graph, options));
    *probe = (Probe){runner,
                     samples,
                     runner->graph_clone(graph),
                     .n_inputs = graph->n_inputs,
                     .n_outputs = graph->n_outputs,
                     .sample = g_new0(const TenonValue *, graph->n_inputs + 1),
                     .sessions = g_ptr_array_new()};
    TENON_TRY(runner->graph_infer(probe->graph, NULL));
    probe->walk = walk_new(probe->graph);
    return TENON_OK;
}

void probe_clear(Probe *probe)
{
    if (!probe->runner)
        return;
    FOR_EACH_IN (TenonSession, session, probe->sessions)
        probe->runner->session_free(session);
    g_ptr_array_unref(probe->sessions);
    g_free(probe->sample);
    walk_clear(&probe->walk);
    probe->runner->graph_free(probe->graph);
}

GPtrArray *probe_outputs(const Probe *probe)
{
    GPtrArray *outputs = g_ptr_array_new();

    for (size_t i = 0; i < probe->n_outputs; i++)
        g_ptr_array_add(outputs, probe->graph->outputs[i]);
    return outputs;
}

TenonStatus probe_add_session(Probe *probe, const GPtrArray *outputs, TenonSession **out_session)
{
    g_autoptr(GPtrArray) former = probe_outputs(probe);
    TenonModel *model;

    tenon_graph_set_outputs(probe->graph, outputs->len, (TenonOperand **)outputs->pdata);
    TENON_TRY(probe->runner->model_compile(probe->graph, NULL, &model));
    tenon_graph_set_outputs(probe->graph, former->len, (TenonOperand **)former->pdata);

    TenonStatus status =
        probe->runner->session_new(model, probe->samples->session_options, out_session);

    probe->runner->model_free(model);
    if (status == TENON_OK)
        g_ptr_array_add(probe->sessions, *out_session);
    return status;
}

TenonStatus probe_each_sample(Probe *probe, TenonStatus (*visit)(void *context), void *context)
{
    for (;; probe->n_samples++) {
        memset(probe->sample, 0, probe->n_inputs * sizeof *probe->sample);

        TenonStatus status =
            probe->samples->read(probe->samples->context, probe->n_samples, probe->sample);

        if (status == TENON_DECLINED)
            break;
        TENON_TRY(status);
        status = visit(context);
        if (status != TENON_OK)
            return tenon_fail(probe->graph, status, "sample %zu: %s", probe->n_samples,
                              probe->runner->error_message());
    }
    if (probe->n_samples == 0)
        return tenon_fail(probe->graph, TENON_INVALID_ARGUMENT, "there are no samples");
    return TENON_OK;
}

/* @value has been bound, and so is sound. */
static TenonStatus refuse_nan(const TenonOperand *input, const TenonValue *value)
{
    size_t n_elements = value->kind == TENON_TENSOR && tenon_dtype_in(value->dtype, TENON_FLOATS);

    for (int axis = 0; axis < value->rank; axis++)
        n_elements *= (size_t)value->dims[axis];
    for (size_t first = 0; first < n_elements; first += CONVERT_CHUNK) {
        size_t n = MIN(CONVERT_CHUNK, n_elements - first);
        double numbers[CONVERT_CHUNK];

        convert_to_doubles(value->dtype, value->data, first, n, numbers);
        for (size_t i = 0; i < n; i++)
            if (isnan(numbers[i]))
                return tenon_fail(input, TENON_INVALID_DATA, "input '%s' holds NaN at element %zu",
                                  input->name, first + i);
    }
    return TENON_OK;
}

TenonStatus probe_run(const Probe *probe, TenonSession *session)
{
    for (size_t i = 0; i < probe->n_inputs; i++) {
        const TenonOperand *input = probe->graph->inputs[i];

        if (probe->sample[i]) {
            TENON_TRY(probe->runner->session_bind(session, input->name, probe->sample[i]));
            TENON_TRY(refuse_nan(input, probe->sample[i]));
        } else if (input->n_users > 0 && !probe->runner->session_get_state(session, input->name)) {
            return tenon_fail(input, TENON_INVALID_ARGUMENT, "it lacks input '%s', %s", input->name,
                              tenon_graph_describe(probe->graph, input->type));
        }
    }
    return probe->runner->session_run(session);
}
