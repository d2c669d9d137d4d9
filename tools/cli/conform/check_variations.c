/* Checks that an operator copes with empty, wrong and changing inputs. */
#include "conform/checks.h"
#include "conform/result.h"
#include "conform/verdict.h"

static TenonStatus survive(const Sample *variation, const void *context)
{
    Trial trial = *(const Trial *)context;
    g_autofree char *text = sample_describe(variation);

    trial.sample = variation;
    g_strlcpy(verdict->circumstances, text, sizeof verdict->circumstances);

    TenonStatus status = run_probed(&trial, (Probing){.guards = true, .limits_outputs = true});

    if (status == TENON_PLUGIN_ERROR || status == TENON_INTERNAL)
        return status;
    return verdict->has_failed ? TENON_PLUGIN_ERROR : TENON_OK;
}

/* Shows @visit the variations of each of the trial's nodes, with a trial of that node. */
static TenonStatus vary(const Trial *trial,
                        TenonStatus (*mutate)(const Sample *, SampleVisitor, const void *),
                        SampleVisitor visit)
{
    g_autoptr(GPtrArray) samples = g_ptr_array_new_with_free_func((GDestroyNotify)sample_free);
    Trial of_node = *trial;

    if (trial->sample)
        return mutate(trial->sample, visit, trial);
    TENON_TRY(unless_refused(run_probed(trial, (Probing){.captured = samples})));
    for (guint i = 0; i < samples->len; i++) {
        of_node.sample = samples->pdata[i];
        TENON_TRY(mutate(of_node.sample, visit, &of_node));
    }
    return samples->len > 0 ? TENON_OK : TENON_DECLINED;
}

TenonStatus check_empty(const Trial *trial)
{
    return vary(trial, mutate_to_empty, survive);
}

TenonStatus check_refusals(const Trial *trial)
{
    return vary(trial, mutate_to_wrong, survive);
}

/* Runs the inputs of @fixed, a model of their very shapes, on a @session of @open. */
static TenonStatus expect_same_when_open(Loaded open, TenonSession *session, const Result *fixed)
{
    g_autofree char *text = sample_describe(fixed->loaded.trial->sample);
    g_autoptr(GPtrArray) outputs = values_new();

    g_snprintf(verdict->circumstances, sizeof verdict->circumstances,
               "%s, in a model with open dims that runs other shapes too", text);
    open.inputs = fixed->loaded.inputs;
    TENON_TRY(loaded_run(&open, session, outputs));
    return loaded_compare(&open, outputs, fixed->outputs, rounding(open.trial));
}

static TenonStatus alternate_with(const Sample *smaller, const void *context)
{
    const Trial *large = context;
    Sample open_sample = *large->sample;
    Trial small = *large, open = *large;
    g_auto(Result) of_small = {0}, of_large = {0};
    g_auto(Loaded) loaded = {0};
    g_autoptr(TenonSession) session = NULL;

    small.sample = smaller;
    open.sample = &open_sample;
    open_sample.has_open_dims = true;
    if (run_probed(&small, (Probing){.guards = true, .limits_outputs = true}) != TENON_OK ||
        run_baseline(&small, &of_small) != TENON_OK || run_baseline(large, &of_large) != TENON_OK)
        return TENON_OK;
    probing = (Probing){.guards = true, .poison = 0x7f};
    if (trial_load(&open, open.runtime, NULL, &loaded) != TENON_OK)
        return TENON_OK;
    TENON_TRY(tenon_session_new(loaded.model, (const char *[]){"reuse=none", NULL}, &session));
    /* The third run meets a plan that was made before the second's. */
    TENON_TRY(expect_same_when_open(loaded, session, &of_small));
    TENON_TRY(expect_same_when_open(loaded, session, &of_large));
    return expect_same_when_open(loaded, session, &of_small);
}

TenonStatus check_resizing(const Trial *trial)
{
    return vary(trial, mutate_to_smaller, alternate_with);
}
