/* Lesson 6, a rewrite: d = Sub(a, b) and Mul(d, d) become one node.
 *
 *     cc -shared -fPIC -O2 $(pkg-config --cflags tenon) rewrite.c -o rewrite.so
 */
#include <tenon/plugin.h>

static bool have_one_shape(const TenonTensor *a, const TenonTensor *b)
{
    return tenon_shape_is_known(a) && a->rank == b->rank &&
           memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

static TenonStatus distance_infer(TenonCall *call)
{
    const TenonTensor *a = tenon_input(call, 0), *b = tenon_input(call, 1);

    if (!have_one_shape(a, b))
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "a is %s, but b is %s",
                          tenon_describe(call, a), tenon_describe(call, b));
    return tenon_infer_like_input(call);
}

static TenonStatus distance_run(TenonCall *call)
{
    const float *a = tenon_input(call, 0)->data, *b = tenon_input(call, 1)->data;
    float *y = tenon_output(call, 0)->data;

    for (size_t i = 0; i < tenon_output(call, 0)->n_elements; i++)
        y[i] = (a[i] - b[i]) * (a[i] - b[i]);
    return TENON_OK;
}

static const TenonOp distance = {
    TENON_OP_INIT,
    .domain = "com.example",
    .name = "SquaredDifference",
    .signature = "a: float32, b: float32 -> y: float32",
    .traits = TENON_PURE | TENON_IN_PLACE,
    .infer = distance_infer,
    .run = distance_run,
};

/* Match first, and decline whatever the new operator cannot do. Then build in @patch. */
static TenonStatus fuse_distance(const TenonNode *mul, TenonGraph *patch)
{
    const TenonOperand *d = mul->inputs[0];
    const TenonNode *sub = d->producer;

    /* A third user, the host perhaps, would still need d. */
    if (mul->inputs[1] != d || d->n_users != 2 || !tenon_node_is(sub, "Sub") ||
        sub->graph != mul->graph || d->type->dtype != TENON_F32 ||
        !have_one_shape(sub->inputs[0]->type, sub->inputs[1]->type))
        return TENON_DECLINED;

    TenonNode *fused = tenon_graph_add_node(patch, "com.example::SquaredDifference", 1, NULL, 2,
                                            sub->inputs, 1, NULL);

    tenon_graph_replace(patch, mul->outputs[0], fused->outputs[0]);
    return TENON_OK;
}

static const TenonRule rule = {
    TENON_RULE_INIT,        .name = "fuse_squared_difference",
    .opcode = "Mul",        .phase = TENON_PHASE_FUSE,
    .apply = fuse_distance,
};

TENON_PLUGIN_ENTRY(plugin)
{
    TENON_TRY(tenon_plugin_begin(plugin, "rewrite"));
    TENON_TRY(tenon_plugin_add_ops(plugin, (const TenonOp *[]){&distance, NULL}));
    return tenon_plugin_add_rules(plugin, (const TenonRule *[]){&rule, NULL});
}
