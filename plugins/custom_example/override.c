/* Lesson 7, overriding a standard operator: LeakyRelu as max(x, alpha x), where that holds.
 *
 *     cc -shared -fPIC -O2 $(pkg-config --cflags tenon) override.c -o override.so
 *
 * A user's plugin is asked before the bundled ones. A node that does not fit the descriptor, or
 * that `create` declines, goes on to them. */
#include <tenon/plugin.h>

static TenonStatus leaky_create(TenonCall *call)
{
    float alpha = tenon_attr(call, "alpha")->f;

    return alpha > 0 && alpha <= 1 ? TENON_OK : TENON_DECLINED;
}

static TenonStatus leaky_run(TenonCall *call)
{
    const float *x = tenon_input(call, 0)->data;
    float *y = tenon_output(call, 0)->data;
    float alpha = tenon_attr(call, "alpha")->f;

    for (size_t i = 0; i < tenon_input(call, 0)->n_elements; i++)
        y[i] = x[i] > alpha * x[i] ? x[i] : alpha * x[i];
    return TENON_OK;
}

/* No domain means ONNX's own. `tenon plugins LeakyRelu` shows the attributes to declare. */
static const TenonOp leaky_relu = {
    TENON_OP_INIT,
    .name = "LeakyRelu",
    .attributes = "alpha: float = 0.01",
    .dtypes = TENON_DTYPES(TENON_F32),
    .traits = TENON_PURE | TENON_IN_PLACE | TENON_ELEMENTWISE,
    .infer = tenon_infer_like_input,
    .create = leaky_create,
    .run = leaky_run,
};

TENON_PLUGIN("override", &leaky_relu)
