/* Runs a function of one number: float32 on its vector kernel, all else by way of double. */
#include "std_ops/elementwise/unary.h"

#include "common/convert.h"
#include "common/lower.h"

typedef struct {
    UnaryParams params;
    UnaryFormula formula;
    TenonSpan kernel;
} UnaryState;

TenonStatus unary_bind(TenonCall *call, const UnaryFunction *function, UnaryParams params)
{
    UnaryState *state = tenon_alloc(call, 1, sizeof *state);

    if (!state)
        return TENON_OUT_OF_MEMORY;
    *state =
        (UnaryState){params, function->formula, unary_kernels(call->isa)->at[function->kernel]};
    call->state = state;
    return TENON_OK;
}

TenonStatus unary_create(TenonCall *call)
{
    const UnaryFunction *function = call->op->data;
    UnaryParams params = {function->alpha ? tenon_attr(call, function->alpha)->f : 0,
                          function->beta ? tenon_attr(call, function->beta)->f : 0};

    return unary_bind(call, function, params);
}

static void apply_formula(const UnaryState *state, TenonDType dtype, const void *x, void *y,
                          size_t begin, size_t end)
{
    double values[CONVERT_CHUNK];

    for (size_t at = begin; at < end; at += CONVERT_CHUNK) {
        size_t n = MIN(CONVERT_CHUNK, end - at);

        convert_to_doubles(dtype, x, at, n, values);
        for (size_t i = 0; i < n; i++)
            values[i] = state->formula(values[i], state->params.alpha, state->params.beta);
        convert_from_doubles(dtype, y, at, n, values, (ConvertMode){0});
    }
}

void unary_span(const void *state, size_t n, const float *x, float *y)
{
    const UnaryState *unary = state;

    if (unary->kernel)
        unary->kernel(&unary->params, n, x, y);
    else
        apply_formula(unary, TENON_F32, x, y, 0, n);
}

static TenonStatus formula_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const TenonTensor *x = call->inputs[0];

    (void)worker;
    apply_formula(call->state, x->dtype, x->data, call->outputs[0]->data, begin, end);
    return TENON_OK;
}

TenonStatus unary_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];

    if (x->dtype == TENON_F32)
        return tenon_run_span(call);
    return tenon_parallel_for(call, x->n_elements, grain_for(4), formula_task, call);
}

TenonStatus unary_expand(TenonCall *call, TenonGraph *patch)
{
    const UnaryFunction *function = call->op->data;
    TenonDType dtype = call->inputs[0]->dtype;

    if (!function->lower_integers || !dtype_is_integral(dtype))
        return lower_widen(call, patch);
    return lower_to(call, patch, function->lower_integers(patch, call->node->inputs[0], dtype));
}
