/* MaxPool, AveragePool, LpPool and their global forms, element by element with channels first.
 * The float32 nodes that matter for speed are rewritten in channels_last.c. */
#include <math.h>

#include "common/dtypes.h"
#include "common/lower.h"
#include "common/reals.h"
#include "std_ops/pooling/plan.h"

typedef struct {
    const TenonCall *call;
    PoolKind kind;
    double p;
    bool is_column_major;
} Pooling;

typedef struct {
    double value;
    int64_t index; /* of the first maximum; -1 if the window is all padding */
} Pooled;

/* The `p` of an Lp pooling, which the first opset states as a float. */
static double read_p(const TenonCall *call)
{
    const TenonAttr *p = tenon_attr(call, "p");

    return p->kind == TENON_ATTR_FLOAT ? p->f : (double)p->i;
}

static TenonStatus lp_check(TenonCall *call)
{
    if (!(read_p(call) > 0))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "p is %g, but must be positive",
                          read_p(call));
    return TENON_OK;
}

static Pooled pool_window(const Pooling *pooling, const PoolStrip *strip, PoolSpan span)
{
    const TenonTensor *x = pooling->call->inputs[0];
    Pooled pooled = {pooling->kind == POOL_MAX ? -INFINITY : 0, -1};

    for (size_t r = 0; r < strip->n_rows; r++) {
        for (size_t t = 0; t < span.n_taps; t++) {
            size_t index = strip->rows[r] + span.first + t * strip->dilation;
            double value = real_read(x->dtype == TENON_F64, x->data, index);

            if (pooling->kind == POOL_AVERAGE)
                pooled.value += value;
            else if (pooling->kind == POOL_LP)
                pooled.value += pooling->p == 2 ? value * value : pow(fabs(value), pooling->p);
            else if (pooled.index < 0 || value > pooled.value || isnan(value))
                pooled = (Pooled){value, (int64_t)index};
        }
    }
    if (pooling->kind == POOL_AVERAGE)
        pooled.value /= strip->n_counted_rows * (double)span.n_counted;
    else if (pooling->kind == POOL_LP)
        pooled.value = pow(pooled.value, 1 / pooling->p);
    return pooled;
}

/* The flat @index as it would be if the spatial axes were stored in reverse order. */
static int64_t to_column_major(const Window *window, int64_t index)
{
    int64_t offset = 0, n_pixels = 1;

    for (int i = window->n_axes - 1; i >= 0; i--) {
        int64_t n_in = window->axis[i].n_in;

        offset = offset * n_in + index % n_in;
        index /= n_in;
        n_pixels *= n_in;
    }
    return index * n_pixels + offset;
}

static TenonStatus pool_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Pooling *pooling = context;
    const PoolPlan *plan = pooling->call->plan;
    const TenonTensor *y = pooling->call->outputs[0], *indices = tenon_output(pooling->call, 1);

    while (begin < end) {
        PoolStrip strip = pool_strip_at(pooling->call, begin, end, worker);

        for (size_t w = 0; w < strip.n_spans; w++, begin++) {
            Pooled pooled = pool_window(pooling, &strip, strip.spans[w]);

            real_write(y->dtype == TENON_F64, y->data, begin, pooled.value);
            if (pooling->is_column_major && pooled.index >= 0)
                pooled.index = to_column_major(&plan->window, pooled.index);
            if (indices)
                ((int64_t *)indices->data)[begin] = pooled.index;
        }
    }
    return TENON_OK;
}

static TenonStatus pool_run(TenonCall *call)
{
    const PoolForm *form = call->op->data;
    const PoolPlan *plan = call->plan;
    Pooling pooling = {call, form->kind, read_p(call), tenon_attr(call, "storage_order")->i != 0};

    return tenon_parallel_for(call, plan->n_out_pixels, grain_for(plan->max_taps), pool_task,
                              &pooling);
}

static TenonStatus pool_expand(TenonCall *call, TenonGraph *patch)
{
    return lower_retyped(call, patch, TENON_DTYPES(TENON_F16, TENON_BF16, TENON_I8, TENON_U8),
                         TENON_F32);
}

#define POOL_OP(opcode, ...)                                                                       \
    (&(const TenonOp){TENON_OP_INIT, .name = opcode, .traits = TENON_PURE | TENON_PARTIAL_DIMS,    \
                      .infer = pool_infer, .prepare = pool_prepare, .run = pool_run,               \
                      .expand = pool_expand, __VA_ARGS__})

#define LP_POOL_OP(opcode, is_global, ...)                                                         \
    POOL_OP(opcode, .dtypes = TENON_FLOATS, .data = POOL_FORM(POOL_LP, is_global),                 \
            .infer_types = lp_check, __VA_ARGS__)

const TenonOp *const pool_ops[] = {
    POOL_OP("MaxPool", .signature = "X: T -> Y: T, Indices?: int64",
            .attributes = MAX_POOL_ATTRIBUTES, .dtypes = TENON_FLOATS | BYTE_DTYPES,
            .data = POOL_FORM(POOL_MAX)),
    POOL_OP("AveragePool", .attributes = AVERAGE_POOL_ATTRIBUTES, .dtypes = TENON_FLOATS,
            .data = POOL_FORM(POOL_AVERAGE)),
    POOL_OP("GlobalMaxPool", .dtypes = TENON_FLOATS, .data = POOL_FORM(POOL_MAX, true)),
    POOL_OP("GlobalAveragePool", .dtypes = TENON_FLOATS, .data = POOL_FORM(POOL_AVERAGE, true)),
    LP_POOL_OP("LpPool", false, .until = 1, .attributes = POOL_ATTRIBUTES ", p: float = 2"),
    LP_POOL_OP("LpPool", false, .since = 2, .attributes = POOL_ATTRIBUTES ", p: int = 2"),
    LP_POOL_OP("GlobalLpPool", true, .until = 1, .attributes = "p: float = 2"),
    LP_POOL_OP("GlobalLpPool", true, .since = 2, .attributes = "p: int = 2"),
    NULL,
};
