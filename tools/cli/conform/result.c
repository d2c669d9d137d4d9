/* Running a trial in one way or another, and holding the results against each other. */
#include "conform/result.h"

void result_clear(Result *result)
{
    loaded_clear(&result->loaded);
    g_clear_pointer(&result->outputs, g_ptr_array_unref);
}

TenonStatus run_on(const Trial *trial, TenonRuntime *runtime, const char *option,
                   Result *out_result)
{
    out_result->outputs = values_new();
    TENON_TRY(trial_load(trial, runtime, option, &out_result->loaded));
    return loaded_run(&out_result->loaded, NULL, out_result->outputs);
}

TenonStatus run_probed(const Trial *trial, Probing how)
{
    g_auto(Result) result = {0};

    probing = how;
    return run_on(trial, trial->runtime, NULL, &result);
}

TenonStatus unless_refused(TenonStatus status)
{
    return status == TENON_OK ? TENON_OK : TENON_DECLINED;
}

bool is_pure(const TenonGraph *graph)
{
    for (size_t at = 0; at < graph->n_nodes; at++) {
        const TenonNode *node = graph->nodes[at];

        if (!(node->op->traits & TENON_PURE))
            return false;
        for (size_t i = 0; i < node->n_attrs; i++)
            if (node->attrs[i]->graph && !is_pure(node->attrs[i]->graph))
                return false;
    }
    return true;
}

TenonStatus run_baseline(const Trial *trial, Result *out_result)
{
    probing = (Probing){0};
    TENON_TRY(unless_refused(run_on(trial, trial->runtime, NULL, out_result)));
    return is_pure(tenon_model_graph(out_result->loaded.model)) ? TENON_OK : TENON_DECLINED;
}

Tolerance rounding(const Trial *trial)
{
    return (Tolerance){trial->tolerance.relative, trial->tolerance.absolute, true};
}

TenonStatus expect_same(const Result *baseline, TenonRuntime *runtime, Tolerance tolerance,
                        const char *circumstances)
{
    const Trial *trial = baseline->loaded.trial;
    g_auto(Result) result = {0};
    TenonStatus status = run_on(trial, runtime, NULL, &result);

    if (status == TENON_OK)
        status = loaded_compare(&result.loaded, result.outputs, baseline->outputs, tolerance);
    return cli_context(trial->cli, status, circumstances);
}
