/* Where: each element from one of two tensors, as a third says. */
#include "common/lower.h"
#include "std_ops/elementwise/binary.h"
#include "std_ops/elementwise/elementwise.h"

static inline void select_elements(const BroadcastRun *run, size_t size, const uint8_t *condition,
                                   const char *a, const char *b, char *y)
{
    for (size_t i = 0; i < run->n; i++) {
        bool is_a = condition[i * run->step[0]];

        memmove(y + i * size, is_a ? a + i * run->step[1] * size : b + i * run->step[2] * size,
                size);
    }
}

static TenonStatus where_visit(const void *context, const BroadcastRun *run)
{
    const TenonCall *call = context;
    size_t size = tenon_dtype_size(call->outputs[0]->dtype);
    const uint8_t *condition = (const uint8_t *)call->inputs[0]->data + run->at[0];
    const void *a = (const char *)call->inputs[1]->data + run->at[1] * size;
    const void *b = (const char *)call->inputs[2]->data + run->at[2] * size;
    void *y = (char *)call->outputs[0]->data + run->output * size;

    if (call->outputs[0]->dtype == TENON_F32 && run->step[0] == 1) {
        binary_kernels(call->isa)->where(run->n, condition, a, run->step[1], b, run->step[2], y);
        return TENON_OK;
    }
    /* With a constant size, each copy is one move. */
    switch (size) {
#define CASE_SIZE(tag, T, dtype)                                                                   \
    case sizeof(T):                                                                                \
        select_elements(run, sizeof(T), condition, a, b, y);                                       \
        break;
        FOR_EACH_UNSIGNED_TYPE(CASE_SIZE)
    default:
        select_elements(run, size, condition, a, b, y);
    }
    return TENON_OK;
}

static TenonStatus where_run(TenonCall *call)
{
    return broadcast_walk(call, call->plan, where_visit, call);
}

static const TenonOp where = {
    TENON_OP_INIT,
    .name = "Where",
    .since = 9,
    .signature = "condition: bool, a: T in_place, b: T in_place -> y: T",
    .traits = ELEMENTWISE_TRAITS,
    .infer = broadcast_infer,
    .prepare = binary_prepare,
    .run = where_run,
    .expand = lower_unpack,
};

const TenonOp *const where_ops[] = {&where, NULL};
