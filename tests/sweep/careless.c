/* An operator that copies its input, and mishandles a refused allocation as `fault` says. */
#include <glib.h>
#include <sys/mman.h>
#include <tenon/plugin.h>

#include "allocator.h"

enum { NONE, ABORT, LEAK, STATUS, RESULT, STUCK };

static TenonStatus careless_run(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, 0);
    int64_t fault = tenon_attr(call, "fault")->i;
    bool *is_stuck = tenon_alloc_per_session(call, sizeof *is_stuck);
    g_autofree void *work = fault == ABORT ? g_malloc(LARGE_BYTES) : g_try_malloc(LARGE_BYTES);

    if (!is_stuck)
        return TENON_OUT_OF_MEMORY;
    memcpy(tenon_output(call, 0)->data, x->data, tenon_tensor_n_bytes(x));
    if (work && !*is_stuck)
        return TENON_OK;
    if (fault == RESULT) {
        *(float *)tenon_output(call, 0)->data += 1;
        return TENON_OK;
    }
    if (fault == LEAK)
        (void)mmap(NULL, LARGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *is_stuck = fault == STUCK;
    return tenon_fail(call, fault == STATUS ? TENON_INVALID_DATA : TENON_OUT_OF_MEMORY, "no room");
}

static const TenonOp careless = {
    TENON_OP_INIT,
    .domain = "test",
    .name = "Careless",
    .attributes = "fault: none|abort|leak|status|result|stuck = none, numbers?: ints",
    .dtypes = TENON_DTYPES(TENON_F32),
    .infer = tenon_infer_like_input,
    .run = careless_run,
};

TENON_PLUGIN("careless", &careless)
