/* CumSum and CumProd. Floats accumulate in float64, and integers wrap round. */
#include "common/shape.h"
#include "std_ops/reduce/reduce.h"

typedef struct {
    Lines lines;
    bool is_product, is_exclusive, is_reversed;
} Plan;

static TenonStatus cumulative_infer(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, 0);
    int axis;

    if (x->rank < 0)
        return TENON_OK;
    if (tenon_input(call, 1)->data)
        TENON_TRY(axis_input_read(call, 1, &axis));
    return tenon_infer_like_input(call);
}

static TenonStatus cumulative_prepare(TenonCall *call)
{
    Plan *plan = tenon_alloc(call, 1, sizeof *plan);
    int axis;

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(axis_input_read(call, 1, &axis));
    *plan = (Plan){lines_along(tenon_input(call, 0), axis, axis + 1), *(const bool *)call->op->data,
                   tenon_attr(call, "exclusive")->i, tenon_attr(call, "reverse")->i};
    call->plan = plan;
    return TENON_OK;
}

/* Replaces each of the @values of @run by the running total of its line. */
#define DEFINE_ACCUMULATE(name, T)                                                                 \
    static void name(Plan plan, StripRun run, T *totals, T *values)                                \
    {                                                                                              \
        for (size_t i = 0; i < run.n; i++) {                                                       \
            size_t k = plan.is_reversed ? run.n - 1 - i : i, j = run.line + k * run.across;        \
            T before = totals[j];                                                                  \
                                                                                                   \
            totals[j] = plan.is_product ? before * values[k] : before + values[k];                 \
            values[k] = plan.is_exclusive ? before : totals[j];                                    \
        }                                                                                          \
    }
DEFINE_ACCUMULATE(accumulate_reals, double)
DEFINE_ACCUMULATE(accumulate_integers, uint64_t)

static void cumulative_strip(const TenonCall *call, const Strip *strip, size_t worker)
{
    const Plan *plan = call->plan;
    const TenonTensor *x = tenon_input(call, 0), *y = tenon_output(call, 0);
    const size_t n_runs = strip_n_runs(strip);
    double real_totals[STRIP_MAX_LINES], reals[CONVERT_CHUNK];
    uint64_t integer_totals[STRIP_MAX_LINES];
    int64_t integers[CONVERT_CHUNK];

    (void)worker;
    for (size_t j = 0; j < strip->n_lines; j++) {
        real_totals[j] = plan->is_product;
        integer_totals[j] = plan->is_product;
    }
    for (size_t r = 0; r < n_runs; r++) {
        StripRun run = strip_run(strip, plan->is_reversed ? n_runs - 1 - r : r);

        if (dtype_is_integral(x->dtype)) {
            convert_to_integers(x->dtype, x->data, run.at, run.n, integers);
            accumulate_integers(*plan, run, integer_totals, (uint64_t *)integers);
            convert_from_integers(y->dtype, y->data, run.at, run.n, integers);
        } else {
            convert_to_doubles(x->dtype, x->data, run.at, run.n, reals);
            accumulate_reals(*plan, run, real_totals, reals);
            convert_from_doubles(y->dtype, y->data, run.at, run.n, reals, (ConvertMode){0});
        }
    }
}

static TenonStatus cumulative_run(TenonCall *call)
{
    return lines_visit(call, ((const Plan *)call->plan)->lines, cumulative_strip);
}

#define CUMULATIVE_OP(op_name, first_opset, is_product)                                            \
    (&(const TenonOp){                                                                             \
        TENON_OP_INIT,                                                                             \
        .name = op_name,                                                                           \
        .since = first_opset,                                                                      \
        .signature = "x: T, axis: int32|int64 value -> y: T",                                      \
        .attributes = "exclusive: int = 0, reverse: int = 0",                                      \
        .dtypes = TENON_NUMBERS,                                                                   \
        .traits = TENON_PURE | TENON_IN_PLACE | TENON_PARTIAL_INPUTS,                              \
        .data = &(const bool){is_product},                                                         \
        .infer = cumulative_infer,                                                                 \
        .prepare = cumulative_prepare,                                                             \
        .run = cumulative_run,                                                                     \
    })

const TenonOp *const cumulative_ops[] = {
    CUMULATIVE_OP("CumSum", 11, false),
    CUMULATIVE_OP("CumProd", 26, true),
    NULL,
};
