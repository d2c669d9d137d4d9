/* The private IntegerArithmetic, and the rule that makes it of an Add, Sub or Mul between
 * DequantizeLinear and QuantizeLinear. The output's scale is folded into the inputs'. */
#include <math.h>

#include "common/broadcast.h"
#include "common/lower.h"
#include "common/rules.h"
#include "std_ops/integer/quantization.h"

typedef struct {
    const MapKernels *kernels;
    Combination how;
    Broadcast walk;
    size_t periods[2]; /* after which an input that does not step through a run starts again */
} Plan;

enum { MAX_PERIOD = 256, MAX_REPEATS = 1024 };

/* Makes one long run of the short ones in which an input repeats, as a gate does for each pixel. */
static void runs_lengthen(Plan *plan)
{
    Broadcast *walk = &plan->walk;
    size_t period = walk->dims[0];

    plan->periods[0] = plan->periods[1] = 1;
    for (size_t i = 0; i < 2 && walk->rank > 1 && period <= MAX_PERIOD; i++) {
        if (walk->strides[0][i] != 1 || walk->strides[1][i] != 0 || walk->strides[0][1 - i] != 1 ||
            walk->strides[1][1 - i] != period)
            continue;
        plan->periods[i] = period;
        walk->strides[0][i] = 0;
        walk->dims[0] *= walk->dims[1];
        walk->dims[1] = 1;
        return;
    }
}

static TenonStatus arithmetic_prepare(TenonCall *call)
{
    Plan *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    plan->kernels = integer_kernels(call->isa).map;
    plan->how = (Combination){
        .is_product = strcmp(tenon_attr(call, "mode")->s, "product") == 0,
        .a = byte_meaning(call->inputs[0]->dtype, tenon_attr(call, "a_zero")->i,
                          tenon_attr(call, "a_scale")->f),
        .b = byte_meaning(call->inputs[1]->dtype, tenon_attr(call, "b_zero")->i,
                          tenon_attr(call, "b_scale")->f),
        .codes = codes_read(call->node),
    };
    broadcast_plan(call->outputs[0], 2, call->inputs, &plan->walk);
    runs_lengthen(plan);
    call->plan = plan;
    return TENON_OK;
}

/* Fills @n bytes with the @period at @x, again and again, starting at its byte @phase. */
static const uint8_t *period_repeat(uint8_t *bytes, size_t n, const uint8_t *x, size_t period,
                                    size_t phase)
{
    if (period == 1)
        return memset(bytes, *x, n);
    memcpy(bytes, x + phase, period - phase);
    memcpy(bytes + period - phase, x, phase);
    for (size_t n_done = period; n_done < n; n_done *= 2)
        memcpy(bytes + n_done, bytes, MIN(n_done, n - n_done));
    return bytes;
}

static TenonStatus arithmetic_visit(const void *context, const BroadcastRun *run)
{
    const TenonCall *call = context;
    const Plan *plan = call->plan;
    uint8_t *y = (uint8_t *)call->outputs[0]->data + run->output, repeated[2][MAX_REPEATS];
    const uint8_t *x[2];
    size_t chunk = run->n;

    for (size_t i = 0; i < 2; i++) {
        size_t period = plan->periods[i];

        x[i] = (const uint8_t *)call->inputs[i]->data + run->at[i];
        if (run->step[i] == 0) {
            chunk = MIN(run->n, MAX_REPEATS / period * period);
            x[i] = period_repeat(repeated[i], chunk, x[i], period, run->output % period);
        }
    }
    for (size_t at = 0; at < run->n; at += chunk)
        plan->kernels->combine(&plan->how, MIN(chunk, run->n - at), x[0] + at * run->step[0],
                               x[1] + at * run->step[1], y + at);
    return TENON_OK;
}

static TenonStatus arithmetic_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Plan *plan = call->plan;

    (void)worker;
    return broadcast_walk_range(&plan->walk, begin, end, arithmetic_visit, call);
}

/* Even a small tensor is shared out, since each thread holds the part that it has just made. */
static TenonStatus arithmetic_run(TenonCall *call)
{
    enum { MIN_GRAIN = 2048, MAX_GRAIN = 32768 };
    size_t n = call->outputs[0]->n_elements, share = round_up(divide_up(n, call->n_workers), 64);

    return tenon_parallel_for(call, n, MIN(MAX(share, MIN_GRAIN), MAX_GRAIN), arithmetic_task,
                              call);
}

static const TenonOp arithmetic = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "IntegerArithmetic",
    .signature = "a: int8|uint8 in_place, b: int8|uint8 in_place -> y: int8|uint8",
    .attributes = "mode: sum|product, a_zero: int, a_scale: float, b_zero: int, "
                  "b_scale: float, " CODES_ATTRIBUTES,
    .traits = TENON_PURE | TENON_ELEMENTWISE | TENON_PARTIAL_DIMS,
    .infer_types = codes_infer_types,
    .infer = broadcast_infer,
    .prepare = arithmetic_prepare,
    .run = arithmetic_run,
};

const TenonOp *const integer_arithmetic_ops[] = {&arithmetic, NULL};

static TenonStatus integer_arithmetic(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *real = tenon_node_sole_source(node, 0);
    bool is_product = tenon_node_is(real, "Mul"), subtracts = tenon_node_is(real, "Sub");
    Quantization a, b, y;

    /* Before opset 7, attributes choose another kind of broadcasting. */
    if (!(is_product || subtracts || tenon_node_is(real, "Add")) || real->n_attrs > 0)
        return TENON_DECLINED;
    TENON_TRY(quantization_of(node_source(real, 0), "DequantizeLinear", &a));
    TENON_TRY(quantization_of(node_source(real, 1), "DequantizeLinear", &b));
    TENON_TRY(quantization_of(node, "QuantizeLinear", &y));

    float a_scale = a.scale / y.scale, b_scale = is_product ? b.scale : b.scale / y.scale;

    if (!isnormal(a_scale * b_scale))
        return TENON_DECLINED;

    TenonOperand *result = APPLY(patch, INTEGER_ARITHMETIC, node_source(real, 0)->inputs[0],
                                 node_source(real, 1)->inputs[0]);

    tenon_node_set_string(result->producer, "mode", is_product ? "product" : "sum");
    tenon_node_set_int(result->producer, "a_zero", a.zero);
    tenon_node_set_int(result->producer, "b_zero", b.zero);
    tenon_node_set_float(result->producer, "a_scale", a_scale);
    tenon_node_set_float(result->producer, "b_scale", subtracts ? -b_scale : b_scale);
    codes_set(result->producer, y);
    tenon_graph_replace(patch, node->outputs[0], result);
    return TENON_OK;
}

const TenonRule *const integer_arithmetic_rules[] = {
    RULE(integer_arithmetic, "QuantizeLinear", TENON_PHASE_SIMPLIFY),
    NULL,
};
