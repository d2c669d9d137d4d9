/* Float32 LRN with channels last, and the rule that leads to it. */
#include "common/rules.h"
#include "common/util.h"
#include "std_ops/families.h"
#include "std_ops/layout/layout.h"
#include "std_ops/layout/lrn_kernels.h"

/* With fewer channels, most of a vector is idle. */
enum { LEAST_CHANNELS = 8 };

/* Whether the kernel can do @node. */
static bool formula_read(const TenonNode *node, LrnFormula *out_formula)
{
    int64_t size = tenon_node_attr(node, "size")->i;

    if (size < 1 || size > LRN_MAX_SIZE)
        return false;
    *out_formula = (LrnFormula){(size_t)size, tenon_node_attr(node, "bias")->f,
                                tenon_node_attr(node, "alpha")->f / (float)size,
                                tenon_node_attr(node, "beta")->f};
    return out_formula->bias > 0 && out_formula->factor >= 0 && out_formula->beta > 0;
}

static TenonStatus lrn_create(TenonCall *call)
{
    LrnFormula *formula = tenon_alloc(call, 1, sizeof *formula);

    if (!formula)
        return TENON_OUT_OF_MEMORY;
    if (!formula_read(call->node, formula))
        return tenon_fail(
            call, TENON_INVALID_ATTRIBUTE,
            "needs a size from 1 to %d, a positive bias and beta, and no negative alpha",
            LRN_MAX_SIZE);
    call->state = formula;
    return TENON_OK;
}

/* The items are pixels. */
static TenonStatus lrn_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];
    const LrnKernels *kernels = lrn_kernels(call->isa);

    (void)worker;
    for (size_t pixel = begin; pixel < end; pixel++)
        kernels->normalize(call->state, last_dim(x),
                           (const float *)x->data + pixel * tenon_tensor_pitch(x),
                           (float *)y->data + pixel * tenon_tensor_pitch(y));
    return TENON_OK;
}

static TenonStatus lrn_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];

    return tenon_parallel_for(call, x->n_elements / last_dim(x), grain_for(last_dim(x)), lrn_task,
                              call);
}

static const TenonOp lrn = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "LRNChannelsLast",
    .signature = "x: T pitched -> y: T pitched",
    .attributes = "size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1",
    .dtypes = TENON_DTYPES(TENON_F32),
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = tenon_infer_like_input,
    .create = lrn_create,
    .run = lrn_run,
};

const TenonOp *const lrn_ops[] = {&lrn, NULL};

static TenonStatus lrn_channels_last(const TenonNode *node, TenonGraph *patch)
{
    const TenonTensor *x = node->inputs[0]->type;
    LrnFormula formula;

    if (x->dtype != TENON_F32 || x->rank < 2 || (x->dims[1] >= 0 && x->dims[1] < LEAST_CHANNELS) ||
        !formula_read(node, &formula))
        return TENON_DECLINED;
    node_replace_channels_last(node, patch, PRIVATE_DOMAIN "::LRNChannelsLast", node,
                               node->inputs[0], x->rank);
    return TENON_OK;
}

const TenonRule *const lrn_rules[] = {RULE(lrn_channels_last, "LRN", TENON_PHASE_LAYOUT), NULL};
