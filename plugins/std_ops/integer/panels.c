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

static void halve_heavy_steps(Steps *window, int budget)
{
    for (size_t i = 0, n_whole = window->n_steps; i < n_whole; i++) {
        Step *step = &window->steps[i], *half = &window->steps[window->n_steps];
        Spending spending = step_spending(step);

        if (spend(&(Spending){0}, &spending, budget))
            continue;
        half->quad = step->quad;
        for (size_t j = 0; j < sizeof step->weights; j++) {
            half->weights[j] = (int8_t)(step->weights[j] / 2);
            step->weights[j] = (int8_t)(step->weights[j] - half->weights[j]);
        }
        window->n_steps++;
    }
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
    for (size_t i = 0; i < out_window->n_steps; i++) {
        size_t quad = first + i, at = quad % segment_quads * 4;
        Step *step = &out_window->steps[i];

        *step = (Step){.quad = (uint16_t)quad};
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

void panel_measure(const ProductKernels *kernels, const Filters *filters, size_t index,
                   PanelEntry *out_entry)
{
    Steps window;

    for (size_t first = 0; first < filters_quads(filters); first += WINDOW_QUADS) {
        int16_t totals[4 * MAX_PANEL_COLUMNS] = {0};

        steps_read(kernels, filters, index, first, &window);
        out_entry->n_steps += window.n_steps;
        for (size_t i = 0; i < window.n_steps; i++)
            for (size_t j = 0; j < N_ITEMS(totals); j++)
                totals[j] += window.steps[i].weights[j];
        for (size_t j = 0; j < N_ITEMS(totals); j++)
            out_entry->column_sums[j / 4] += totals[j];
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
    memcpy(writer->steps, step->weights, writer->step_bytes);
    writer->steps += writer->step_bytes;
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

void panel_pack(const ProductKernels *kernels, const Filters *filters, size_t index,
                const PanelEntry *entry, void *pack)
{
    Panel panel = panel_at(kernels, entry, pack);
    Writer writer = {(uint16_t *)panel.runs, (uint16_t *)panel.step_of_quad, (int8_t *)panel.steps,
                     4 * kernels->panel_columns};
    Steps window;

    for (size_t first = 0; first < filters_quads(filters); first += WINDOW_QUADS) {
        steps_read(kernels, filters, index, first, &window);
        if (kernels->has_narrow_runs)
            narrow_runs_write(&writer, &window, run_budget(filters));
        for (size_t i = 0; !kernels->has_narrow_runs && i < window.n_steps; i++)
            memcpy(writer.steps + (first + i) * writer.step_bytes, window.steps[i].weights,
                   writer.step_bytes);
    }
}
