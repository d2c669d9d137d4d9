/* Packing 8-bit weights into the panels of kernels.h.
 *
 * AVX2 multiplies bytes fastest if it may also add them in 16 bits. As an activation is at most
 * 255, such a sum is safe while its positive weights total 128 at most, and so do its negative
 * ones. So steps are dealt into runs that keep that bound in every lane, and a step that breaks it
 * all alone is cut into two halves first. Split rows have only 7 bits, which doubles the bound. */
#include "std_ops/integer/panels.h"

enum {
    /* A run's steps come from one window of the rows, which stays in the first-level cache. */
    WINDOW_QUADS = 128,
    MAX_WINDOW_STEPS = 2 * WINDOW_QUADS,
    /* A step is offered to this many of the latest runs. */
    OPEN_RUNS = 12,
    NARROW_LANES = 32, /* int16 in the tile row of a kernel that has narrow runs */
};

typedef struct {
    int8_t weights[4 * MAX_PANEL_COLUMNS];
    uint16_t quad;
} Step;

typedef struct {
    size_t n_steps;
    Step steps[MAX_WINDOW_STEPS];
} Steps;

static int run_budget(const Filters *filters)
{
    return INT16_MAX / (filters->splits_rows ? INT8_MAX : UINT8_MAX);
}

/* What weights spend of each lane's two budgets. */
typedef struct {
    int16_t positive[NARROW_LANES], negative[NARROW_LANES];
} Spending;

static Spending step_spending(const Step *step)
{
    Spending spending;

    for (size_t i = 0; i < NARROW_LANES; i++) {
        int8_t a = step->weights[2 * i], b = step->weights[2 * i + 1];

        spending.positive[i] = (int16_t)(MAX(a, 0) + MAX(b, 0));
        spending.negative[i] = (int16_t)(spending.positive[i] - a - b);
    }
    return spending;
}

/* Adds @more to @total, unless that would break a budget. */
static bool spend(Spending *restrict total, const Spending *restrict more, int budget)
{
    int16_t most = 0;

    for (size_t i = 0; i < NARROW_LANES; i++) {
        int16_t positive = (int16_t)(total->positive[i] + more->positive[i]);
        int16_t negative = (int16_t)(total->negative[i] + more->negative[i]);
        int16_t larger = MAX(positive, negative);

        most = MAX(most, larger);
    }
    if (most > budget)
        return false;
    for (size_t i = 0; i < NARROW_LANES; i++) {
        total->positive[i] += more->positive[i];
        total->negative[i] += more->negative[i];
    }
    return true;
}

/* Whether @step breaks the @budget all alone, which takes two weights of one sign. */
static bool is_heavy(const Step *step, int16_t budget)
{
    int16_t most = 0;

    for (size_t i = 0; i < NARROW_LANES; i++) {
        int16_t sum = (int16_t)(step->weights[2 * i] + step->weights[2 * i + 1]);
        int16_t negated = (int16_t)-sum, size = MAX(sum, negated);

        most = MAX(most, size);
    }
    return most > budget;
}

static void step_halve(Step *step, Step *out_half)
{
    typedef int8_t Weights __attribute__((vector_size(16)));

    out_half->quad = step->quad;
    for (size_t at = 0; at < sizeof step->weights; at += sizeof(Weights)) {
        Weights whole, half;

        memcpy(&whole, step->weights + at, sizeof whole);
        half = whole >> 1;
        whole -= half;
        memcpy(step->weights + at, &whole, sizeof whole);
        memcpy(out_half->weights + at, &half, sizeof half);
    }
}

static void halve_heavy_steps(Steps *window, int budget)
{
    for (size_t i = 0, n_whole = window->n_steps; i < n_whole; i++)
        if (is_heavy(&window->steps[i], (int16_t)budget))
            step_halve(&window->steps[i], &window->steps[window->n_steps++]);
}

typedef uint16_t Pairs __attribute__((vector_size(16)));

/* Pairs eight bytes with those @distance further on. */
static Pairs pairs_read(const uint8_t *from, size_t distance, uint8_t flip)
{
    typedef uint8_t Bytes __attribute__((vector_size(16)));
    typedef uint64_t Halves __attribute__((vector_size(16)));
    uint64_t a, b;

    memcpy(&a, from, sizeof a);
    memcpy(&b, from + distance, sizeof b);
    return (Pairs)(__builtin_shufflevector((Bytes)(Halves){a}, (Bytes)(Halves){b}, 0, 16, 1, 17, 2,
                                           18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23) ^
                   flip);
}

static uint32_t quad_read(const uint8_t *from)
{
    uint32_t quad;

    memcpy(&quad, from, sizeof quad);
    return quad;
}

/* Fills @step from four neighbouring channels of filters that have one tap. */
static void quads_read(const Filters *filters, const uint8_t *from, size_t n_columns, Step *step)
{
    size_t column_step = filters->column_step, channel_step = filters->channel_step, c = 0;
    uint8_t flip = filters->flip;

    for (; channel_step == 1 && c + 4 <= n_columns; c += 4) {
        typedef uint32_t Quads __attribute__((vector_size(16)));
        const uint8_t *at = from + c * column_step;
        Quads quads = {quad_read(at), quad_read(at + column_step), quad_read(at + 2 * column_step),
                       quad_read(at + 3 * column_step)};

        quads ^= flip * 0x01010101U;
        memcpy(step->weights + 4 * c, &quads, sizeof quads);
    }
    for (; column_step == 1 && c + 8 <= n_columns; c += 8) {
        Pairs a = pairs_read(from + c, channel_step, flip);
        Pairs b = pairs_read(from + c + 2 * channel_step, channel_step, flip);
        Pairs quads[] = {__builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11),
                         __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15)};

        memcpy(step->weights + 4 * c, quads, sizeof quads);
    }
    for (; c < n_columns; c++)
        for (size_t j = 0; j < 4; j++)
            step->weights[4 * c + j] = (int8_t)(from[c * column_step + j * channel_step] ^ flip);
}

/* The steps of panel @index for the window that starts at quad @first of the rows. */
static void steps_read(const ProductKernels *kernels, const Filters *filters, size_t index,
                       size_t first, Steps *out_window)
{
    size_t per_group = panels_per_group(kernels, filters);
    size_t column = index % per_group * kernels->panel_columns;
    size_t n_columns = MIN(kernels->panel_columns, filters->group_out - column);
    size_t segment = filters_segment(filters), segment_quads = divide_up(segment, 4);
    size_t column_step = filters->column_step;
    const uint8_t *columns =
        filters->bytes + (index / per_group * filters->group_out + column) * column_step;
    uint8_t flip = filters->flip;

    out_window->n_steps = MIN(filters_quads(filters) - first, WINDOW_QUADS);
    memset(out_window->steps, 0, out_window->n_steps * sizeof(Step));
    for (size_t i = 0; i < out_window->n_steps; i++) {
        size_t quad = first + i;
        Step *step = &out_window->steps[i];

        step->quad = (uint16_t)quad;
        if (filters->n_taps == 1 && 4 * quad + 4 <= filters->group_in) {
            quads_read(filters, columns + 4 * quad * filters->channel_step, n_columns, step);
            continue;
        }

        size_t at = quad % segment_quads * 4;

        for (size_t j = 0; j < MIN(4, segment - at); j++) {
            size_t k = quad / segment_quads * segment + at + j;
            const uint8_t *from =
                columns + k % filters->group_in * filters->channel_step + k / filters->group_in;

            for (size_t c = 0; c < n_columns; c++)
                step->weights[4 * c + j] = (int8_t)(from[c * column_step] ^ flip);
        }
    }
    if (kernels->has_narrow_runs)
        halve_heavy_steps(out_window, run_budget(filters));
}

static void column_sums_add(const Steps *window, size_t n_columns, int32_t *sums)
{
    enum { CHUNK = 32 };

    for (size_t at = 0; at < 4 * n_columns; at += CHUNK) {
        int16_t totals[CHUNK] = {0};

        for (size_t i = 0; i < window->n_steps; i++)
            for (size_t j = 0; j < CHUNK; j++)
                totals[j] += window->steps[i].weights[at + j];
        for (size_t j = 0; j < CHUNK; j += 4)
            sums[(at + j) / 4] += totals[j] + totals[j + 1] + totals[j + 2] + totals[j + 3];
    }
}

void panel_measure(const ProductKernels *kernels, const Filters *filters, size_t index,
                   PanelEntry *out_entry)
{
    Steps window;

    for (size_t first = 0; first < filters_quads(filters); first += WINDOW_QUADS) {
        steps_read(kernels, filters, index, first, &window);
        out_entry->n_steps += window.n_steps;
        column_sums_add(&window, kernels->panel_columns, out_entry->column_sums);
    }
}

/* Room for the step of each quad, and then the list of runs, however many there are. */
static size_t lists_n_bytes(const ProductKernels *kernels, const PanelEntry *entry)
{
    return kernels->has_narrow_runs ? round_up((3 * entry->n_steps + 1) * sizeof(uint16_t), 64) : 0;
}

size_t panel_end(const ProductKernels *kernels, const PanelEntry *entry)
{
    return entry->offset + lists_n_bytes(kernels, entry) +
           entry->n_steps * 4 * kernels->panel_columns;
}

Panel panel_at(const ProductKernels *kernels, const PanelEntry *entry, const void *pack)
{
    const int8_t *start = (const int8_t *)pack + entry->offset;
    const uint16_t *lists = (const void *)start;

    return (Panel){lists + entry->n_steps, lists, start + lists_n_bytes(kernels, entry),
                   entry->n_steps * 4 * kernels->panel_columns};
}

/* Where the next step goes. */
typedef struct {
    uint16_t *runs, *step_of_quad;
    int8_t *steps;
    size_t step_bytes;
    uint16_t n_written;
} Writer;

static void step_write(Writer *writer, const Step *step)
{
    *writer->runs++ = step->quad;
    writer->step_of_quad[step->quad] = writer->n_written++;
    memcpy(writer->steps, step->weights, NARROW_LANES * sizeof(int16_t));
    writer->steps += NARROW_LANES * sizeof(int16_t);
}

/* A list of steps, linked from the last. */
typedef struct {
    Spending spent;
    uint16_t n_steps, last;
} Run;

/* Puts each step in the first open run that has room. Runs are written by length, which makes
 * the kernel's branches easy to predict. */
static void narrow_runs_write(Writer *writer, const Steps *window, int budget)
{
    Run runs[MAX_WINDOW_STEPS];
    uint16_t previous[MAX_WINDOW_STEPS];
    size_t n_runs = 0;

    for (size_t i = 0; i < window->n_steps; i++) {
        Spending spending = step_spending(&window->steps[i]);
        size_t r = n_runs - MIN(n_runs, OPEN_RUNS);

        while (r < n_runs && !spend(&runs[r].spent, &spending, budget))
            r++;
        if (r == n_runs)
            runs[n_runs++] = (Run){spending};
        previous[i] = runs[r].last;
        runs[r].last = (uint16_t)i;
        runs[r].n_steps++;
    }
    for (size_t length = 1, n_written = 0; n_written < n_runs; length++) {
        for (const Run *run = runs; run < runs + n_runs; run++) {
            if (run->n_steps != length)
                continue;
            *writer->runs++ = run->n_steps;
            for (size_t n = 0, i = run->last; n < length; n++, i = previous[i])
                step_write(writer, &window->steps[i]);
            n_written++;
        }
    }
}

static void single_runs_write(Writer *writer, const Steps *window)
{
    for (size_t i = 0; i < window->n_steps; i++) {
        *writer->runs++ = 1;
        step_write(writer, &window->steps[i]);
    }
}

bool panel_pack(const ProductKernels *kernels, const Filters *filters, size_t index,
                const PanelEntry *entry, void *pack, int32_t *column_sums)
{
    Panel panel = panel_at(kernels, entry, pack);
    Writer writer = {(uint16_t *)panel.runs, (uint16_t *)panel.step_of_quad, (int8_t *)panel.steps,
                     4 * kernels->panel_columns};
    Steps window;

    for (size_t first = 0; first < filters_quads(filters); first += WINDOW_QUADS) {
        steps_read(kernels, filters, index, first, &window);
        if (writer.n_written + window.n_steps > entry->n_steps)
            return false;
        if (column_sums)
            column_sums_add(&window, kernels->panel_columns, column_sums);
        if (kernels->has_narrow_runs && filters->is_fleeting)
            single_runs_write(&writer, &window);
        else if (kernels->has_narrow_runs)
            narrow_runs_write(&writer, &window, run_budget(filters));
        for (size_t i = 0; !kernels->has_narrow_runs && i < window.n_steps; i++)
            memcpy(writer.steps + (first + i) * writer.step_bytes, window.steps[i].weights,
                   writer.step_bytes);
    }
    if (kernels->has_narrow_runs)
        *writer.runs = 0;
    return true;
}

bool panel_entry_is_safe(const ProductKernels *kernels, const Filters *filters,
                         const PanelEntry *entry)
{
    int32_t most = -INT8_MIN * (int32_t)filters_depth(filters);

    for (size_t c = 0; c < kernels->panel_columns; c++)
        if (entry->column_sums[c] < -most || entry->column_sums[c] > most)
            return false;
    return entry->n_steps >= filters_quads(filters) &&
           entry->n_steps <= panel_most_steps(kernels, filters);
}

bool panel_is_safe(const ProductKernels *kernels, const Filters *filters, const PanelEntry *entry,
                   const void *pack)
{
    if (!kernels->has_narrow_runs)
        return true;

    Panel panel = panel_at(kernels, entry, pack);
    size_t n_quads = filters_quads(filters), n_steps_left = entry->n_steps;

    for (size_t quad = 0; quad < n_quads; quad++)
        if (panel.step_of_quad[quad] >= entry->n_steps)
            return false;
    for (const uint16_t *run = panel.runs; *run; run += 1 + *run) {
        if (*run > n_steps_left)
            return false;
        n_steps_left -= *run;
        for (size_t i = 1; i <= *run; i++)
            if (run[i] >= n_quads)
                return false;
    }
    return true;
}
