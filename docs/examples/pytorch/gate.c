/* The operator that export.py writes: y = x * sigmoid(beta * control). */
#include <math.h>
#include <tenon/plugin.h>

static TenonStatus gate_infer(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, 0), *control = tenon_input(call, 1);
    bool agree = x->rank == control->rank;

    for (int axis = 0; agree && axis < x->rank; axis++)
        agree = x->dims[axis] == control->dims[axis];
    if (!agree)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "x is %s, but control is %s",
                          tenon_describe(call, x), tenon_describe(call, control));
    return tenon_infer_like_input(call);
}

static TenonStatus gate_run(TenonCall *call)
{
    const float *x = tenon_input(call, 0)->data, *control = tenon_input(call, 1)->data;
    const TenonTensor *output = tenon_output(call, 0);
    float *y = output->data, beta = tenon_attr(call, "beta")->f;

    for (size_t i = 0; i < output->n_elements; i++)
        y[i] = x[i] / (1 + expf(-beta * control[i]));
    return TENON_OK;
}

static const TenonOp gate = {
    TENON_OP_INIT,
    .domain = "com.example",
    .name = "Gate",
    .signature = "x: float32, control: float32 -> y: float32",
    .attributes = "beta: float = 1",
    .traits = TENON_PURE,
    .infer = gate_infer,
    .run = gate_run,
};

TENON_PLUGIN("gate", &gate)
