/* Finding that weights are sparse, packing them so, and sharing their product among threads.
 *
 * Only a pack's fill sees the weights, so the dense fill takes a sample first. If that finds few
 * zeros, it goes on as usual. If many, it counts them and leaves its pages untouched, and each plan
 * then asks for the form that suits its number of rows. */
#include "std_ops/compressed/sparse.h"

#include <stdio.h>

#include "common/util.h"
#include "std_ops/compressed/sparse_kernels.h"

enum {
    N_SAMPLES = 256,
    /* Far enough above any share of non-zeros that pays for a sample not to miss one that does. */
    MOST_SAMPLED_NONZEROS = N_SAMPLES / 2,
    /* The weights times rows below which a task is not worth another thread's waking. */
    MIN_TASK_COST = 32 * 1024,
    TASKS_PER_WORKER = 2,
};

struct SparsePlan {
    GemmMatrix matrix; /* without data */
    Packing dense;
    char key[64];
    size_t m, n_nonzeros;
    size_t tile_rows, tile_columns;
    size_t scratch_offset;
};

/* What follows the dense form in its pack. */
typedef struct {
    uint64_t is_sparse; /* and so the dense form was not written */
    uint64_t n_nonzeros;
} Survey;

static size_t survey_offset(const SparsePlan *plan)
{
    return round_up(plan->dense.length, sizeof(Survey) / sizeof(float));
}

static bool seems_sparse(const float *weights, size_t n_weights)
{
    size_t n_nonzeros = 0;
    uint64_t random = 1;

    for (size_t i = 0; i < N_SAMPLES && n_nonzeros <= MOST_SAMPLED_NONZEROS; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        n_nonzeros += weights[(random >> 32) * n_weights >> 32] != 0;
    }
    return n_nonzeros <= MOST_SAMPLED_NONZEROS;
}

static size_t count_nonzeros(const float *weights, size_t n_weights)
{
    size_t n_nonzeros = 0;

    for (size_t i = 0; i < n_weights; i++)
        n_nonzeros += weights[i] != 0;
    return n_nonzeros;
}

static TenonStatus survey_fill(TenonCall *call, const void *context, void *bytes)
{
    const SparsePlan *plan = context;
    const float *weights = fused_input(call, FUSED_W);
    size_t n_weights = plan->matrix.k * plan->matrix.n;
    Survey survey = {seems_sparse(weights, n_weights)};

    if (survey.is_sparse)
        survey.n_nonzeros = count_nonzeros(weights, n_weights);
    memcpy((float *)bytes + survey_offset(plan), &survey, sizeof survey);
    return survey.is_sparse ? TENON_OK : plan->dense.fill(call, plan->dense.context, bytes);
}

/* Counts the weights of columns @first on in @counts, and with @groups also puts them there. */
static void walk_columns(const GemmMatrix *b, size_t first, size_t n, size_t *counts,
                         SparseGroup *groups)
{
    for (size_t i = 0; i < b->k; i++)
        for (size_t j = 0; j < n; j++) {
            float weight = b->data[i * b->k_stride + (first + j) * b->n_stride];

            if (groups && weight != 0) {
                SparseGroup *group = &groups[counts[j] / SPARSE_GROUP];

                group->weights[counts[j] % SPARSE_GROUP] =
                    b->scales ? weight * b->scales[first + j] : weight;
                group->rows[counts[j] % SPARSE_GROUP] = (uint16_t)i;
            }
            counts[j] += weight != 0;
        }
}

void sparse_pack(const GemmMatrix *b, uint32_t *starts, SparseGroup *groups)
{
    enum { N_TOGETHER = 16 }; /* a cache line of a row-major matrix */
    SparseGroup padding = {0};

    for (size_t i = 0; i < SPARSE_GROUP; i++)
        padding.rows[i] = (uint16_t)b->k;
    starts[0] = 0;
    for (size_t first = 0; first < b->n; first += N_TOGETHER) {
        size_t n = MIN(b->n - first, (size_t)N_TOGETHER), counts[N_TOGETHER] = {0};

        walk_columns(b, first, n, counts, NULL);
        for (size_t j = 0, column = first; j < n; j++, column++) {
            starts[column + 1] = starts[column] + (uint32_t)divide_up(counts[j], SPARSE_GROUP);
            if (counts[j] > 0)
                groups[starts[column + 1] - 1] = padding;
            counts[j] = (size_t)starts[column] * SPARSE_GROUP;
        }
        walk_columns(b, first, n, counts, groups);
    }
}

static TenonStatus sparse_fill(TenonCall *call, const void *context, void *bytes)
{
    const SparsePlan *plan = context;
    GemmMatrix matrix = plan->matrix;
    uint32_t *starts = bytes;

    matrix.data = fused_input(call, FUSED_W);
    matrix.scales = fused_input(call, FUSED_SCALE);
    if (count_nonzeros(matrix.data, matrix.k * matrix.n) != plan->n_nonzeros)
        return tenon_fail(call, TENON_CORRUPT_ENGINE, "the engine miscounts the sparse weights");
    sparse_pack(&matrix, starts, (SparseGroup *)(starts + matrix.n + 1));
    return TENON_OK;
}

static bool sparse_check(const void *context, const void *bytes)
{
    const SparsePlan *plan = context;
    const uint32_t *starts = bytes;
    size_t n = plan->matrix.n;
    const SparseGroup *groups = (const SparseGroup *)(starts + n + 1);
    uint16_t last_row = 0;

    for (size_t j = 0; j < n; j++)
        if (starts[j] > starts[j + 1])
            return false;
    if (starts[n] > sparse_most_groups(n, plan->n_nonzeros))
        return false;
    for (const SparseGroup *group = groups; group < groups + starts[n]; group++)
        for (size_t i = 0; i < SPARSE_GROUP; i++)
            last_row = MAX(last_row, group->rows[i]);
    return last_row <= plan->matrix.k;
}

/* Estimates both times, in multiply-adds of the dense kernel at its best. The factors are measured,
 * and rounded in favour of that kernel. */
static bool is_faster(TenonIsa isa, const SparsePlan *plan)
{
    size_t n_lanes = sparse_kernels(isa)->n_lanes, k = plan->matrix.k, n = plan->matrix.n;
    size_t n_last = plan->m % (SPARSE_TILE_VECTORS * n_lanes);
    double lanes = (double)n_lanes;
    /* A few rows cost either kernel more than their share. */
    double dense_rows = plan->m == 1 ? lanes / 3 : MAX((double)plan->m, 0.55 * lanes);
    double last_vectors = n_last <= 1             ? (double)n_last
                          : n_last <= n_lanes     ? 1.4
                          : n_last <= 2 * n_lanes ? 2
                                                  : SPARSE_TILE_VECTORS;
    double sparse_rows = (double)(plan->m - n_last) + last_vectors * lanes;
    /* A deeper tile lies in a slower cache, and its input and output must be transposed. */
    double weight_cost = k <= 1024 ? 2.6 : k <= 4096 ? 3.1 : 4.4;
    double row_cost = weight_cost * (double)plan->n_nonzeros + (double)(16 * k + 10 * n);

    return sparse_rows * row_cost < dense_rows * (double)(k * n);
}

/* Rows are cut alike for any number of threads, since a tile's height sets the order of its sums.
 */
static void cut_into_tiles(const TenonCall *call, SparsePlan *plan)
{
    size_t n_wanted = call->n_workers > 1 ? call->n_workers * TASKS_PER_WORKER : 1;

    plan->tile_rows = SPARSE_TILE_VECTORS * sparse_kernels(call->isa)->n_lanes;

    size_t n_across = MIN(divide_up(n_wanted, divide_up(plan->m, plan->tile_rows)),
                          plan->n_nonzeros * MIN(plan->m, SPARSE_TILE_VECTORS) / MIN_TASK_COST + 1);

    plan->tile_columns = round_up(divide_up(plan->matrix.n, n_across), SPARSE_TILE_COLUMNS);
}

TenonStatus sparse_choose(TenonCall *call, size_t m, GemmMatrix matrix, Packing *packing)
{
    size_t n_weights = matrix.k * matrix.n;

    if (!tenon_attr(call, "sparse")->i || packing->is_paired ||
        !tenon_input_is_constant(call, FUSED_W) || m == 0 || n_weights == 0 ||
        n_weights > UINT32_MAX / 2 || matrix.k > SPARSE_MAX_DEPTH ||
        n_weights != call->inputs[FUSED_W]->n_elements || packing->length > SIZE_MAX / 8)
        return TENON_OK;

    SparsePlan *plan = tenon_alloc(call, 1, sizeof *plan);
    const void *bytes;
    Survey survey;

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    *plan = (SparsePlan){matrix, *packing, .m = m};
    snprintf(plan->key, sizeof plan->key, "surveyed %s", packing->key);
    *packing = (Packing){plan->key, survey_offset(plan) + sizeof survey / sizeof(float),
                         survey_fill, plan};
    TENON_TRY(
        tenon_pack(call, packing->key, packing->length * sizeof(float), survey_fill, plan, &bytes));
    memcpy(&survey, (const float *)bytes + survey_offset(plan), sizeof survey);
    plan->n_nonzeros = MIN(survey.n_nonzeros, n_weights); /* it may be forged */
    if (!survey.is_sparse)
        return TENON_OK;
    if (!is_faster(call->isa, plan)) {
        *packing = plan->dense;
        return TENON_OK;
    }

    size_t n_group_bytes = sparse_most_groups(matrix.n, plan->n_nonzeros) * sizeof(SparseGroup);

    *packing = (Packing){"sparse",       matrix.n + 1 + n_group_bytes / sizeof(float),
                         sparse_fill,    plan,
                         .sparse = plan, .check = sparse_check};
    call->n_flops = 2.0 * (double)m * (double)plan->n_nonzeros;
    cut_into_tiles(call, plan);
    return tenon_reserve_scratch(call, call->n_workers * (matrix.k + 1) * plan->tile_rows,
                                 sizeof(float), &plan->scratch_offset);
}

static TenonStatus tile_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Operands *operands = context;
    const TenonCall *call = operands->call;
    const SparsePlan *plan = ((const FusedPlan *)call->plan)->packing.sparse;
    const uint32_t *starts = (const uint32_t *)operands->w;
    size_t k = plan->matrix.k, n = plan->matrix.n, n_across = divide_up(n, plan->tile_columns);
    SparseMatrix b = {k, n, starts, (const SparseGroup *)(starts + n + 1)};
    SparseTile tile = {&b,
                       operands->x,
                       operands->y,
                       operands->x_pitch,
                       operands->y_pitch,
                       &operands->epilogue,
                       .scratch = (float *)tenon_scratch(call, plan->scratch_offset) +
                                  worker * (k + 1) * plan->tile_rows};

    for (size_t i = begin; i < end; i++) {
        size_t row = i / n_across * plan->tile_rows, column = i % n_across * plan->tile_columns;

        tile.block = (GemmBlock){row, MIN(row + plan->tile_rows, plan->m), column,
                                 MIN(column + plan->tile_columns, n)};
        sparse_kernels(call->isa)->multiply(&tile);
        epilogue_apply_span(tile.epilogue, tile.block.row_end - row, tile.block.column_end - column,
                            tile.c + row * tile.c_stride + column, tile.c_stride);
    }
    return TENON_OK;
}

TenonStatus sparse_multiply(const Operands *operands)
{
    const SparsePlan *plan = ((const FusedPlan *)operands->call->plan)->packing.sparse;
    size_t n_tiles =
        divide_up(plan->m, plan->tile_rows) * divide_up(plan->matrix.n, plan->tile_columns);

    return tenon_parallel_for(operands->call, n_tiles, 1, tile_task, (void *)operands);
}
