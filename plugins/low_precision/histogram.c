/* What is kept of one operand's values over all samples, and the range that a method gives. */
#include "low_precision/histogram.h"

#include <math.h>

enum { N_BINS = 4096, N_LEVELS = 256, N_THRESHOLDS = 128 };
enum { POSITIVE, NEGATIVE, N_SIGNS };

struct Histogram {
    Method method;
    size_t n_samples;
    Range extremes, average;

    /* For percentile and entropy. The bins divide magnitudes from 0 to 2^exponent, so that they
     * merge exactly when that grows, and the samples' order does not matter. Zeros are left out. */
    uint64_t (*bins)[N_BINS];
    uint64_t n_values;
    int exponent;
};

Histogram *histogram_new(const Method *method)
{
    bool has_bins = method->kind == PERCENTILE || method->kind == ENTROPY;
    Histogram *histogram =
        g_try_malloc0(sizeof *histogram + has_bins * N_SIGNS * sizeof *histogram->bins);

    if (histogram)
        *histogram = (Histogram){.method = *method,
                                 .exponent = FLT_MIN_EXP - FLT_MANT_DIG,
                                 .bins = has_bins ? (void *)(histogram + 1) : NULL};
    return histogram;
}

void histogram_free(Histogram *histogram)
{
    g_free(histogram);
}

static Range extremes_of(size_t n_values, const float *values)
{
    Range range = {INFINITY, -INFINITY};
    bool has_nan = false;

    for (size_t i = 0; i < n_values; i++) {
        range.min = MIN(values[i], range.min);
        range.max = MAX(values[i], range.max);
        has_nan |= isnan(values[i]);
    }
    return has_nan ? (Range){-INFINITY, INFINITY} : range;
}

static void widen(Histogram *histogram, float magnitude)
{
    for (; magnitude >= ldexp(1, histogram->exponent); histogram->exponent++) {
        for (size_t sign = 0; sign < N_SIGNS && histogram->n_values > 0; sign++) {
            uint64_t *bins = histogram->bins[sign];

            for (size_t i = 0; i < N_BINS; i++)
                bins[i] = i < N_BINS / 2 ? bins[2 * i] + bins[2 * i + 1] : 0;
        }
    }
}

static double bin_width(const Histogram *histogram)
{
    return ldexp(1, histogram->exponent) / N_BINS;
}

void histogram_add(Histogram *histogram, size_t n_values, const float *values)
{
    if (n_values == 0)
        return;

    Range seen = extremes_of(n_values, values), *all = &histogram->extremes;
    /* A plain mean at first, so that the first sample has no more say than the next. */
    float share = (float)fmax(1 / (double)++histogram->n_samples, 1 - histogram->method.decay);

    *all = histogram->n_samples == 1 ? seen
                                     : (Range){MIN(all->min, seen.min), MAX(all->max, seen.max)};
    if (range_is_huge(*all))
        return;
    histogram->average.min += share * (seen.min - histogram->average.min);
    histogram->average.max += share * (seen.max - histogram->average.max);
    if (!histogram->bins)
        return;
    widen(histogram, range_magnitude(seen));

    double per_width = 1 / bin_width(histogram);

    for (size_t i = 0; i < n_values; i++)
        histogram->bins[values[i] < 0][(int)(fabsf(values[i]) * per_width)] += values[i] != 0;
    histogram->n_values += n_values;
}

/* These two yield a magnitude to clip at, in bins. */

static size_t threshold_by_percentile(const Histogram *histogram)
{
    double n_spare = (double)histogram->n_values * (100 - histogram->method.percentile) / 100;
    size_t end = N_BINS;

    for (; end > 1; end--) {
        n_spare -=
            (double)(histogram->bins[POSITIVE][end - 1] + histogram->bins[NEGATIVE][end - 1]);
        if (n_spare < 0)
            break;
    }
    return end;
}

typedef struct {
    double divergence, squared_error;
} Cost;

/* One sign's share of the cost of clipping at bin @end and rounding to levels @step bins wide. The
 * true distribution has the clipped values in its last bin. The quantised one has lost them, and
 * spreads each level's count over those of its bins that hold any. */
static void add_cost(const uint64_t *bins, size_t end, double step, Cost *cost)
{
    double n_clipped = 0;

    for (size_t i = end; i < N_BINS; i++) {
        n_clipped += (double)bins[i];
        cost->squared_error += (double)bins[i] * pow((double)(i - end) + 0.5, 2);
    }
    for (size_t level = 1, begin = 0, stop; begin < end; level++, begin = stop) {
        double n_values = 0, n_filled = 0;

        stop = MIN(MAX((size_t)((double)level * step), begin + 1), end);
        for (size_t i = begin; i < stop; i++) {
            n_values += (double)bins[i];
            n_filled += bins[i] > 0 || (i == end - 1 && n_clipped > 0);
        }
        for (size_t i = begin; i < stop; i++) {
            double count = (double)bins[i] + (i == end - 1 ? n_clipped : 0);

            if (count > 0)
                cost->divergence += count * log(count * n_filled / fmax(n_values, 1));
        }
        cost->squared_error += n_values * step * step / 12;
    }
}

static Cost cost_of(const Histogram *histogram, const size_t *n_used, size_t threshold)
{
    size_t ends[] = {MIN(n_used[POSITIVE], threshold), MIN(n_used[NEGATIVE], threshold)};
    Cost cost = {0};

    for (size_t sign = 0; sign < N_SIGNS; sign++)
        add_cost(histogram->bins[sign], ends[sign], (double)(ends[0] + ends[1]) / N_LEVELS, &cost);
    return cost;
}

/* The divergence counts clipped values but not how far out they lie, so on its own it throws away
 * the rare large values that some networks live on. Hence a threshold must also have no more
 * squared error than no clipping has. */
static size_t threshold_by_entropy(const Histogram *histogram)
{
    size_t n_used[N_SIGNS] = {N_BINS, N_BINS};

    for (size_t sign = 0; sign < N_SIGNS; sign++)
        while (n_used[sign] > 0 && histogram->bins[sign][n_used[sign] - 1] == 0)
            n_used[sign]--;

    size_t widest = MAX(n_used[POSITIVE], n_used[NEGATIVE]), best = widest;
    Cost unclipped = cost_of(histogram, n_used, widest);
    double least = unclipped.divergence;

    for (size_t i = N_THRESHOLDS - 1; widest * i / N_THRESHOLDS >= N_LEVELS; i--) {
        size_t threshold = widest * i / N_THRESHOLDS;
        Cost cost = cost_of(histogram, n_used, threshold);

        if (cost.divergence < least && cost.squared_error <= unclipped.squared_error) {
            least = cost.divergence;
            best = threshold;
        }
    }
    return best;
}

Range histogram_range(const Histogram *histogram)
{
    MethodKind kind = histogram->method.kind;
    Range all = histogram->extremes;

    if (kind == MINMAX || range_is_huge(all))
        return all;
    if (kind == MINMAX_EMA)
        return histogram->average;

    size_t n_bins =
        (kind == PERCENTILE ? threshold_by_percentile : threshold_by_entropy)(histogram);
    float limit = (float)((double)n_bins * bin_width(histogram));

    return (Range){CLAMP(all.min, -limit, limit), CLAMP(all.max, -limit, limit)};
}
