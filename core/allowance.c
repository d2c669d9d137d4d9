/* What a model may cost before it runs. */
#include "allowance.h"

TenonStatus allowance_refuse(size_t n_model_bytes, const char *stage)
{
    return fail(TENON_LIMIT_EXCEEDED,
                "%s the model takes more than the limit of %d MiB plus %d times its %zu bytes",
                stage, ALLOWED_MIB, ALLOWED_MULTIPLE, n_model_bytes);
}

Allowance allowance_begin(size_t n_model_bytes)
{
    Budget *budget = budget_new(allowance_for(n_model_bytes));

    budget->is_allowance = true;
    return (Allowance){budget, budget_enter(budget), n_model_bytes};
}

void allowance_raise(Allowance *allowance, size_t n_more_model_bytes)
{
    allowance->n_model_bytes += n_more_model_bytes;
    allowance->budget->max_bytes = allowance_for(allowance->n_model_bytes);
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
    return allowance_refuse(allowance->n_model_bytes, stage);
}
