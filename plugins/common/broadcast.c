/* Walking tensors that broadcast, as in NumPy, to the shape of an output. */
#include "common/broadcast.h"

#include "common/shape.h"
#include "common/util.h"

TenonStatus broadcast_infer(TenonCall *call)
{
    int64_t dims[TENON_MAX_RANK];
    int rank = 0;

    for (size_t i = 0; i < call->n_inputs; i++) {
        const TenonTensor *x = call->inputs[i];

        if (x && !dims_broadcast(&rank, dims, x->rank, x->dims))
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "input %zu, %s, does not broadcast with %s%s", i,
                              tenon_describe(call, x), i == 1 ? "input 0, " : "",
                              i == 1 ? tenon_describe(call, call->inputs[0])
                                     : dims_describe(call, (size_t)rank, dims));
    }
    return tenon_set_shape(call, 0, rank, dims);
}

/* Adds an axis outside those of @walk, as a part of the outermost if every input runs on. */
static void add_axis(Broadcast *walk, size_t dim, const size_t *strides)
{
    int last = walk->rank - 1;
    bool runs_on = last >= 0;

    for (size_t i = 0; runs_on && i < walk->n_inputs; i++)
        runs_on = strides[i] == walk->strides[last][i] * walk->dims[last];
    if (runs_on) {
        walk->dims[last] *= dim;
    } else {
        walk->dims[walk->rank] = dim;
        memcpy(walk->strides[walk->rank++], strides, sizeof *walk->strides);
    }
    walk->n_elements *= dim;
}

void broadcast_plan(const TenonTensor *output, size_t n_inputs, const TenonTensor *const *inputs,
                    Broadcast *out_walk)
{
    size_t n_inner[BROADCAST_MAX_INPUTS] = {1, 1, 1, 1};
    size_t strides[BROADCAST_MAX_INPUTS] = {0};

    out_walk->n_inputs = n_inputs;
    out_walk->n_elements = 1;
    out_walk->rank = 0;
    for (int back = 1; back <= output->rank; back++) {
        size_t dim = (size_t)output->dims[output->rank - back];

        if (dim == 1)
            continue;
        for (size_t i = 0; i < n_inputs; i++) {
            bool repeats = back > inputs[i]->rank || inputs[i]->dims[inputs[i]->rank - back] == 1;

            strides[i] = repeats ? 0 : n_inner[i];
            n_inner[i] *= repeats ? 1 : dim;
        }
        add_axis(out_walk, dim, strides);
    }
    if (out_walk->rank == 0)
        add_axis(out_walk, 1, strides);
}

/* Moves @run along @axis; a move back is a @distance that wraps around. */
static void move(const Broadcast *walk, BroadcastRun *run, int axis, size_t distance)
{
    for (size_t i = 0; i < BROADCAST_MAX_INPUTS; i++)
        run->at[i] += distance * walk->strides[axis][i];
}

TenonStatus broadcast_walk_range(const Broadcast *walk, size_t begin, size_t end,
                                 BroadcastVisit visit, const void *context)
{
    size_t position[TENON_MAX_RANK] = {0};
    BroadcastRun run = {.output = begin};

    memcpy(run.step, walk->strides[0], sizeof run.step);
    for (int axis = 0; begin > 0 && axis < walk->rank; axis++) {
        position[axis] = begin % walk->dims[axis];
        begin /= walk->dims[axis];
        move(walk, &run, axis, position[axis]);
    }
    for (; run.output < end; run.output += run.n) {
        run.n = MIN(walk->dims[0] - position[0], end - run.output);
        TENON_TRY(visit(context, &run));

        if (position[0] > 0)
            move(walk, &run, 0, -position[0]);
        position[0] = 0;
        for (int axis = 1; axis < walk->rank; axis++) {
            move(walk, &run, axis, 1);
            if (++position[axis] < walk->dims[axis])
                break;
            move(walk, &run, axis, -position[axis]);
            position[axis] = 0;
        }
    }
    return TENON_OK;
}

typedef struct {
    const Broadcast *walk;
    BroadcastVisit visit;
    const void *context;
} WalkJob;

static TenonStatus walk_task(void *context, size_t begin, size_t end, size_t worker)
{
    const WalkJob *job = context;

    (void)worker;
    return broadcast_walk_range(job->walk, begin, end, job->visit, job->context);
}

TenonStatus broadcast_walk(const TenonCall *call, const Broadcast *walk, BroadcastVisit visit,
                           const void *context)
{
    WalkJob job = {walk, visit, context};

    if (walk->n_elements <= grain_for(1))
        return broadcast_walk_range(walk, 0, walk->n_elements, visit, context);
    return tenon_parallel_for(call, walk->n_elements, grain_for(1), walk_task, &job);
}
