/* What an operator asks of the core during a call: outputs, memory and threads. */
#include "call.h"
#include "session.h"

TenonStatus call_require_stage(const Call *call, unsigned stages, const char *function)
{
    if (call->stage & stages)
        return TENON_OK;
    return fail(TENON_PLUGIN_ERROR, "%s() is called from the wrong callback", function);
}

static Value *output_at(const TenonCall *call, size_t index)
{
    return index < call->n_outputs ? CALL(call)->outputs[index] : NULL;
}

TenonStatus call_set_type(TenonCall *call, size_t index, const TenonValue *type)
{
    Value *output = output_at(call, index);

    TENON_TRY(call_require_stage(CALL(call), STAGE_TYPES, "tenon_set_type"));
    if (!output)
        return TENON_OK;
    TENON_TRY(error_in(value_set_type(output, type), "output %zu", index));
    if (!port_accepts(port_at(CALL(call)->node->candidate->schema->outputs, index), &output->pub))
        return fail(TENON_UNSUPPORTED_TYPE, "output %zu cannot be %s", index,
                    type_describe(&output->pub, NULL));
    return TENON_OK;
}

TenonStatus call_set_shape(TenonCall *call, size_t index, int rank, const int64_t *dims)
{
    Value *output = output_at(call, index);

    TENON_TRY(call_require_stage(CALL(call), STAGE_INFER, "tenon_set_shape"));
    return output ? value_set_shape(output, rank, dims) : TENON_OK;
}

static TenonStatus check_inferred_shape(const Value *output, size_t index, const TenonValue *actual)
{
    if (shapes_agree(&output->pub, actual))
        return TENON_OK;
    return fail(TENON_SHAPE_MISMATCH, "output %zu was inferred as %s, but is %s", index,
                type_describe(&output->pub, NULL), type_describe(actual, NULL));
}

TenonStatus call_alloc_output(TenonCall *call, size_t index, int rank, const int64_t *dims)
{
    Value *output = output_at(call, index);

    TENON_TRY(call_require_stage(CALL(call), STAGE_RUN, "tenon_alloc_output"));
    if (!output)
        return TENON_OK;

    TenonValue actual = {.dtype = output->pub.dtype, .rank = rank, .dims = dims};

    if (!tenon_shape_is_known(&actual) || output->pub.kind != TENON_TENSOR)
        return fail(TENON_PLUGIN_ERROR, "output %zu cannot be allocated as %s", index,
                    type_describe(&actual, NULL));
    TENON_TRY(check_inferred_shape(output, index, &actual));
    if (output->pub.data)
        return TENON_OK;
    TENON_TRY(value_set_shape(output, rank, dims));
    return value_allocate(output);
}

TenonStatus call_set_output(TenonCall *call, size_t index, const TenonValue *value)
{
    Value *output = output_at(call, index);

    TENON_TRY(call_require_stage(CALL(call), STAGE_RUN, "tenon_set_output"));
    if (!output)
        return TENON_OK;
    if (!types_equal(&output->pub, value))
        return fail(TENON_TYPE_MISMATCH, "output %zu was inferred as %s, but is %s", index,
                    type_describe(&output->pub, NULL), type_describe(value, NULL));
    TENON_TRY(check_inferred_shape(output, index, value));

    /* An output with a place in the arena stays there, since later steps point at it. */
    if (!output->pub.data || output->pub.owner)
        return value_assign(output, value);
    if (output->pub.n_elements == 0)
        return TENON_OK;
    if (!value->data || !tenon_shape_is_known(value))
        return fail(TENON_PLUGIN_ERROR, "the value for output %zu lacks its shape or data", index);
    TENON_TRY(value_require_dense(value));
    TENON_TRY(value_require_dense(&output->pub));
    memmove(output->pub.data, value->data, tenon_tensor_n_bytes(&output->pub));
    return TENON_OK;
}

TenonStatus call_set_appended(TenonCall *call, size_t index, const TenonValue *sequence,
                              const TenonValue *item)
{
    Value *output = output_at(call, index);

    TENON_TRY(call_require_stage(CALL(call), STAGE_RUN, "tenon_set_appended"));
    if (!output)
        return TENON_OK;
    if (sequence->kind != TENON_SEQUENCE || !types_equal(&output->pub, sequence) ||
        !types_equal(sequence->item_type, item))
        return fail(TENON_TYPE_MISMATCH, "output %zu was inferred as %s, but is %s and %s", index,
                    type_describe(&output->pub, NULL), type_describe(sequence, NULL),
                    type_describe(item, NULL));
    return value_append(output, sequence, item);
}

void *call_alloc(TenonCall *pub, size_t n_items, size_t item_size)
{
    Call *call = CALL(pub);
    Region **region = call->stage == STAGE_CREATE    ? &call->node->state_memory
                      : call->stage == STAGE_PREPARE ? &call->plan_memory
                                                     : &call->stage_memory;

    return region_alloc(region, n_items, item_size);
}

TenonStatus call_reserve_scratch(TenonCall *pub, size_t n_items, size_t item_size,
                                 size_t *out_offset)
{
    Call *call = CALL(pub);
    size_t offset = align_up(call->n_scratch_bytes), n_bytes;

    TENON_TRY(call_require_stage(call, STAGE_PREPARE, "tenon_reserve_scratch"));
    TENON_TRY(size_multiply(n_items, item_size, &n_bytes));
    if (out_offset)
        *out_offset = offset;
    /* At least a byte, so that even an empty array has an address. */
    return size_multiply(MAX(offset + n_bytes, 1), 1, &call->n_scratch_bytes);
}

typedef struct {
    const TenonCall *call;
    TenonTask task;
    void *context;
} ParallelLoop;

static TenonStatus stoppable_task(void *context, size_t begin, size_t end, size_t worker)
{
    const ParallelLoop *loop = context;

    TENON_TRY(begin > 0 ? call_check_cancelled(loop->call) : TENON_OK);
    return loop->task(loop->context, begin, end, worker);
}

TenonStatus call_parallel_for(const TenonCall *call, size_t n, size_t grain, TenonTask task,
                              void *context)
{
    return pool_parallel_for(CALL(call)->team, n, grain, stoppable_task,
                             &(ParallelLoop){call, task, context});
}
