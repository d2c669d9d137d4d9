/* ArgMax, ArgMin and TopK. They rank integer keys, so each is written once for all types. */
#include <math.h>

#include "common/shape.h"
#include "std_ops/reduce/reduce.h"

/* Integers that order as the elements of @run do, or the other way round. NaN gets @nan_key. */
static void keys_read(const TenonTensor *x, StripRun run, bool is_reversed, int64_t nan_key,
                      int64_t *out_keys)
{
    int64_t flip = (is_reversed ? -1 : 0) ^ (x->dtype == TENON_U64 ? INT64_MIN : 0);
    double values[CONVERT_CHUNK];

    if (dtype_is_integral(x->dtype)) {
        convert_to_integers(x->dtype, x->data, run.at, run.n, out_keys);
        for (size_t k = 0; k < run.n; k++)
            out_keys[k] ^= flip;
        return;
    }
    convert_to_doubles(x->dtype, x->data, run.at, run.n, values);
    for (size_t k = 0; k < run.n; k++) {
        int64_t bits;

        memcpy(&bits, &values[k], sizeof bits);

        /* From sign and magnitude to two's complement, in which both zeros are one. */
        int64_t sign = bits >> 63, key = ((bits & INT64_MAX) ^ sign) - sign;

        out_keys[k] = isnan(values[k]) ? nan_key : key ^ flip;
    }
}

void ranking_find(const TenonCall *call, const Strip *strip, bool wants_smallest, bool wants_last,
                  int64_t *out_positions)
{
    int64_t keys[CONVERT_CHUNK], best[STRIP_MAX_LINES];

    for (size_t j = 0; j < strip->n_lines; j++) {
        best[j] = INT64_MIN;
        out_positions[j] = 0;
    }
    for (size_t r = 0; r < strip_n_runs(strip); r++) {
        StripRun run = strip_run(strip, r);

        keys_read(tenon_input(call, 0), run, wants_smallest, INT64_MAX, keys);
        for (size_t k = 0, j = run.line; k < run.n; k++, j += run.across) {
            if (keys[k] >= best[j] && (wants_last || keys[k] > best[j])) {
                best[j] = keys[k];
                out_positions[j] = (int64_t)(run.position + k * run.along);
            }
        }
    }
}

static TenonStatus arg_infer(TenonCall *call)
{
    int axis;

    TENON_TRY(axis_read(call, &axis));
    return reduce_set_shape(call, BIT(axis));
}

static void arg_strip(const TenonCall *call, const Strip *strip, size_t worker)
{
    int64_t *positions = tenon_output(call, 0)->data;

    (void)worker;
    ranking_find(call, strip, *(const bool *)call->op->data,
                 tenon_attr(call, "select_last_index")->i, positions + strip->first_line);
}

static TenonStatus arg_run(TenonCall *call)
{
    Lines lines;

    TENON_TRY(lines_of_axis(call, &lines));
    if (lines.length == 0)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "axis %" PRId64 " of %s is empty",
                          tenon_attr(call, "axis")->i, tenon_describe(call, tenon_input(call, 0)));
    return lines_visit(call, lines, arg_strip);
}

#define ARG_OP(op_name, wants_smallest)                                                            \
    (&(const TenonOp){                                                                             \
        TENON_OP_INIT,                                                                             \
        .name = op_name,                                                                           \
        .signature = "data: T -> reduced: int64",                                                  \
        .attributes = "axis: int = 0, keepdims: int = 1, select_last_index: int = 0",              \
        .dtypes = TENON_NUMBERS | BOOLS,                                                           \
        .traits = TENON_PURE | TENON_PARTIAL_DIMS,                                                 \
        .data = &(const bool){wants_smallest},                                                     \
        .infer = arg_infer,                                                                        \
        .run = arg_run,                                                                            \
    })

typedef struct {
    int64_t key;
    size_t position;
} Candidate;

typedef struct {
    Lines lines;
    size_t k;
    bool wants_smallest;
} TopKPlan;

static TenonStatus top_k_read(const TenonCall *call, int *out_axis, int64_t *out_k)
{
    const TenonTensor *x = tenon_input(call, 0), *k = tenon_input(call, 1);

    TENON_TRY(axis_read(call, out_axis));
    TENON_TRY(require_scalar(call, 1, "K"));
    if (!k && tenon_attr(call, "k")->kind == TENON_ATTR_NONE)
        return tenon_fail(call, TENON_INVALID_GRAPH, "neither input K nor attribute k is given");
    *out_k = k ? tensor_int_at(k, 0) : tenon_attr(call, "k")->i;
    if (*out_k < 0 || (x->dims[*out_axis] >= 0 && *out_k > x->dims[*out_axis]))
        return tenon_fail(call, k ? TENON_INVALID_DATA : TENON_INVALID_ATTRIBUTE,
                          "k %" PRId64 " is out of range for axis %d of %s", *out_k, *out_axis,
                          tenon_describe(call, x));
    return TENON_OK;
}

static TenonStatus top_k_infer(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, 0);
    int64_t dims[TENON_MAX_RANK], k;
    int axis;

    TENON_TRY(top_k_read(call, &axis, &k));
    memcpy(dims, x->dims, x->rank * sizeof *dims);
    dims[axis] = k;
    TENON_TRY(tenon_set_shape(call, 0, x->rank, dims));
    return tenon_set_shape(call, 1, x->rank, dims);
}

static TenonStatus top_k_prepare(TenonCall *call)
{
    TopKPlan *plan = tenon_alloc(call, 1, sizeof *plan);
    int64_t k;
    int axis;

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(top_k_read(call, &axis, &k));
    *plan = (TopKPlan){lines_along(tenon_input(call, 0), axis, axis + 1), k,
                       !tenon_attr(call, "largest")->i};
    call->plan = plan;
    return tenon_reserve_scratch(call, k, call->n_workers * sizeof(Candidate), NULL);
}

/* Of equal elements, the earlier is the better. */
static bool is_worse(Candidate a, Candidate b)
{
    return (a.key < b.key) | ((a.key == b.key) & (a.position > b.position));
}

/* Puts @candidate in the place of @heap[@at], in a heap of @n whose root is its worst. */
static void heap_sift(Candidate *heap, size_t n, size_t at, Candidate candidate)
{
    for (size_t child; (child = 2 * at + 1) < n; at = child) {
        child += child + 1 < n && is_worse(heap[child + 1], heap[child]);
        if (!is_worse(heap[child], candidate))
            break;
        heap[at] = heap[child];
    }
    heap[at] = candidate;
}

/* Leaves the best k of a strip of one line in @heap, the best first. NaN counts as largest. */
static void top_k_select(const TenonCall *call, const Strip *line, Candidate *heap)
{
    const TopKPlan *plan = call->plan;
    const size_t k = plan->k;
    int64_t keys[CONVERT_CHUNK];

    for (size_t r = 0; r < strip_n_runs(line); r++) {
        StripRun run = strip_run(line, r);

        keys_read(tenon_input(call, 0), run, plan->wants_smallest,
                  plan->wants_smallest ? INT64_MIN : INT64_MAX, keys);
        for (size_t i = 0, position = run.position; i < run.n; i++, position++) {
            /* Filled from its end, the heap is in order as soon as it is full. */
            if (position < k)
                heap_sift(heap, k, k - 1 - position, (Candidate){keys[i], position});
            else if (keys[i] > heap[0].key)
                heap_sift(heap, k, 0, (Candidate){keys[i], position});
        }
    }
    for (size_t n = k - 1; n > 0; n--) {
        Candidate worst = heap[0];

        heap_sift(heap, n, 0, heap[n]);
        heap[n] = worst;
    }
}

static void top_k_strip(const TenonCall *call, const Strip *strip, size_t worker)
{
    const TopKPlan *plan = call->plan;
    const TenonTensor *x = tenon_input(call, 0);
    const size_t size = tenon_dtype_size(x->dtype), n_inner = plan->lines.n_inner;
    Candidate *heap = (Candidate *)call->scratch + worker * plan->k;
    char *values = tenon_output(call, 0)->data;
    int64_t *positions = tenon_output(call, 1)->data;

    for (size_t j = 0; j < strip->n_lines; j++) {
        size_t index = strip->first_line + j;
        size_t at = index / n_inner * plan->k * n_inner + index % n_inner;
        Strip line = *strip;

        line.offset = strip_at(strip, j, 0);
        line.n_lines = 1;
        top_k_select(call, &line, heap);
        for (size_t i = 0; i < plan->k; i++, at += n_inner) {
            memcpy(values + at * size,
                   (const char *)x->data + strip_at(strip, j, heap[i].position) * size, size);
            positions[at] = (int64_t)heap[i].position;
        }
    }
}

static TenonStatus top_k_run(TenonCall *call)
{
    return lines_visit(call, ((const TopKPlan *)call->plan)->lines, top_k_strip);
}

static const TenonOp top_k = {
    TENON_OP_INIT,
    .name = "TopK",
    .signature = "X: T, K?: int32|int64 value -> Values: T, Indices: int64",
    .attributes = "axis: int = -1, k?: int, largest: int = 1, sorted: int = 1",
    .dtypes = TENON_NUMBERS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = top_k_infer,
    .prepare = top_k_prepare,
    .run = top_k_run,
};

const TenonOp *const ranking_ops[] = {ARG_OP("ArgMax", false), ARG_OP("ArgMin", true), &top_k,
                                      NULL};
