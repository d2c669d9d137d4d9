/* The work of tenon::Attend. A task takes one head and a block of queries through all the keys that
 * they see, so the whole matrix of scores never exists. */
#include <math.h>

#include "common/util.h"
#include "std_ops/attention/attend.h"
#include "std_ops/dense/gemm.h"

/* Fewer queries than this do not repay the packing of keys and values. */
#define MIN_TILED_QUERIES 8
#define MAX_BLOCK_ROWS 48
/* Keys are packed so many at a time, so that a block skips the tiles that it cannot see. */
#define TILE_KEYS 128

typedef struct {
    size_t batch, head, token;
} Query;

/* Of keys; @end is excluded. */
typedef struct {
    size_t begin, end;
} Range;

TenonStatus attend_plan(TenonCall *call, AttendPlan *plan)
{
    TenonDType dtype = call->inputs[ATTEND_QUERY]->dtype;
    size_t n_queries = (size_t)plan->query.n_tokens, n_keys = (size_t)plan->key.n_tokens;

    plan->group_size = (size_t)(plan->query.n_heads / plan->key.n_heads);
    plan->is_tiled =
        dtype == TENON_F32 && n_queries >= MIN_TILED_QUERIES && !tenon_output(call, ATTEND_SCORES);
    plan->block_rows = plan->is_tiled ? MAX_BLOCK_ROWS : 1;
    /* An odd number of cache lines keeps the rows from competing for the same sets. */
    plan->row_n_bytes = (divide_up(n_keys * tenon_dtype_size(dtype), 64) | 1) * 64;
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
    return tenon_reserve_scratch(call,
                                 (size_t)(plan->key.n_batches * plan->key.n_heads) * plan->n_tiles,
                                 n_bytes, &plan->tiles_offset);
}

static double real_at(const void *data, TenonDType dtype, size_t index)
{
    return dtype == TENON_F32 ? ((const float *)data)[index] : ((const double *)data)[index];
}

/* Neither end ever moves back from one query to the next. */
static Range visible_keys(const TenonCall *call, size_t batch, size_t token)
{
    const AttendPlan *plan = call->plan;
    const TenonTensor *counts = tenon_input(call, ATTEND_KEY_COUNTS);
    const TenonTensor *starts = tenon_input(call, ATTEND_STARTS);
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

/* @scores start at keys.begin. */
static void apply_mask(const TenonCall *call, Query query, Range keys, void *scores)
{
    const AttendPlan *plan = call->plan;
    const TenonTensor *mask = call->inputs[ATTEND_MASK];
    const uint8_t *row = heads_row(&plan->mask, mask, query.batch, query.head, query.token);
    size_t n = keys.end - keys.begin;

    if (plan->mask_is_per_query && mask->dtype == TENON_BOOL)
        plan->kernels->affine(n, 1, *row ? 0 : -INFINITY, scores);
    else if (plan->mask_is_per_query)
        plan->kernels->affine(n, 1, real_at(row, mask->dtype, 0), scores);
    else if (mask->dtype == TENON_BOOL)
        plan->kernels->keep(n, row + keys.begin, scores);
    else
        plan->kernels->blend(n, 1, row + keys.begin * tenon_dtype_size(mask->dtype), 1, scores);
}

/* Turns the products of @query with @keys, which include the @visible ones, into the weights of the
 * latter. @row has a place for every key. */
static void weigh(const TenonCall *call, Query query, Range keys, Range visible, char *row)
{
    const AttendPlan *plan = call->plan;
    const TenonTensor *sinks = tenon_input(call, ATTEND_SINKS);
    size_t size = tenon_dtype_size(call->inputs[ATTEND_QUERY]->dtype);
    double sink = sinks ? real_at(sinks->data, sinks->dtype, query.head) : -INFINITY;

    plan->kernels->affine(keys.end - keys.begin, plan->scale, 0, row + keys.begin * size);
    show_scores(call, query, STAGE_SCALED, keys, row);
    if (plan->soft_cap > 0)
        plan->kernels->soft_cap(keys.end - keys.begin, plan->soft_cap, row + keys.begin * size);
    show_scores(call, query, STAGE_CAPPED, keys, row);
    if (tenon_input(call, ATTEND_MASK))
        apply_mask(call, query, visible, row + visible.begin * size);
    show_scores(call, query, STAGE_MASKED, visible, row);
    plan->kernels->softmax(visible.end - visible.begin, sink, row + visible.begin * size);
    show_scores(call, query, STAGE_NORMALISED, visible, row);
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

static void attend_query(const TenonCall *call, Query query, char *row)
{
    const AttendPlan *plan = call->plan;
    size_t size = tenon_dtype_size(call->inputs[ATTEND_QUERY]->dtype);
    Range visible = visible_keys(call, query.batch, query.token);
    bool shows_all = tenon_output(call, ATTEND_SCORES) && plan->scores_stage < STAGE_MASKED;
    Range scored = shows_all ? (Range){0, (size_t)plan->key.n_tokens} : visible;
    Rows keys = rows_for(plan, &plan->key, call->inputs[ATTEND_KEY], query, scored);
    Rows values = rows_for(plan, &plan->value, call->inputs[ATTEND_VALUE], query, visible);

    plan->kernels->dot_rows(&keys, query_row(call, query), row + scored.begin * size);
    weigh(call, query, scored, visible, row);
    plan->kernels->sum_rows(&values, row + visible.begin * size, y_row(call, query));
}

/* The keys of @tile that any query sees; perhaps none. */
static Range tile_keys(const TenonCall *call, size_t batch, size_t tile)
{
    const AttendPlan *plan = call->plan;
    size_t end = visible_keys(call, batch, (size_t)plan->query.n_tokens - 1).end;

    return (Range){MIN(end, tile * TILE_KEYS), MIN(end, (tile + 1) * TILE_KEYS)};
}

/* The packed keys of @tile for @query's head, followed by its packed values. */
static float *tile_data(const TenonCall *call, Query query, size_t tile)
{
    const AttendPlan *plan = call->plan;
    size_t head = query.batch * (size_t)plan->key.n_heads + query.head / plan->group_size;

    return (float *)tenon_scratch(call, plan->tiles_offset) +
           (head * plan->n_tiles + tile) * plan->tile_length;
}

static TenonStatus pack_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const AttendPlan *plan = call->plan;
    size_t n_heads = (size_t)plan->key.n_heads;

    (void)worker;
    for (size_t i = begin; i < end; i++) {
        size_t tile = i % plan->n_tiles, head = i / plan->n_tiles;
        Query query = {head / n_heads, head % n_heads * plan->group_size};
        Range range = tile_keys(call, query.batch, tile);
        Rows k = rows_for(plan, &plan->key, call->inputs[ATTEND_KEY], query, range);
        Rows v = rows_for(plan, &plan->value, call->inputs[ATTEND_VALUE], query, range);
        float *packed = tile_data(call, query, tile);

        gemm_pack(call->isa, &(GemmMatrix){k.data, k.width, k.n_rows, 1, k.stride}, packed);
        gemm_pack(call->isa, &(GemmMatrix){v.data, v.n_rows, v.width, v.stride, 1},
                  packed + plan->key_tile_length);
    }
    return TENON_OK;
}

/* Does the @n_rows queries from @first on. */
static void attend_block(const TenonCall *call, Query first, size_t n_rows, float *weights)
{
    const AttendPlan *plan = call->plan;
    size_t stride = plan->row_n_bytes / sizeof *weights;
    size_t first_tile = visible_keys(call, first.batch, first.token).begin / TILE_KEYS;
    size_t n_seen = visible_keys(call, first.batch, first.token + n_rows - 1).end;
    size_t end_tile = divide_up(n_seen, TILE_KEYS);
    Range keys = {first_tile * TILE_KEYS, first_tile * TILE_KEYS};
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
        keys.end = tile_keys(call, first.batch, tile).end;
        scoring.n = keys.end - tile * TILE_KEYS;
        scoring.b = tile_data(call, first, tile);
        scoring.c = weights + tile * TILE_KEYS;
        gemm_run(&scoring);
    }
    for (size_t i = 0; i < n_rows; i++) {
        Query query = {first.batch, first.head, first.token + i};
        Range visible = visible_keys(call, query.batch, query.token);
        float *row = weights + i * stride;

        weigh(call, query, visible, visible, (char *)row);
        memset(row + keys.begin, 0, (visible.begin - keys.begin) * sizeof *row);
        memset(row + visible.end, 0, (keys.end - visible.end) * sizeof *row);
        if (first_tile == end_tile)
            memset(y_row(call, query), 0, summing.n * sizeof *row);
    }
    for (size_t tile = first_tile; tile < end_tile; tile++) {
        summing.k = tile_keys(call, first.batch, tile).end - tile * TILE_KEYS;
        summing.a = weights + tile * TILE_KEYS;
        summing.b = tile_data(call, first, tile) + plan->key_tile_length;
        gemm_run(&summing);
        summing.epilogue = (Epilogue){.addend = summing.c, .addend_stride = summing.c_stride};
    }
}

static TenonStatus attend_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const AttendPlan *plan = call->plan;
    size_t n_heads = (size_t)plan->query.n_heads, n_queries = (size_t)plan->query.n_tokens;
    size_t n_blocks = divide_up(n_queries, plan->block_rows);
    void *weights = tenon_scratch(call, worker * plan->block_rows * plan->row_n_bytes);

    for (size_t i = begin; i < end; i++) {
        size_t head = i / n_blocks;
        Query first = {head / n_heads, head % n_heads, i % n_blocks * plan->block_rows};

        if (plan->is_tiled)
            attend_block(call, first, MIN(plan->block_rows, n_queries - first.token), weights);
        else
            attend_query(call, first, weights);
    }
    return tenon_check_cancelled(call);
}

TenonStatus attend_compute(TenonCall *call)
{
    const AttendPlan *plan = call->plan;
    size_t n_batches = (size_t)plan->query.n_batches, n_keys = (size_t)plan->key.n_tokens;
    size_t n_blocks = divide_up((size_t)plan->query.n_tokens, plan->block_rows);
    size_t block_cost = plan->block_rows * n_keys * (size_t)(plan->key.size + plan->value.size);

    if (plan->is_tiled)
        TENON_TRY(tenon_parallel_for(call, n_batches * (size_t)plan->key.n_heads * plan->n_tiles,
                                     grain_for(plan->tile_length), pack_task, call));
    return tenon_parallel_for(call, n_batches * (size_t)plan->query.n_heads * n_blocks,
                              grain_for(block_cost), attend_task, call);
}
