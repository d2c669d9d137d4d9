/* Which scale and zero point each element has. */
#include "std_ops/quantize/scales.h"

#include "common/shape.h"
#include "common/util.h"

/* x is seen as [outer, n_along, n_inner]. */
typedef struct {
    size_t n_along, n_inner;
    size_t block_size; /* 0 unless it is blocked */
} Layout;

typedef struct {
    const TenonCall *call;
    ScaleVisit visit;
} WalkJob;

static bool is_per_tensor(const TenonCall *call)
{
    const TenonTensor *scale = call->inputs[SCALE];

    return scale->n_elements == 1 && (scale->rank <= 1 || tenon_attr(call, "block_size")->i == 0);
}

static TenonStatus check_scale(const TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    int64_t block_size = tenon_attr(call, "block_size")->i;
    int64_t dims[TENON_MAX_RANK];
    int axis;

    TENON_TRY(axis_read(call, &axis));
    if (block_size == 0)
        return require_shape(call, SCALE, "a scale for each slice", 1, &x->dims[axis]);
    memcpy(dims, x->dims, (size_t)x->rank * sizeof *dims);
    if (dims[axis] > 0)
        dims[axis] = (int64_t)divide_up((size_t)dims[axis], (size_t)block_size);
    return require_shape(call, SCALE, "a scale for each block", (size_t)x->rank, dims);
}

TenonStatus scales_infer(TenonCall *call)
{
    const TenonTensor *scale = call->inputs[SCALE];
    int64_t block_size = tenon_attr(call, "block_size")->i;

    if (block_size < 0)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "block_size %" PRId64 " is negative",
                          block_size);
    if (is_per_tensor(call)) {
        TENON_TRY(require_scalar(call, ZERO_POINT, "the zero point of a single scale"));
    } else if (tenon_shape_is_known(scale)) {
        TENON_TRY(check_scale(call));
        TENON_TRY(
            require_shape(call, ZERO_POINT, "the zero point", (size_t)scale->rank, scale->dims));
    }
    return tenon_infer_like_input(call);
}

TenonStatus scales_prepare(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    Layout *layout = tenon_alloc(call, 1, sizeof *layout);
    int axis;

    if (!layout)
        return TENON_OUT_OF_MEMORY;
    call->plan = layout;
    if (is_per_tensor(call)) {
        *layout = (Layout){.n_along = 1, .n_inner = x->n_elements};
        return TENON_OK;
    }
    TENON_TRY(axis_read(call, &axis));
    *layout = (Layout){(size_t)x->dims[axis], (size_t)dims_product(x->dims, axis + 1, x->rank),
                       (size_t)tenon_attr(call, "block_size")->i};
    return TENON_OK;
}

/* The longest run that starts at element @first. */
static ScaleRun run_from(const Layout *layout, size_t first)
{
    size_t inner = first % layout->n_inner, row = first / layout->n_inner;
    size_t along = row % layout->n_along, outer = row / layout->n_along;
    size_t block_size = layout->block_size;

    if (block_size == 0)
        return layout->n_inner > 1 ? (ScaleRun){layout->n_inner - inner, first, along, 0}
                                   : (ScaleRun){layout->n_along - along, first, along, 1};

    size_t block = outer * divide_up(layout->n_along, block_size) + along / block_size;

    if (layout->n_inner > 1)
        return (ScaleRun){layout->n_inner - inner, first, block * layout->n_inner + inner, 1};
    return (ScaleRun){MIN(block_size - along % block_size, layout->n_along - along), first, block};
}

static TenonStatus walk_task(void *context, size_t begin, size_t end, size_t worker)
{
    const WalkJob *job = context;

    (void)worker;
    while (begin < end) {
        ScaleRun run = run_from(job->call->plan, begin);

        run.n = MIN(run.n, end - begin);
        job->visit(job->call, &run);
        begin += run.n;
    }
    return TENON_OK;
}

TenonStatus scales_walk(const TenonCall *call, ScaleVisit visit)
{
    WalkJob job = {call, visit};

    return tenon_parallel_for(call, call->inputs[0]->n_elements, grain_for(1), walk_task, &job);
}
