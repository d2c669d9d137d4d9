/* Runs a recurrent layer. The products with W do not depend on the state, so one large one does
 * them for all steps. Then each direction, and each group of batch entries, sweeps through time on
 * a thread of its own. */
#include "common/convert.h"
#include "common/shape.h"
#include "common/util.h"
#include "std_ops/recurrent/recurrent.h"
#include "std_ops/recurrent/weights.h"

/* Fewer batch entries than this are not worth reading R again for. */
#define MIN_GROUP_SIZE 4

typedef struct {
    size_t n_steps, batch, n_hidden, n_sums;
    size_t element_size;
    size_t group_size, n_groups;
    Weights w, r;
    Weights r_candidate; /* GRU keeps these rows of R apart, to apply its reset gate to them */

    /* In the scratch memory: [directions, rows of X, n_sums], and [directions, batch, n_hidden]. */
    size_t sums_offset;
    size_t hidden_offset, memory_offset, recurrence_offset;
} Plan;

/* One direction's pass over a group of batch entries. */
typedef struct {
    const TenonCall *call;
    const Layer *layer;
    const Plan *plan;
    size_t direction;
    size_t first, end; /* the batch entries */
    size_t step;
} Sweep;

static TenonStatus reserve_arrays(TenonCall *call, const Layer *layer, Plan *plan)
{
    size_t unit = layer->n_directions * plan->element_size;

    TENON_TRY(tenon_reserve_scratch(call, plan->n_steps * plan->batch, plan->n_sums * unit,
                                    &plan->sums_offset));
    TENON_TRY(
        tenon_reserve_scratch(call, plan->batch, plan->n_hidden * unit, &plan->hidden_offset));
    TENON_TRY(
        tenon_reserve_scratch(call, plan->batch, plan->n_hidden * unit, &plan->memory_offset));
    return tenon_reserve_scratch(call, plan->batch, plan->n_hidden * unit,
                                 &plan->recurrence_offset);
}

TenonStatus sweep_prepare(TenonCall *call)
{
    const Layer *layer = call->state;
    const TenonTensor *x = call->inputs[IN_X];
    size_t n_hidden = call->inputs[IN_R]->dims[2], n_sums = layer->n_gates * n_hidden;
    size_t n_apart = layer->kind == LAYER_GRU ? n_hidden : 0;
    size_t batch = x->dims[!layer->is_batch_first];
    size_t group_size =
        MAX(divide_up(batch, divide_up(call->n_workers, layer->n_directions)), MIN_GROUP_SIZE);
    Plan *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    *plan = (Plan){
        .n_steps = x->dims[layer->is_batch_first],
        .batch = batch,
        .n_hidden = n_hidden,
        .n_sums = n_sums,
        .element_size = tenon_dtype_size(x->dtype),
        .group_size = group_size,
        .n_groups = divide_up(batch, group_size),
        .w = {IN_W, 0, n_sums},
        .r = {IN_R, 0, n_sums - n_apart},
        .r_candidate = {IN_R, n_sums - n_apart, n_apart},
    };
    call->plan = plan;
    call->n_flops = 2.0 * (double)(plan->n_steps * batch) *
                    (double)(call->inputs[IN_W]->n_elements + call->inputs[IN_R]->n_elements);
    TENON_TRY(weights_prepare(call, &plan->w));
    TENON_TRY(weights_prepare(call, &plan->r));
    if (layer->kind == LAYER_GRU)
        TENON_TRY(weights_prepare(call, &plan->r_candidate));
    return reserve_arrays(call, layer, plan);
}

/* Element @index of @tensor, or NULL if the node leaves that out. */
static void *element(const Sweep *sweep, const TenonTensor *tensor, size_t index)
{
    return tensor ? (char *)tensor->data + index * sweep->plan->element_size : NULL;
}

/* The bias that goes with @weights. That of R follows that of W. */
static const void *bias_of(const Sweep *sweep, const Weights *weights)
{
    size_t row = 2 * sweep->direction + (weights->input == IN_R);

    return element(sweep, tenon_input(sweep->call, IN_BIAS),
                   row * sweep->plan->n_sums + weights->first_row);
}

/* The row of X for batch entry @entry in the current step. */
static size_t input_row(const Sweep *sweep, size_t entry)
{
    return sweep->layer->is_batch_first ? entry * sweep->plan->n_steps + sweep->step
                                        : sweep->step * sweep->plan->batch + entry;
}

/* Its sums. They lie in the order of X's rows. */
static void *sums_of(const Sweep *sweep, size_t entry)
{
    const Plan *plan = sweep->plan;
    size_t row = sweep->direction * plan->n_steps * plan->batch + input_row(sweep, entry);

    return tenon_scratch(sweep->call, plan->sums_offset + row * plan->n_sums * plan->element_size);
}

static void *state_of(const Sweep *sweep, size_t offset, size_t entry)
{
    const Plan *plan = sweep->plan;
    size_t row = sweep->direction * plan->batch + entry;

    return tenon_scratch(sweep->call, offset + row * plan->n_hidden * plan->element_size);
}

/* The row for @entry in @step of Y, or in a state input or output, which is like one step. */
static void *row_of(const Sweep *sweep, const TenonTensor *tensor, size_t step, size_t entry)
{
    const Plan *plan = sweep->plan;
    size_t n_steps = tensor && tensor->rank == 4 ? plan->n_steps : 1;
    size_t n_directions = sweep->layer->n_directions;
    size_t row = sweep->layer->is_batch_first
                     ? (entry * n_steps + step) * n_directions + sweep->direction
                     : (step * n_directions + sweep->direction) * plan->batch + entry;

    return element(sweep, tensor, row * plan->n_hidden);
}

/* Copies one row of hidden size. From NULL come zeros, and to NULL goes nothing. */
static void row_copy(const Sweep *sweep, void *to, const void *from)
{
    size_t n_bytes = sweep->plan->n_hidden * sweep->plan->element_size;

    if (to && from)
        memcpy(to, from, n_bytes);
    else if (to)
        memset(to, 0, n_bytes);
}

static size_t length_of(const Sweep *sweep, size_t entry)
{
    const TenonTensor *lengths = tenon_input(sweep->call, IN_LENGTHS);

    return lengths ? (size_t)tensor_int_at(lengths, entry) : sweep->plan->n_steps;
}

/* Applies @kernel to the entries that reach the current step. The others keep their state, so a
 * reverse sweep starts each entry at its own end. */
static void cells_apply(const Sweep *sweep, CellStep kernel)
{
    const Plan *plan = sweep->plan;
    const TenonTensor *attention =
        sweep->layer->kind == LAYER_GRU ? tenon_input(sweep->call, IN_ATTENTION) : NULL;
    Cell cell = {
        .gating = &sweep->layer->gating[sweep->direction],
        .is_float64 = plan->element_size == sizeof(double),
        .n = plan->n_hidden,
        .peepholes = element(sweep, tenon_input(sweep->call, IN_PEEPHOLES),
                             sweep->direction * 3 * plan->n_hidden),
    };

    for (size_t entry = sweep->first; entry < sweep->end; entry++) {
        if (sweep->step >= length_of(sweep, entry))
            continue;
        cell.gates = sums_of(sweep, entry);
        cell.recurrence = state_of(sweep, plan->recurrence_offset, entry);
        cell.hidden = state_of(sweep, plan->hidden_offset, entry);
        cell.memory = state_of(sweep, plan->memory_offset, entry);
        if (attention)
            cell.attention =
                element_read(attention->dtype, attention->data, input_row(sweep, entry));
        kernel(&cell);
    }
}

/* The product of the group's state at @offset with @weights, without its destination. */
static Product state_product(const Sweep *sweep, size_t offset, const Weights *weights)
{
    return (Product){
        .weights = weights,
        .direction = sweep->direction,
        .n_rows = sweep->end - sweep->first,
        .x = state_of(sweep, offset, sweep->first),
        .bias = bias_of(sweep, weights),
        .uses_all_threads =
            sweep->layer->n_directions * sweep->plan->n_groups < sweep->call->n_workers,
        .runs_backwards = sweep->step % 2 == 1,
    };
}

static TenonStatus gru_finish_step(const Sweep *sweep, const CellKernels *kernels)
{
    const Plan *plan = sweep->plan;
    bool resets_first = !sweep->layer->gating[sweep->direction].is_linear_before_reset;
    Product product = state_product(sweep, resets_first ? plan->memory_offset : plan->hidden_offset,
                                    &plan->r_candidate);

    product.y = state_of(sweep, plan->recurrence_offset, sweep->first);
    product.y_stride = plan->n_hidden;
    if (resets_first)
        cells_apply(sweep, kernels->gru_reset);
    TENON_TRY(product_run(sweep->call, &product));
    cells_apply(sweep, kernels->gru_update);
    return TENON_OK;
}

static TenonStatus take_step(const Sweep *sweep)
{
    const Layer *layer = sweep->layer;
    const Plan *plan = sweep->plan;
    const CellKernels *kernels = layer->kernels[sweep->direction];
    Product product = state_product(sweep, plan->hidden_offset, &plan->r);

    product.y = sums_of(sweep, sweep->first);
    product.y_stride = layer->is_batch_first ? plan->n_steps * plan->n_sums : plan->n_sums;
    product.accumulates = true;
    TENON_TRY(product_run(sweep->call, &product));
    if (layer->kind == LAYER_GRU)
        TENON_TRY(gru_finish_step(sweep, kernels));
    else
        cells_apply(sweep, layer->kind == LAYER_LSTM ? kernels->lstm : kernels->rnn);
    return tenon_check_cancelled(sweep->call);
}

static void states_load(const Sweep *sweep, size_t offset, size_t input)
{
    for (size_t entry = sweep->first; entry < sweep->end; entry++)
        row_copy(sweep, state_of(sweep, offset, entry),
                 row_of(sweep, tenon_input(sweep->call, input), 0, entry));
}

/* Writes the states to @step of @output, or zeros for the entries that are too short for it. So
 * the last state of an entry without any steps is zero, as in ONNX Runtime. */
static void states_store(const Sweep *sweep, size_t offset, size_t output, size_t step)
{
    for (size_t entry = sweep->first; entry < sweep->end; entry++)
        row_copy(sweep, row_of(sweep, tenon_output(sweep->call, output), step, entry),
                 step < length_of(sweep, entry) ? state_of(sweep, offset, entry) : NULL);
}

static TenonStatus sweep_group(Sweep *sweep)
{
    const Plan *plan = sweep->plan;
    bool is_reverse = sweep->layer->is_reverse || sweep->direction == 1;
    size_t longest = 0;

    for (size_t entry = sweep->first; entry < sweep->end; entry++)
        longest = MAX(longest, length_of(sweep, entry));
    states_load(sweep, plan->hidden_offset, IN_HIDDEN);
    if (sweep->layer->kind == LAYER_LSTM)
        states_load(sweep, plan->memory_offset, IN_MEMORY);
    for (size_t i = 0; i < plan->n_steps; i++) {
        sweep->step = is_reverse ? plan->n_steps - 1 - i : i;
        if (sweep->step < longest)
            TENON_TRY(take_step(sweep));
        states_store(sweep, plan->hidden_offset, OUT_Y, sweep->step);
    }
    states_store(sweep, plan->hidden_offset, OUT_HIDDEN, 0);
    states_store(sweep, plan->memory_offset, OUT_MEMORY, 0);
    return TENON_OK;
}

static TenonStatus sweep_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Plan *plan = call->plan;

    (void)worker;
    for (size_t i = begin; i < end; i++) {
        size_t first = i % plan->n_groups * plan->group_size;
        Sweep sweep = {call,  call->state,
                       plan,  i / plan->n_groups,
                       first, MIN(first + plan->group_size, plan->batch)};

        TENON_TRY(sweep_group(&sweep));
    }
    return TENON_OK;
}

TenonStatus sweep_run(TenonCall *call)
{
    const Layer *layer = call->state;
    const Plan *plan = call->plan;

    TENON_TRY(require_lengths(call, IN_LENGTHS, "sequence_lens", (int64_t)plan->n_steps));
    weights_refresh(call, &plan->w);
    weights_refresh(call, &plan->r);
    if (layer->kind == LAYER_GRU)
        weights_refresh(call, &plan->r_candidate);

    for (size_t direction = 0; direction < layer->n_directions; direction++) {
        Sweep sweep = {call, layer, plan, direction};
        Product product = {
            .weights = &plan->w,
            .direction = direction,
            .n_rows = plan->n_steps * plan->batch,
            .x = call->inputs[IN_X]->data,
            .y = sums_of(&sweep, 0),
            .y_stride = plan->n_sums,
            .bias = bias_of(&sweep, &plan->w),
            .uses_all_threads = true,
        };

        TENON_TRY(product_run(call, &product));
    }
    return tenon_parallel_for(call, layer->n_directions * plan->n_groups, 1, sweep_task, call);
}
