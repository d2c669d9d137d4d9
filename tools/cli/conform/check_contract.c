/* Checks that an operator keeps to its buffers and to the shapes that it infers. */
#include "conform/checks.h"
#include "conform/result.h"

TenonStatus check_bounds(const Trial *trial)
{
    Probing how = {.guards = true, .limits_outputs = trial->sample};
    TenonStatus status = run_probed(trial, how);

    /* A breach of contract is no refusal, and the check of shapes is to see it. */
    if (status == TENON_PLUGIN_ERROR || probing.has_contradicted)
        return TENON_OK;
    TENON_TRY(unless_refused(status));
    how.guards_starts = true;
    return unless_refused(run_probed(trial, how));
}

TenonStatus check_inputs(const Trial *trial)
{
    return unless_refused(run_probed(trial, (Probing){.guards = true, .checks_inputs = true}));
}

TenonStatus check_written(const Trial *trial)
{
    /* Enough that even random outputs do not match them all by chance. */
    static const guint8 poisons[] = {0x5a, 0xa5, 0x33, 0x96};
    g_autoptr(GPtrArray) unwritten =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);

    for (size_t i = 0; i < G_N_ELEMENTS(poisons); i++) {
        Probing how = {.guards = true,
                       .poison = poisons[i],
                       .unwritten = unwritten,
                       .reports_unwritten = i + 1 == G_N_ELEMENTS(poisons)};

        TENON_TRY(unless_refused(run_probed(trial, how)));
    }
    return TENON_OK;
}

TenonStatus check_shapes(const Trial *trial)
{
    TenonStatus status = run_probed(trial, (Probing){.guards = true, .checks_shapes = true});

    return status == TENON_PLUGIN_ERROR || probing.has_contradicted ? status
                                                                    : unless_refused(status);
}
