/* GroupNormalization, and InstanceNormalization, in which each channel is a group. */
#include "common/shape.h"
#include "std_ops/normalize/normalize.h"

enum { IN_X, IN_SCALE, IN_BIAS };

typedef struct {
    Lines lines; /* one for each group of each sample */
    size_t n_groups, group_size;
    bool has_group_parameters;
    double epsilon;
} Plan;

static int64_t group_count(const TenonCall *call)
{
    const TenonAttr *stated = tenon_attr(call, "num_groups");

    return stated->kind == TENON_ATTR_NONE ? tenon_input(call, IN_X)->dims[1] : stated->i;
}

/* Before opset 21, scale and bias have a value for each group, not for each channel. */
static bool has_group_parameters(const TenonCall *call)
{
    return call->node->opset < 21;
}

static TenonStatus group_norm_infer(TenonCall *call)
{
    TENON_TRY(normalize_require_channels(call));

    int64_t n_channels = tenon_input(call, IN_X)->dims[1], n_groups = group_count(call);
    int64_t n_parameters = has_group_parameters(call) ? n_groups : n_channels;
    bool is_stated = tenon_attr(call, "num_groups")->kind != TENON_ATTR_NONE;

    if (is_stated && (n_groups < 1 || (n_channels >= 0 && n_channels % n_groups != 0)))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "num_groups %" PRId64 " must be positive and divide the channels of %s",
                          n_groups, tenon_describe(call, tenon_input(call, IN_X)));
    TENON_TRY(require_shape(call, IN_SCALE, "scale", 1, &n_parameters));
    TENON_TRY(require_shape(call, IN_BIAS, "bias", 1, &n_parameters));
    return tenon_infer_like_input(call);
}

static TenonStatus group_norm_prepare(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, IN_X);
    Plan *plan = tenon_alloc(call, 1, sizeof *plan);
    size_t n_groups = group_count(call), n_lines = x->dims[0] * n_groups;

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    *plan = (Plan){
        .lines = {n_lines, x->n_elements / n_lines, 1},
        .n_groups = n_groups,
        .group_size = x->dims[1] / n_groups,
        .has_group_parameters = has_group_parameters(call),
        .epsilon = tenon_attr(call, "epsilon")->f,
    };
    call->plan = plan;
    return TENON_OK;
}

static void group_norm_strip(const TenonCall *call, const Strip *strip, size_t worker)
{
    const Plan *plan = call->plan;
    const TenonTensor *x = tenon_input(call, IN_X);
    const FoldKernels *kernels = fold_kernels(call, x->dtype);
    const size_t plane = strip->length / plan->group_size;
    double means[STRIP_MAX_LINES], spreads[STRIP_MAX_LINES];
    double scale[STRIP_MAX_LINES], offset[STRIP_MAX_LINES];

    (void)worker;
    normalize_moments(call, strip, plan->epsilon, means, spreads);
    for (size_t member = 0; member < plan->group_size; member++) {
        Strip channels = strip_part(*strip, member * plane, plane);

        for (size_t j = 0; j < strip->n_lines; j++) {
            size_t group = (strip->first_line + j) % plan->n_groups;
            size_t at = plan->has_group_parameters ? group : group * plan->group_size + member;

            scale[j] = spreads[j] * element_read(x->dtype, tenon_input(call, IN_SCALE)->data, at);
            offset[j] = element_read(x->dtype, tenon_input(call, IN_BIAS)->data, at);
        }
        kernels->affine(&channels, x->data, &(Affine){means, scale, offset},
                        tenon_output(call, 0)->data);
    }
}

static TenonStatus group_norm_run(TenonCall *call)
{
    return lines_visit(call, ((const Plan *)call->plan)->lines, group_norm_strip);
}

#define GROUP_NORM_FIELDS                                                                          \
    .signature = "X: T, scale: T, bias: T -> Y: T", .dtypes = TENON_FLOATS,                        \
    .traits = TENON_PURE | TENON_IN_PLACE | TENON_PARTIAL_DIMS, .infer = group_norm_infer,         \
    .prepare = group_norm_prepare, .run = group_norm_run, .expand = normalize_unify_types

static const TenonOp group_norm = {
    TENON_OP_INIT,     .name = "GroupNormalization",
    .since = 18,       .attributes = "num_groups: int, epsilon: float = 1e-5, stash_type: int = 1",
    GROUP_NORM_FIELDS,
};

static const TenonOp instance_norm = {
    TENON_OP_INIT,
    .name = "InstanceNormalization",
    .attributes = "epsilon: float = 1e-5",
    GROUP_NORM_FIELDS,
};

const TenonOp *const group_norm_ops[] = {&group_norm, &instance_norm, NULL};
