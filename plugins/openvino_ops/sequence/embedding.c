/* The embedding bags: sums or means of a table's rows, which are read where they lie.
 *
 * The operators differ in how they deal the indices to the bags: as the rows of a matrix, by
 * offsets, or by a segment for each index. */
#include "common/convert.h"
#include "common/shape.h"
#include "common/util.h"
#include "openvino_ops/sequence/kernels.h"
#include "openvino_ops/sequence/sequence.h"

enum { TABLE, INDICES, OFFSETS, SEGMENT_IDS = OFFSETS, N_SEGMENTS };

/* The rows that are added in one pass over a bag's sums. */
#define N_ROWS_AT_ONCE 32

/* An operator's `data`: the positions of its optional inputs. */
typedef struct {
    size_t default_index, weights;
} Optionals;

/* Bag i has members starts[i] to starts[i + 1]. */
typedef struct {
    const TenonCall *call;
    const TenonTensor *table, *indices, *weights, *y;
    size_t n_bags, width;
    size_t *starts;
    const size_t *order; /* the place of each member among the indices; NULL for its own */
    int64_t default_row; /* what an empty bag holds; -1 for zeros */
    bool is_mean;
} Bags;

static bool is_mean(const TenonCall *call)
{
    enum { SUM, MEAN };

    return tenon_attr(call, "reduction")->i == MEAN;
}

static TenonStatus bags_infer(TenonCall *call, int64_t n_bags)
{
    const Optionals *at = call->op->data;
    const TenonTensor *table = call->inputs[TABLE], *indices = call->inputs[INDICES];
    int64_t dims[TENON_MAX_RANK];

    if (table->rank < 1)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "emb_table cannot be a scalar");
    if (is_mean(call) && tenon_input(call, at->weights))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "a mean takes no per_sample_weights");
    TENON_TRY(require_scalar(call, at->default_index, "default_index"));
    TENON_TRY(require_shape(call, at->weights, "per_sample_weights", indices->rank, indices->dims));
    memcpy(dims, table->dims, table->rank * sizeof *dims);
    dims[0] = n_bags;
    return tenon_set_shape(call, 0, table->rank, dims);
}

static TenonStatus bags_prepare(TenonCall *call)
{
    return tenon_reserve_scratch(call, (size_t)call->outputs[0]->dims[0] + 1, sizeof(size_t), NULL);
}

static Bags bags_of(const TenonCall *call)
{
    const Optionals *at = call->op->data;
    const TenonTensor *y = call->outputs[0], *fallback = tenon_input(call, at->default_index);

    return (Bags){
        .call = call,
        .table = call->inputs[TABLE],
        .indices = call->inputs[INDICES],
        .weights = tenon_input(call, at->weights),
        .y = y,
        .n_bags = y->dims[0],
        .width = dims_product(y->dims, 1, y->rank),
        .starts = call->scratch,
        .default_row = fallback ? tensor_int_at(fallback, 0) : -1,
        .is_mean = is_mean(call),
    };
}

static inline int64_t index_at(const TenonTensor *indices, size_t place)
{
    return indices->dtype == TENON_I32 ? ((const int32_t *)indices->data)[place]
                                       : ((const int64_t *)indices->data)[place];
}

static inline size_t place_of(const Bags *bags, size_t member)
{
    return bags->order ? bags->order[member] : member;
}

/* The first element of the row for the index at @place. */
static inline size_t row_start(const Bags *bags, size_t place)
{
    return index_at(bags->indices, place) * bags->width;
}

static void bag_sum_f32(const Bags *bags, size_t bag, size_t begin, size_t end)
{
    const SequenceKernels *kernels = sequence_kernels(bags->call->isa);
    float *y = (float *)bags->y->data + bag * bags->width, weights[N_ROWS_AT_ONCE];
    const float *rows[N_ROWS_AT_ONCE];

    for (size_t first = begin; first < end; first += N_ROWS_AT_ONCE) {
        size_t n = MIN(N_ROWS_AT_ONCE, end - first);

        for (size_t i = 0; i < n; i++) {
            size_t place = place_of(bags, first + i);

            rows[i] = (const float *)bags->table->data + row_start(bags, place);
            weights[i] = bags->weights ? ((const float *)bags->weights->data)[place] : 1;
        }
        kernels->rows_add(n, rows, weights, bags->width, first == begin, y);
    }
    for (size_t i = 0; bags->is_mean && i < bags->width; i++)
        y[i] /= (float)(end - begin);
}

/* Some columns of one bag, for the types without a kernel. */
typedef struct {
    size_t bag, begin, end;
    size_t column, n_columns;
} Strip;

static void strip_sum_floats(const Bags *bags, Strip strip)
{
    TenonDType dtype = bags->y->dtype;
    double sums[CONVERT_CHUNK] = {0}, row[CONVERT_CHUNK];

    for (size_t member = strip.begin; member < strip.end; member++) {
        size_t place = place_of(bags, member);
        double weight = bags->weights ? element_read(dtype, bags->weights->data, place) : 1;

        convert_to_doubles(dtype, bags->table->data, row_start(bags, place) + strip.column,
                           strip.n_columns, row);
        for (size_t i = 0; i < strip.n_columns; i++)
            sums[i] += row[i] * weight;
    }
    for (size_t i = 0; bags->is_mean && i < strip.n_columns; i++)
        sums[i] /= (double)(strip.end - strip.begin);
    convert_from_doubles(dtype, bags->y->data, strip.bag * bags->width + strip.column,
                         strip.n_columns, sums, (ConvertMode){0});
}

/* Sums wrap round, and means are cut towards zero. */
static void strip_sum_integers(const Bags *bags, Strip strip)
{
    TenonDType dtype = bags->y->dtype;
    int64_t sums[CONVERT_CHUNK] = {0}, row[CONVERT_CHUNK], weight = 1;
    int64_t count = (int64_t)(strip.end - strip.begin);

    for (size_t member = strip.begin; member < strip.end; member++) {
        size_t place = place_of(bags, member);

        if (bags->weights)
            convert_to_integers(dtype, bags->weights->data, place, 1, &weight);
        convert_to_integers(dtype, bags->table->data, row_start(bags, place) + strip.column,
                            strip.n_columns, row);
        for (size_t i = 0; i < strip.n_columns; i++)
            sums[i] = (int64_t)((uint64_t)sums[i] + (uint64_t)row[i] * (uint64_t)weight);
    }
    for (size_t i = 0; bags->is_mean && i < strip.n_columns; i++)
        sums[i] = dtype == TENON_U64 ? (int64_t)((uint64_t)sums[i] / count) : sums[i] / count;
    convert_from_integers(dtype, bags->y->data, strip.bag * bags->width + strip.column,
                          strip.n_columns, sums);
}

static void bag_fill(const Bags *bags, size_t bag)
{
    TenonDType dtype = bags->y->dtype;
    size_t begin = bags->starts[bag], end = bags->starts[bag + 1];
    size_t n_bytes = bags->width * tenon_dtype_size(dtype);
    char *y = (char *)bags->y->data + bag * n_bytes;

    if (begin >= end && bags->default_row < 0)
        memset(y, 0, n_bytes);
    else if (begin >= end)
        memcpy(y, (const char *)bags->table->data + bags->default_row * n_bytes, n_bytes);
    else if (dtype == TENON_F32)
        bag_sum_f32(bags, bag, begin, end);
    else
        for (size_t column = 0; column < bags->width; column += CONVERT_CHUNK)
            (dtype_is_integral(dtype) ? strip_sum_integers : strip_sum_floats)(
                bags, (Strip){bag, begin, end, column, MIN(CONVERT_CHUNK, bags->width - column)});
}

static TenonStatus bags_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Bags *bags = context;
    int64_t n_rows = bags->table->dims[0];

    (void)worker;
    for (size_t member = bags->starts[begin]; member < bags->starts[end]; member++) {
        int64_t row = index_at(bags->indices, place_of(bags, member));

        if (row < 0 || row >= n_rows)
            return tenon_fail(bags->call, TENON_INVALID_DATA,
                              "index %zu is %" PRId64 ", but the table has %" PRId64 " rows",
                              place_of(bags, member), row, n_rows);
    }
    for (size_t bag = begin; bag < end; bag++)
        bag_fill(bags, bag);
    return TENON_OK;
}

static TenonStatus bags_fill(Bags *bags)
{
    size_t n_rows_each = bags->indices->n_elements / MAX(bags->n_bags, 1) + 1;

    if (bags->default_row < -1 || bags->default_row >= bags->table->dims[0])
        return tenon_fail(bags->call, TENON_INVALID_DATA,
                          "default_index is %" PRId64 ", but the table has %" PRId64 " rows",
                          bags->default_row, bags->table->dims[0]);
    return tenon_parallel_for(bags->call, bags->n_bags,
                              divide_up(4 * grain_for(bags->width), n_rows_each), bags_task, bags);
}

static TenonStatus packed_infer(TenonCall *call)
{
    TENON_TRY(require_rank(call, INDICES, "indices", 2));
    return bags_infer(call, call->inputs[INDICES]->dims[0]);
}

static TenonStatus packed_run(TenonCall *call)
{
    Bags bags = bags_of(call);

    for (size_t bag = 0; bag <= bags.n_bags; bag++)
        bags.starts[bag] = bag * bags.indices->dims[1];
    return bags_fill(&bags);
}

static TenonStatus offsets_infer(TenonCall *call)
{
    TENON_TRY(require_rank(call, INDICES, "indices", 1));
    TENON_TRY(require_rank(call, OFFSETS, "offsets", 1));
    return bags_infer(call, call->inputs[OFFSETS]->dims[0]);
}

static TenonStatus offsets_run(TenonCall *call)
{
    Bags bags = bags_of(call);
    int64_t n_indices = bags.indices->dims[0], previous = 0;

    for (size_t bag = 0; bag < bags.n_bags; bag++) {
        int64_t offset = index_at(call->inputs[OFFSETS], bag);

        if (offset < previous || offset > n_indices)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "offsets[%zu] must be from %" PRId64 " to %" PRId64
                              ", but is %" PRId64,
                              bag, previous, n_indices, offset);
        bags.starts[bag] = previous = offset;
    }
    bags.starts[bags.n_bags] = n_indices;
    return bags_fill(&bags);
}

static TenonStatus segments_infer(TenonCall *call)
{
    TENON_TRY(require_rank(call, INDICES, "indices", 1));
    TENON_TRY(require_shape(call, SEGMENT_IDS, "segment_ids", 1, call->inputs[INDICES]->dims));
    TENON_TRY(require_scalar(call, N_SEGMENTS, "num_segments"));

    int64_t n_segments = tensor_int_at(call->inputs[N_SEGMENTS], 0);

    if (n_segments < 0)
        return tenon_fail(call, TENON_INVALID_DATA, "num_segments cannot be %" PRId64, n_segments);
    return bags_infer(call, n_segments);
}

/* The starts, with one to spare for the sort, and then the order. */
static TenonStatus segments_prepare(TenonCall *call)
{
    return tenon_reserve_scratch(
        call, (size_t)call->outputs[0]->dims[0] + 2 + call->inputs[INDICES]->n_elements,
        sizeof(size_t), NULL);
}

/* A counting sort, so the segments may come in any order. */
static TenonStatus segments_run(TenonCall *call)
{
    const TenonTensor *ids = call->inputs[SEGMENT_IDS];
    Bags bags = bags_of(call);
    size_t *order = bags.starts + bags.n_bags + 2;

    memset(bags.starts, 0, (bags.n_bags + 2) * sizeof *bags.starts);
    for (size_t i = 0; i < ids->n_elements; i++) {
        int64_t id = index_at(ids, i);

        if (id < 0 || (size_t)id >= bags.n_bags)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "segment_ids[%zu] is %" PRId64 ", but there are %zu segments", i, id,
                              bags.n_bags);
        bags.starts[id + 2]++;
    }
    for (size_t bag = 0; bag < bags.n_bags; bag++)
        bags.starts[bag + 2] += bags.starts[bag + 1];
    for (size_t i = 0; i < ids->n_elements; i++)
        order[bags.starts[index_at(ids, i) + 1]++] = i;
    bags.order = order;
    return bags_fill(&bags);
}

#define BAG_FIELDS .dtypes = TENON_NUMBERS, .traits = TENON_PURE | TENON_PARTIAL_DIMS
#define FIRST_PORTS "emb_table: T, indices: int32|int64, "
#define LAST_PORTS "per_sample_weights?: T -> output: T"
#define REDUCTION "reduction: sum|mean = sum"

#define PACKED_FIELDS                                                                              \
    BAG_FIELDS, .signature = FIRST_PORTS LAST_PORTS, .data = &(const Optionals){SIZE_MAX, 2},      \
                .infer = packed_infer, .prepare = bags_prepare, .run = packed_run
#define OFFSETS_FIELDS                                                                             \
    BAG_FIELDS,                                                                                    \
        .signature = FIRST_PORTS "offsets: int32|int64, default_index?: int32|int64, " LAST_PORTS, \
        .data = &(const Optionals){3, 4}, .infer = offsets_infer, .prepare = bags_prepare,         \
        .run = offsets_run

static const TenonOp packed_sum = {OPENVINO_OP("EmbeddingBagPackedSum"), PACKED_FIELDS};
static const TenonOp packed = {OPENVINO_OP("EmbeddingBagPacked"), PACKED_FIELDS,
                               .attributes = REDUCTION};
static const TenonOp offsets_sum = {OPENVINO_OP("EmbeddingBagOffsetsSum"), OFFSETS_FIELDS};
static const TenonOp offsets = {OPENVINO_OP("EmbeddingBagOffsets"), OFFSETS_FIELDS,
                                .attributes = REDUCTION};

static const TenonOp segments_sum = {
    OPENVINO_OP("EmbeddingSegmentsSum"),
    BAG_FIELDS,
    .signature = FIRST_PORTS "segment_ids: int32|int64, num_segments: int32|int64 value, "
                             "default_index?: int32|int64, " LAST_PORTS,
    .data = &(const Optionals){4, 5},
    .infer = segments_infer,
    .prepare = segments_prepare,
    .run = segments_run,
};

const TenonOp *const openvino_embedding_ops[] = {
    &packed_sum, &packed, &offsets_sum, &offsets, &segments_sum, NULL,
};
