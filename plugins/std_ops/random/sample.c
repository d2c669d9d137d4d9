/* Operators that sample a distribution: RandomUniform and RandomNormal with their Like forms,
 * Bernoulli and Multinomial. */
#include <math.h>

#include "std_ops/movement/movement.h"
#include "std_ops/random/stream.h"

/* Attribute "shape", or else the input's. */
static TenonStatus sample_infer(TenonCall *call)
{
    IntList shape;

    if (call->n_inputs > 0)
        return tenon_infer_like_input(call);
    TENON_TRY(dims_read(call, 0, "shape", &shape));
    return tenon_set_shape(call, 0, shape.n, shape.at);
}

static void uniform(const TenonCall *call, size_t first, size_t n, double *values)
{
    double low = tenon_attr(call, "low")->f, high = tenon_attr(call, "high")->f;
    double rounded[CONVERT_CHUNK];
    TenonDType dtype = call->outputs[0]->dtype;

    (void)first;
    for (size_t i = 0; i < n; i++)
        rounded[i] = values[i] = low + (high - low) * values[i];
    /* `high` is excluded, so what rounds up to it wraps round to `low`. */
    convert_round(dtype, n, rounded);
    for (size_t i = 0; i < n; i++)
        if (low < high && rounded[i] >= high)
            values[i] = low;
}

static TenonStatus uniform_run(TenonCall *call)
{
    return stream_fill_output(call, uniform);
}

/* The transform of Box and Muller. */
static void normal(const TenonCall *call, size_t first, size_t n, double *values)
{
    double mean = tenon_attr(call, "mean")->f, scale = tenon_attr(call, "scale")->f;

    (void)first;
    for (size_t i = 0; i < n; i += 2) {
        double radius = scale * sqrt(-2 * log(1 - values[i])), angle = 2 * M_PI * values[i + 1];

        values[i] = mean + radius * cos(angle);
        values[i + 1] = mean + radius * sin(angle);
    }
}

static TenonStatus normal_run(TenonCall *call)
{
    return stream_fill_output(call, normal);
}

#define SAMPLE_OP(opcode, ...)                                                                     \
    {                                                                                              \
        TENON_OP_INIT, .name = (opcode), .traits = TENON_PARTIAL_DIMS,                             \
                       .infer_types = infer_dtype_from_attr, .infer = sample_infer, __VA_ARGS__    \
    }
#define OF_SHAPE(parameters)                                                                       \
    .signature = "-> output: floats",                                                              \
    .attributes = "shape: ints, dtype: int = 1, seed?: float, " parameters
#define LIKE_INPUT(parameters)                                                                     \
    .signature = "input: T shape -> output: floats",                                               \
    .attributes = "dtype?: int, seed?: float, " parameters
#define UNIFORM_PARAMETERS "low: float = 0, high: float = 1"
#define NORMAL_PARAMETERS "mean: float = 0, scale: float = 1"

static const TenonOp random_uniform =
    SAMPLE_OP("RandomUniform", OF_SHAPE(UNIFORM_PARAMETERS), .run = uniform_run);
static const TenonOp random_uniform_like =
    SAMPLE_OP("RandomUniformLike", LIKE_INPUT(UNIFORM_PARAMETERS), .run = uniform_run);
static const TenonOp random_normal =
    SAMPLE_OP("RandomNormal", OF_SHAPE(NORMAL_PARAMETERS), .run = normal_run);
static const TenonOp random_normal_like =
    SAMPLE_OP("RandomNormalLike", LIKE_INPUT(NORMAL_PARAMETERS), .run = normal_run);

static void flip_coins(const TenonCall *call, size_t first, size_t n, double *values)
{
    const TenonTensor *x = call->inputs[0];
    double chances[CONVERT_CHUNK];

    convert_to_doubles(x->dtype, x->data, first, n, chances);
    for (size_t i = 0; i < n; i++)
        values[i] = values[i] < chances[i];
}

static TenonStatus bernoulli_run(TenonCall *call)
{
    return stream_fill_output(call, flip_coins);
}

static const TenonOp bernoulli =
    SAMPLE_OP("Bernoulli", .since = 15, .signature = "input: floats -> output: numbers|bool",
              .attributes = "dtype?: int, seed?: float", .run = bernoulli_run);

static TenonStatus multinomial_infer(TenonCall *call)
{
    int64_t n_samples = tenon_attr(call, "sample_size")->i;

    TENON_TRY(require_rank(call, 0, "the log-probabilities", 2));
    if (n_samples < 0)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "sample_size cannot be %" PRId64,
                          n_samples);
    return tenon_set_shape(call, 0, 2, (int64_t[]){call->inputs[0]->dims[0], n_samples});
}

static TenonStatus multinomial_prepare(TenonCall *call)
{
    return tenon_reserve_scratch(call, (size_t)call->inputs[0]->dims[1],
                                 call->n_workers * sizeof(double), NULL);
}

/* Turns log-probabilities into running sums of weights, and returns their total. */
static double weights_accumulate(size_t n, double *values)
{
    double most = -INFINITY, total = 0;

    for (size_t i = 0; i < n; i++)
        most = MAX(values[i], most);
    for (size_t i = 0; i < n; i++)
        values[i] = total += exp(values[i] - most);
    return total;
}

/* The first of @n ascending @sums that is above @target. */
static size_t sums_search(const double *sums, size_t n, double target)
{
    size_t low = 0, high = n - 1;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (sums[middle] > target)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

typedef struct {
    const TenonCall *call;
    Stream stream;
} MultinomialJob;

static TenonStatus multinomial_task(void *context, size_t begin, size_t end, size_t worker)
{
    const MultinomialJob *job = context;
    const TenonTensor *x = job->call->inputs[0], *y = job->call->outputs[0];
    size_t n_classes = (size_t)x->dims[1], n_samples = (size_t)y->dims[1];
    double *sums = (double *)job->call->scratch + worker * n_classes;

    for (size_t row = begin; row < end; row++) {
        convert_to_doubles(x->dtype, x->data, row * n_classes, n_classes, sums);

        double total = weights_accumulate(n_classes, sums);

        if (!(total > 0))
            return tenon_fail(job->call, TENON_INVALID_DATA,
                              "row %zu of %s is no distribution: its weights add up to %g", row,
                              tenon_describe(job->call, x), total);
        for (size_t at = row * n_samples; at < (row + 1) * n_samples; at++) {
            double share;

            stream_uniform(job->stream, at, 1, &share);
            element_write(y->dtype, y->data, at,
                          (double)sums_search(sums, n_classes, share * total));
        }
    }
    return TENON_OK;
}

static TenonStatus multinomial_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    size_t row_cost = (size_t)x->dims[1] + (size_t)call->outputs[0]->dims[1];
    MultinomialJob job = {call};

    TENON_TRY(stream_next(call, &job.stream));
    return tenon_parallel_for(call, (size_t)x->dims[0], grain_for(row_cost), multinomial_task,
                              &job);
}

static const TenonOp multinomial = {
    TENON_OP_INIT,
    .name = "Multinomial",
    .since = 7,
    .signature = "input: floats -> output: int32|int64",
    .attributes = "dtype: int = 6, sample_size: int = 1, seed?: float",
    .traits = TENON_PARTIAL_DIMS,
    .infer_types = infer_dtype_from_attr,
    .infer = multinomial_infer,
    .prepare = multinomial_prepare,
    .run = multinomial_run,
};

const TenonOp *const sample_ops[] = {
    &random_uniform, &random_uniform_like, &random_normal, &random_normal_like,
    &bernoulli,      &multinomial,         NULL,
};
