/* Divide and FloorMod, whose quotients round down, as in Python. */
#include "common/broadcast.h"
#include "common/convert.h"
#include "openvino_ops/tensor/tensor.h"

static TenonStatus floor_divide_visit(const void *context, const BroadcastRun *run)
{
    const TenonCall *call = context;
    const TenonTensor *y = call->outputs[0];

    for (size_t done = 0; done < run->n; done += CONVERT_CHUNK) {
        size_t n = MIN(run->n - done, CONVERT_CHUNK);
        int64_t operands[2][CONVERT_CHUNK], quotients[CONVERT_CHUNK];

        for (size_t side = 0; side < 2; side++)
            convert_to_integers(y->dtype, call->inputs[side]->data,
                                run->at[side] + done * run->step[side], run->step[side] ? n : 1,
                                operands[side]);
        for (size_t i = 0; i < n; i++) {
            int64_t a = operands[0][i * run->step[0]], b = operands[1][i * run->step[1]];

            if (b == 0)
                return tenon_fail(call, TENON_INVALID_DATA,
                                  "integer division by zero at element %zu, whose inputs are "
                                  "%" PRId64 " and 0",
                                  run->output + done + i, a);
            /* Dividing the lowest integer by -1 would trap. */
            quotients[i] =
                b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b - (a % b != 0 && (a < 0) != (b < 0));
        }
        convert_from_integers(y->dtype, y->data, run->output + done, n, quotients);
    }
    return TENON_OK;
}

static TenonStatus floor_divide_run(TenonCall *call)
{
    Broadcast walk;

    broadcast_plan(call->outputs[0], call->n_inputs, call->inputs, &walk);
    return broadcast_walk(call, &walk, floor_divide_visit, call);
}

static const TenonOp floor_divide = {
    TENON_OP_INIT,
    .domain = "tenon",
    .name = "FloorDivide",
    .signature = "a: T, b: T -> y: T",
    .dtypes = TENON_SIGNED,
    .traits = TENON_PURE | TENON_ELEMENTWISE | TENON_PARTIAL_DIMS,
    .infer = broadcast_infer,
    .run = floor_divide_run,
};

static TenonStatus divide_expand(TenonCall *call, TenonGraph *patch)
{
    bool floors = tenon_attr(call, "m_pythondiv")->i && tenon_attr(call, "pythondiv")->i &&
                  tenon_dtype_in(call->inputs[0]->dtype, TENON_SIGNED);
    TenonOperand *b;

    TENON_TRY(auto_broadcast_align(call, patch, 1, 0, &b));
    return lower_to(call, patch,
                    APPLY(patch, floors ? "tenon::FloorDivide" : "Div", call->node->inputs[0], b));
}

/* Files have m_pythondiv where the specification has pythondiv. */
static const TenonOp divide = {
    OPENVINO_OP("Divide"),
    .signature = "a: T, b: T -> y: T",
    .attributes = AUTO_BROADCAST_ATTRIBUTES ", m_pythondiv: int = 1, pythondiv: int = 1",
    .dtypes = TENON_NUMBERS,
    .traits = TENON_PURE,
    .expand = divide_expand,
};

/* a - b * floor(a / b), with each step rounded as OpenVINO has it: so 6 mod 0.2 is 0. */
static TenonOperand *float_remainder(TenonGraph *patch, TenonOperand *a, TenonOperand *b)
{
    TenonOperand *quotient = APPLY(patch, "Floor", APPLY(patch, "Div", a, b));

    return APPLY(patch, "Sub", a, APPLY(patch, "Mul", quotient, b));
}

static TenonStatus floor_mod_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *a = call->node->inputs[0], *b;

    if (lower_widen(call, patch) != TENON_DECLINED)
        return TENON_OK;
    TENON_TRY(auto_broadcast_align(call, patch, 1, 0, &b));
    return lower_to(call, patch,
                    dtype_is_integral(a->type->dtype) ? APPLY(patch, "Mod", a, b)
                                                      : float_remainder(patch, a, b));
}

static const TenonOp floor_mod = {
    OPENVINO_OP("FloorMod"),
    .signature = "a: T, b: T -> y: T",
    .attributes = AUTO_BROADCAST_ATTRIBUTES,
    .dtypes = TENON_NUMBERS,
    .traits = TENON_PURE,
    .expand = floor_mod_expand,
};

const TenonOp *const tensor_division_ops[] = {&divide, &floor_divide, &floor_mod, NULL};
