/* Checks that the results are right, and the same however they are come by. */
#include "conform/checks.h"
#include "conform/result.h"
#include "conform/verdict.h"

TenonStatus check_outputs(const Trial *trial)
{
    g_auto(Result) result = {0};

    if (trial->sample)
        return TENON_DECLINED;
    probing = (Probing){0};
    TENON_TRY(run_on(trial, trial->runtime, NULL, &result));
    return loaded_compare(&result.loaded, result.outputs, NULL, trial->tolerance);
}

TenonStatus check_determinism(const Trial *trial)
{
    g_auto(Result) baseline = {0};

    TENON_TRY(run_baseline(trial, &baseline));
    TENON_TRY(expect_same(&baseline, trial->runtime, exactly, "loaded and run again"));
    probing = (Probing){.guards = true};
    TENON_TRY(expect_same(&baseline, trial->runtime, exactly, "with its buffers elsewhere"));
    probing.poison = 0x7f;
    return expect_same(&baseline, trial->runtime, exactly,
                       "with other bytes in its outputs and scratch beforehand");
}

TenonStatus check_packs(const Trial *trial)
{
    g_auto(Result) baseline = {0};

    TENON_TRY(run_baseline(trial, &baseline));
    return probing.has_packed ? reload_packs(trial) : TENON_DECLINED;
}

static TenonStatus check_purity(const Result *baseline)
{
    g_autoptr(TenonSession) session = NULL;
    g_autoptr(GPtrArray) first = values_new(), second = values_new();

    TENON_TRY(tenon_session_new(baseline->loaded.model, NULL, &session));
    TENON_TRY(loaded_run(&baseline->loaded, session, first));
    TENON_TRY(loaded_run(&baseline->loaded, session, second));
    return cli_context(baseline->loaded.trial->cli,
                       loaded_compare(&baseline->loaded, second, first, exactly),
                       "it claims TENON_PURE, but in a session's second run");
}

TenonStatus check_traits(const Trial *trial)
{
    static const char *const claims[] = {
        [IN_PLACE] = "it claims to work in place, but with its output on its input",
        [BY_SPAN] = "its `span` differs from its `run`",
        [REVERSED] = "it claims TENON_ELEMENTWISE, but with the elements in another order",
        [PITCHED] = "it claims to be `pitched`, but with gaps between the rows",
    };
    g_auto(Result) baseline = {0};

    TENON_TRY(run_baseline(trial, &baseline));
    TENON_TRY(check_purity(&baseline));
    for (Variant variant = IN_PLACE; variant < G_N_ELEMENTS(claims); variant++) {
        probing = (Probing){.guards = true, .variant = variant};
        TENON_TRY(expect_same(&baseline, trial->runtime, rounding(trial), claims[variant]));
    }
    return TENON_OK;
}

TenonStatus check_rewrites(const Trial *trial)
{
    g_auto(Result) plain = {0};

    probing = (Probing){0};
    TENON_TRY(unless_refused(run_on(trial, trial->runtime, "rewrites=off", &plain)));
    if (!is_pure(tenon_model_graph(plain.loaded.model)))
        return TENON_DECLINED;

    TenonStatus status = expect_same(&plain, trial->runtime, rounding(trial), "with rewrites on");

    if (verdict->rule)
        verdict->culprit = verdict->rule;
    return status;
}

TenonStatus check_override(const Trial *trial)
{
    g_autoptr(TenonRuntime) without = NULL;
    g_auto(Result) usual = {0};

    probing = (Probing){0};
    TENON_TRY(probed_runtime_new(trial->cli, 1, false, &without));
    TENON_TRY(unless_refused(run_on(trial, without, NULL, &usual)));
    if (!is_pure(tenon_model_graph(usual.loaded.model)))
        return TENON_DECLINED;
    return expect_same(&usual, trial->runtime, rounding(trial), "against what it overrides");
}
