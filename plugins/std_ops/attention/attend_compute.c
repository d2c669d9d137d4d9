/* The work of attention. A task takes one head and a block of queries through all the keys that
 * they see, so the whole matrix of scores never exists. */
#include <math.h>

#include "common/reals.h"
#include "common/util.h"
#include "std_ops/attention/attend.h"
#include "std_ops/dense/gemm.h"

/* Fewer queries than this do not repay the packing of keys and values. */
#define MIN_TILED_QUERIES 8
#define MAX_BLOCK_ROWS 48
/* The weights of a block stay under this, if it can do with fewer rows. */
#define BLOCK_N_BYTES 98304
#define BLOCK_ROWS_STEP 12
/* Keys are packed so many at a time, so that a block skips the tiles that it cannot see. */
#define TILE_KEYS 128

typedef struct {
    size_t batch, head, token;
} Query;

/* Of keys; @end is excluded. */
typedef struct {
    size_t begin, end;
} Range;

typedef struct {
    const TenonCall *call;
    const AttendPlan *plan;
    AttendArguments arguments;
    TenonDType dtype;
    size_t element_size;
} Job;

TenonStatus attend_plan(TenonCall *call, AttendPlan *plan)
{
    TenonDType dtype = call->inputs[ATTEND_QUERY]->dtype;
    size_t n_queries = (size_t)plan->query.n_tokens, n_keys = (size_t)plan->key.n_tokens;

    call->plan = plan;
    call->n_flops =
        2.0 * (double)n_keys *
        (double)(call->inputs[ATTEND_QUERY]->n_elements + call->outputs[ATTEND_Y]->n_elements);
    plan->kernels = dtype == TENON_F32 ? row_kernels(call->isa) : &row_kernels_f64;
    plan->group_size = (size_t)(plan->query.n_heads / plan->key.n_heads);
    /* Keys that run along neither axis can only be packed. */
    plan->is_tiled = dtype == TENON_F32 && !tenon_output(call, ATTEND_SCORES) &&
                     (n_queries >= MIN_TILED_QUERIES ||
                      (plan->key_element_stride != 1 && plan->key.token_stride != 1));
    /* An odd number of cache lines keeps the rows from competing for the same sets. */
    plan->row_n_bytes = (divide_up(n_keys * tenon_dtype_size(dtype), 64) | 1) * 64;
    plan->block_rows =
        plan->is_tiled ? MIN(round_up(divide_up(BLOCK_N_BYTES, plan->row_n_bytes), BLOCK_ROWS_STEP),
                             MAX_BLOCK_ROWS)
                       : 1;
    TENON_TRY(
        tenon_reserve_scratch(call, call->n_workers * plan->block_rows, plan->row_n_bytes, NULL));
    if (!plan->is_tiled)
        return TENON_OK;

    size_t tile_keys = MIN(n_keys, TILE_KEYS), n_bytes;

    plan->n_tiles = divide_up(n_keys, TILE_KEYS);
    plan->key_tile_length = gemm_packed_length(call->isa, (size_t)plan->key.size, tile_keys);
    if (__builtin_add_overflow(plan->key_tile_length,
                               gemm_packed_length(call->isa, tile_keys, (size_t)plan->value.size),
                               &plan->tile_length) ||
        __builtin_mul_overflow(plan->tile_length, sizeof(float), &n_bytes))
        n_bytes = SIZE_MAX;
    TENON_TRY(
        tenon_reserve_scratch(call, call->n_workers, sizeof(size_t), &plan->packed_heads_offset));
    return tenon_reserve_scratch(call, call->n_workers * plan->n_tiles, n_bytes,
                                 &plan->tiles_offset);
}

/* Neither end ever moves back from one query to the next. */
static Range visible_keys(const Job *job, size_t batch, size_t token)
{
    const AttendPlan *plan = job->plan;
    const TenonTensor *counts = job->arguments.key_counts, *starts = job->arguments.starts;
    size_t end = plan->n_unmasked_keys;

    if (counts)
        end = MIN(end, heads_for_batch(counts, batch));
    if (!starts)
        return (Range){0, end};

    size_t horizon = heads_for_batch(starts, batch) + token + 1;

    return (Range){MIN(end, horizon - MIN(horizon, plan->window)), MIN(end, horizon)};
}

/* Copies @keys of @scores to the output, if that is to show this @stage. The rest are hidden. */
static void show_scores(const TenonCall *call, Query query, ScoresStage stage, Range keys,
                        const char *scores)
{
    const AttendPlan *plan = call->plan;
    const TenonTensor *output = tenon_output(call, ATTEND_SCORES);

    if (!output || stage != plan->scores_stage)
        return;

    size_t size = tenon_dtype_size(output->dtype), n_keys = (size_t)plan->key.n_tokens;
    char *row = heads_row(&plan->scores, output, query.batch, query.head, query.token);

    memset(row, 0, n_keys * size);
    if (stage == STAGE_MASKED)
        plan->kernels->affine(n_keys, 1, -INFINITY, row);
    memcpy(row + keys.begin * size, scores + keys.begin * size, (keys.end - keys.begin) * size);
}

static const uint8_t *step_row(const Job *job, const ScoreStep *step, Query query)
{
    return heads_row(&step->layout, job->call->inputs[step->input], query.batch, query.head,
                     query.token);
}

/* @row has a place for every key. */
static void take_step(const Job *job, const ScoreStep *step, Query query, Range keys, char *row)
{
    const RowKernels *kernels = job->plan->kernels;
    const uint8_t *operand = step_row(job, step, query);
    size_t n = keys.end - keys.begin;
    char *scores = row + keys.begin * job->element_size;

    if (n == 0)
        return;
    if (step->kind >= STEP_KEEP && !step->is_per_query) {
        kernels->replace(n, operand + keys.begin, step->kind == STEP_HIDE, step->fill, scores);
    } else if (step->kind >= STEP_KEEP) {
        if ((*operand != 0) == (step->kind == STEP_HIDE)) {
            memset(scores, 0, n * job->element_size);
            kernels->affine(n, 1, step->fill, scores);
        }
    } else if (!step->is_per_query) {
        kernels->blend(n, 1, operand + keys.begin * job->element_size, 1, scores);
    } else {
        double value = real_read(job->dtype == TENON_F64, operand, 0);

        if (step->kind == STEP_ADD)
            kernels->affine(n, 1, value, scores);
        else
            kernels->affine(n, step->kind == STEP_DIVIDE ? 1 / value : value, 0, scores);
    }
}

/* Scales and caps the products of @query with @keys, which include the @visible ones, and takes
 * the latter through the steps before @end_step. @row has a place for every key. */
static void adjust(const Job *job, Query query, Range keys, Range visible, size_t end_step,
                   char *row)
{
    const AttendPlan *plan = job->plan;
    char *scores = row + keys.begin * job->element_size;

    plan->kernels->affine(keys.end - keys.begin, job->arguments.scale, 0, scores);
    show_scores(job->call, query, STAGE_SCALED, keys, row);
    if (plan->soft_cap > 0)
        plan->kernels->soft_cap(keys.end - keys.begin, plan->soft_cap, scores);
    show_scores(job->call, query, STAGE_CAPPED, keys, row);
    for (size_t i = job->arguments.first_step; i < end_step; i++)
        take_step(job, &plan->steps[i], query, visible, row);
    show_scores(job->call, query, STAGE_MASKED, visible, row);
}

/* Turns the products of the @n_rows queries from @first on, which all see the @visible keys, into
 * weights, and yields for each query the factor that would make their sum 1. */
static void weigh(const Job *job, Query first, size_t n_rows, Range keys, Range visible, char *rows,
                  double *out_factors)
{
    const AttendPlan *plan = job->plan;
    const TenonTensor *sinks = job->arguments.sinks;
    size_t end_step = plan->n_steps, size = job->element_size;
    bool shows = tenon_output(job->call, ATTEND_SCORES);
    Scores scores = {rows + visible.begin * size, n_rows, visible.end - visible.begin,
                     plan->row_n_bytes / size, job->arguments.scale};
    double tops[MAX_BLOCK_ROWS], totals[MAX_BLOCK_ROWS];

    if (!shows && end_step > job->arguments.first_step) {
        const ScoreStep *last = &plan->steps[end_step - 1];

        if (last->kind == STEP_ADD && !last->is_per_query) {
            scores.bias = step_row(job, last, first) + visible.begin * size;
            scores.bias_stride = last->layout.token_stride;
            end_step--;
        }
    }
    if (shows || plan->soft_cap > 0 || end_step > job->arguments.first_step) {
        for (size_t i = 0; i < n_rows; i++)
            adjust(job, (Query){first.batch, first.head, first.token + i}, keys, visible, end_step,
                   rows + i * plan->row_n_bytes);
        scores.scale = 1;
    }
    plan->kernels->exponentiate(&scores, tops, totals);
    for (size_t i = 0; i < n_rows; i++) {
        double total = totals[i];

        if (sinks)
            total += exp(real_read(sinks->dtype == TENON_F64, sinks->data, first.head) - tops[i]);
        out_factors[i] = 1 / total;
        if (scores.width == 0 || (total == 0 && plan->undefined != BLIND_GIVES_NAN) ||
            (isnan(total) && plan->undefined == NAN_GIVES_ZEROS)) {
            memset((char *)scores.data + i * plan->row_n_bytes, 0, scores.width * size);
            out_factors[i] = 0;
        }
    }
}

/* The rows of @x, keys or values, that @query's head has for @keys. */
static Rows rows_for(const AttendPlan *plan, const Heads *heads, const TenonTensor *x, Query query,
                     Range keys)
{
    return (Rows){heads_row(heads, x, query.batch, query.head / plan->group_size, keys.begin),
                  keys.end - keys.begin, (size_t)heads->size, heads->token_stride};
}

static void *query_row(const TenonCall *call, Query query)
{
    const AttendPlan *plan = call->plan;

    return heads_row(&plan->query, call->inputs[ATTEND_QUERY], query.batch, query.head,
                     query.token);
}

static void *y_row(const TenonCall *call, Query query)
{
    const AttendPlan *plan = call->plan;

    return heads_row(&plan->y, call->outputs[ATTEND_Y], query.batch, query.head, query.token);
}

static void attend_query(const Job *job, Query query, char *row)
{
    const TenonCall *call = job->call;
    const AttendPlan *plan = job->plan;
    Range visible = visible_keys(job, query.batch, query.token);
    bool shows_all = tenon_output(call, ATTEND_SCORES) && plan->scores_stage < STAGE_MASKED;
    Range scored = shows_all ? (Range){0, (size_t)plan->key.n_tokens} : visible;
    Rows keys = rows_for(plan, &plan->key, call->inputs[ATTEND_KEY], query, scored);
    Rows values = rows_for(plan, &plan->value, call->inputs[ATTEND_VALUE], query, visible);
    char *products = row + scored.begin * job->element_size;
    char *weights = row + visible.begin * job->element_size;
    double factor;

    if (plan->key_element_stride == 1)
        plan->kernels->dot_rows(&keys, query_row(call, query), products);
    else
        plan->kernels->sum_rows(
            &(Rows){keys.data, keys.width, keys.n_rows, plan->key_element_stride},
            query_row(call, query), products);
    weigh(job, query, 1, scored, visible, row, &factor);
    plan->kernels->affine(values.n_rows, factor, 0, weights);
    show_scores(call, query, STAGE_NORMALISED, visible, row);
    plan->kernels->sum_rows(&values, weights, y_row(call, query));
}

/* The keys of @tile that any query sees; perhaps none. */
static Range tile_keys(const Job *job, size_t batch, size_t tile)
{
    size_t end = visible_keys(job, batch, (size_t)job->plan->query.n_tokens - 1).end;

    return (Range){MIN(end, tile * TILE_KEYS), MIN(end, (tile + 1) * TILE_KEYS)};
}

/* The tiles of @query's head, each its packed keys and then its packed values. A worker keeps the
 * last head that it packed, which is thus in its own cache. */
static const float *tiles_for(const Job *job, Query query, size_t worker)
{
    const TenonCall *call = job->call;
    const AttendPlan *plan = job->plan;
    size_t head = query.batch * (size_t)plan->key.n_heads + query.head / plan->group_size;
    size_t *packed_heads = tenon_scratch(call, plan->packed_heads_offset);
    float *tiles = (float *)tenon_scratch(call, plan->tiles_offset) +
                   worker * plan->n_tiles * plan->tile_length;

    if (packed_heads[worker] == head)
        return tiles;
    packed_heads[worker] = head;
    for (size_t tile = 0; tile < plan->n_tiles; tile++) {
        Range range = tile_keys(job, query.batch, tile);
        Rows k = rows_for(plan, &plan->key, call->inputs[ATTEND_KEY], query, range);
        Rows v = rows_for(plan, &plan->value, call->inputs[ATTEND_VALUE], query, range);
        float *packed = tiles + tile * plan->tile_length;

        gemm_pack(call->isa,
                  &(GemmMatrix){k.data, k.width, k.n_rows, plan->key_element_stride, k.stride},
                  packed);
        gemm_pack(call->isa, &(GemmMatrix){v.data, v.n_rows, v.width, v.stride, 1},
                  packed + plan->key_tile_length);
    }
    return tiles;
}

/* As weigh(), for queries that each see only some of @keys. The others get no weight. */
static void weigh_each(const Job *job, Query first, size_t n_rows, Range keys, float *rows,
                       double *out_factors)
{
    for (size_t i = 0; i < n_rows; i++) {
        Query query = {first.batch, first.head, first.token + i};
        Range visible = visible_keys(job, query.batch, query.token);
        float *row = rows + i * job->plan->row_n_bytes / sizeof *row;

        weigh(job, query, 1, visible, visible, (char *)row, &out_factors[i]);
        memset(row + keys.begin, 0, (visible.begin - keys.begin) * sizeof *row);
        memset(row + visible.end, 0, (keys.end - visible.end) * sizeof *row);
    }
}

/* Does the @n_rows queries from @first on. */
static void attend_block(const Job *job, Query first, size_t n_rows, const float *tiles,
                         float *weights)
{
    const TenonCall *call = job->call;
    const AttendPlan *plan = job->plan;
    size_t stride = plan->row_n_bytes / sizeof *weights;
    size_t first_tile = visible_keys(job, first.batch, first.token).begin / TILE_KEYS;
    size_t n_seen = visible_keys(job, first.batch, first.token + n_rows - 1).end;
    size_t end_tile = divide_up(n_seen, TILE_KEYS);
    Range keys = {first_tile * TILE_KEYS, first_tile * TILE_KEYS};
    double factors[MAX_BLOCK_ROWS];
    Gemm scoring = {call->isa,
                    .m = n_rows,
                    .k = (size_t)plan->key.size,
                    .a = query_row(call, first),
                    .a_stride = plan->query.token_stride,
                    .c_stride = stride};
    Gemm summing = {call->isa,
                    .m = n_rows,
                    .n = (size_t)plan->value.size,
                    .a_stride = stride,
                    .c = y_row(call, first),
                    .c_stride = plan->y.token_stride};

    for (size_t tile = first_tile; tile < end_tile; tile++) {
        keys.end = tile_keys(job, first.batch, tile).end;
        scoring.n = keys.end - tile * TILE_KEYS;
        scoring.b = tiles + tile * plan->tile_length;
        scoring.c = weights + tile * TILE_KEYS;
        gemm_run(&scoring);
    }
    if (job->arguments.starts)
        weigh_each(job, first, n_rows, keys, weights, factors);
    else
        weigh(job, first, n_rows, keys, keys, (char *)weights, factors);
    for (size_t tile = first_tile; tile < end_tile; tile++) {
        summing.k = tile_keys(job, first.batch, tile).end - tile * TILE_KEYS;
        summing.a = weights + tile * TILE_KEYS;
        summing.b = tiles + tile * plan->tile_length + plan->key_tile_length;
        gemm_run(&summing);
        summing.epilogue = (Epilogue){.addend = summing.c, .addend_stride = summing.c_stride};
    }
    for (size_t i = 0; i < n_rows; i++) {
        float *y = summing.c + i * summing.c_stride;

        if (first_tile == end_tile)
            memset(y, 0, summing.n * sizeof *y);
        else
            plan->kernels->affine(summing.n, factors[i], 0, y);
    }
}

static TenonStatus attend_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Job *job = context;
    const AttendPlan *plan = job->plan;
    size_t n_heads = (size_t)plan->query.n_heads, n_queries = (size_t)plan->query.n_tokens;
    size_t n_blocks = divide_up(n_queries, plan->block_rows);
    void *weights = tenon_scratch(job->call, worker * plan->block_rows * plan->row_n_bytes);

    for (size_t i = begin; i < end; i++) {
        size_t head = i / n_blocks;
        Query first = {head / n_heads, head % n_heads, i % n_blocks * plan->block_rows};

        if (plan->is_tiled)
            attend_block(job, first, MIN(plan->block_rows, n_queries - first.token),
                         tiles_for(job, first, worker), weights);
        else
            attend_query(job, first, weights);
    }
    return tenon_check_cancelled(job->call);
}

TenonStatus attend_compute(TenonCall *call, AttendArguments arguments)
{
    const AttendPlan *plan = call->plan;
    TenonDType dtype = call->inputs[ATTEND_QUERY]->dtype;
    Job job = {call, plan, arguments, dtype, tenon_dtype_size(dtype)};
    size_t n_heads = (size_t)(plan->query.n_batches * plan->query.n_heads);
    size_t n_blocks = divide_up((size_t)plan->query.n_tokens, plan->block_rows);
    size_t block_cost =
        plan->block_rows * (size_t)plan->key.n_tokens * (size_t)(plan->key.size + plan->value.size);

    if (plan->is_tiled)
        memset(tenon_scratch(call, plan->packed_heads_offset), 0xff,
               call->n_workers * sizeof(size_t));
    return tenon_parallel_for(call, n_heads * n_blocks, grain_for(block_cost), attend_task, &job);
}
