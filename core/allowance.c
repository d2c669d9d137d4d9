/* What a model may cost before it runs. */
#include "allowance.h"

#include "runtime.h"

#define ALLOWED_MULTIPLE 500

size_t allowance_for(const TenonRuntime *runtime, size_t n_model_bytes)
{
    size_t most = (MAX_BYTES - runtime->n_allowed_bytes) / ALLOWED_MULTIPLE;

    return runtime->n_allowed_bytes + ALLOWED_MULTIPLE * MIN(n_model_bytes, most);
}

TenonStatus allowance_refuse(const TenonRuntime *runtime, size_t n_model_bytes, const char *stage)
{
    return fail(TENON_LIMIT_EXCEEDED,
                "%s the model takes more than the limit of %zu MiB plus %d times its %zu bytes; "
                "the option `allowance` sets the first part",
                stage, runtime->n_allowed_bytes >> 20, ALLOWED_MULTIPLE, n_model_bytes);
}

Allowance allowance_begin(const TenonRuntime *runtime, size_t n_model_bytes)
{
    Budget *budget = budget_new(allowance_for(runtime, n_model_bytes));

    budget->is_allowance = true;
    return (Allowance){budget, budget_enter(budget), runtime, n_model_bytes};
}

void allowance_raise(Allowance *allowance, size_t n_more_model_bytes)
{
    allowance->n_model_bytes += n_more_model_bytes;
    allowance->budget->max_bytes = allowance_for(allowance->runtime, allowance->n_model_bytes);
}

void allowance_end(Allowance *allowance)
{
    if (!allowance->budget)
        return;
    budget_enter(allowance->outer);
    budget_unref(allowance->budget);
}

TenonStatus allowance_explain(const Allowance *allowance, TenonStatus status, const char *stage)
{
    if (status == TENON_OK || !allowance->budget || !allowance->budget->is_spent)
        return status;
    return allowance_refuse(allowance->runtime, allowance->n_model_bytes, stage);
}
