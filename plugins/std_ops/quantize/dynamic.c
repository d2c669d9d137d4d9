/* DynamicQuantizeLinear: to uint8, with the scale and zero point that fit this very tensor. */
#include <math.h>

#include "common/util.h"
#include "std_ops/quantize/kernels.h"
#include "std_ops/quantize/quantize.h"

typedef struct {
    const TenonCall *call;
    ByteScale scale;
} DynamicJob;

static TenonStatus dynamic_infer(TenonCall *call)
{
    TENON_TRY(tenon_set_shape(call, 1, 0, NULL));
    TENON_TRY(tenon_set_shape(call, 2, 0, NULL));
    return tenon_infer_like_input(call);
}

static TenonStatus dynamic_task(void *context, size_t begin, size_t end, size_t worker)
{
    const DynamicJob *job = context;
    const float *x = job->call->inputs[0]->data;
    uint8_t *y = job->call->outputs[0]->data;

    (void)worker;
    quantize_kernels(job->call->isa)->quantize(end - begin, x + begin, job->scale, y + begin);
    return TENON_OK;
}

static TenonStatus dynamic_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    float low, high;

    quantize_kernels(call->isa)->range(x->n_elements, x->data, &low, &high);

    float scale = high > low ? (high - low) / UINT8_MAX : 1;
    float zero = rintf(fminf(fmaxf(-low / scale, 0), UINT8_MAX));
    DynamicJob job = {call, {scale, zero}};

    *(float *)call->outputs[1]->data = scale;
    *(uint8_t *)call->outputs[2]->data = (uint8_t)zero;
    return tenon_parallel_for(call, x->n_elements, grain_for(1), dynamic_task, &job);
}

static const TenonOp dynamic = {
    TENON_OP_INIT,
    .name = "DynamicQuantizeLinear",
    .since = 11,
    .signature = "x: float32 -> y: uint8, scale: float32, zero_point: uint8",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = dynamic_infer,
    .run = dynamic_run,
};

const TenonOp *const quantize_dynamic_ops[] = {&dynamic, NULL};
