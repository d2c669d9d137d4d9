/* Calibration: one pass over the samples, with a histogram for each activation. */
#include "low_precision/histogram.h"
#include "low_precision/probe.h"
#include "low_precision/quantize.h"

typedef struct {
    const Probe *probe;
    TenonSession *session;
    GPtrArray *histograms;
    guint *places; /* of each activation among the session's outputs */
} Calibration;

static TenonStatus count_sample(void *context)
{
    const Calibration *calibration = context;
    const Probe *probe = calibration->probe;

    TENON_TRY(probe_run(probe, calibration->session));
    for (guint i = 0; i < calibration->histograms->len; i++) {
        if (calibration->places[i] == 0)
            continue;

        const TenonTensor *tensor =
            probe->runner->session_output(calibration->session, calibration->places[i]);

        histogram_add(calibration->histograms->pdata[i], tensor->n_elements, tensor->data);
    }
    return TENON_OK;
}

/* Refuses wrong options before the samples are run, and not after. */
static TenonStatus check_options(const Walk *walk, const char *const *options, Method *out_method)
{
    g_auto(Settings) settings = {0};

    TENON_TRY(settings_read(walk, options, &settings));
    return method_read(walk->graph, options, out_method);
}

TenonStatus calibrate(const TenonRunner *runner, const TenonGraph *graph,
                      const char *const *options, const TenonSamples *samples, char **out_ranges)
{
    static const Method extremes = {MINMAX};
    g_auto(Probe) probe = {0};
    Method method;

    TENON_TRY(probe_open(&probe, runner, graph, options, samples));
    TENON_TRY(check_options(&probe.walk, options, &method));

    const GPtrArray *activations = probe.walk.activations;
    g_autoptr(GPtrArray) outputs = probe_outputs(&probe);
    g_autoptr(GPtrArray) histograms =
        g_ptr_array_new_with_free_func((GDestroyNotify)histogram_free);
    g_autofree guint *places = g_new0(guint, activations->len);
    g_autofree Range *ranges = g_new(Range, activations->len);
    Calibration calibration = {&probe, NULL, histograms, places};

    FOR_EACH_IN (TenonOperand, operand, activations) {
        /* Samples may leave out an input that nothing reads, whose place stays 0. */
        if (operand->producer || operand->n_users > 0) {
            places[histograms->len] = outputs->len;
            g_ptr_array_add(outputs, operand);
        }
        /* Weights that the graph computes have no outliers to drop. */
        g_ptr_array_add(histograms,
                        histogram_new(walk_varies(&probe.walk, operand) ? &method : &extremes));
        if (!histograms->pdata[histograms->len - 1])
            return tenon_fail(graph, TENON_OUT_OF_MEMORY,
                              "there is no memory for the histogram of '%s'", operand->name);
    }
    TENON_TRY(probe_add_session(&probe, outputs, &calibration.session));
    TENON_TRY(probe_each_sample(&probe, count_sample, &calibration));
    for (guint i = 0; i < histograms->len; i++)
        ranges[i] = histogram_range(histograms->pdata[i]);
    return ranges_write(&probe.walk, &method, probe.n_samples, ranges, out_ranges);
}
