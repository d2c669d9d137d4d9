/* A tensor seen as the lines that run along one of its axes, handed out in strips. */
#include "std_ops/reduce/lines.h"

#include "common/shape.h"

/* Elements in a strip of short rows, which then stays in the first-level cache between passes. */
#define ROW_STRIP_ELEMENTS 2048

Lines lines_along(const TenonTensor *x, int begin, int end)
{
    return (Lines){dims_product(x->dims, 0, begin), dims_product(x->dims, begin, end),
                   dims_product(x->dims, end, x->rank)};
}

TenonStatus lines_of_axis(const TenonCall *call, Lines *out_lines)
{
    const TenonTensor *x = tenon_input(call, 0);
    int axis;

    TENON_TRY(axis_read(call, &axis));
    *out_lines = lines_along(x, axis, axis + 1);
    return TENON_OK;
}

TenonStatus lines_infer_like_input(TenonCall *call)
{
    int axis;

    TENON_TRY(axis_read(call, &axis));
    return tenon_infer_like_input(call);
}

size_t lines_per_strip(Lines lines)
{
    if (lines.n_inner == 1)
        return MIN(divide_up(ROW_STRIP_ELEMENTS, MAX(lines.length, 1)), STRIP_MAX_LINES);

    /* Wide strips stream best, but there must be some for the threads to share. */
    bool is_few = lines.n_outer * divide_up(lines.n_inner, STRIP_MAX_LINES) < 4;

    return MIN(MAX(lines.n_inner, 1), is_few ? STRIP_MAX_LINES / 4 : STRIP_MAX_LINES);
}

size_t lines_n_strips(Lines lines)
{
    size_t width = lines_per_strip(lines);

    return lines.n_inner == 1 ? divide_up(lines.n_outer, width)
                              : lines.n_outer * divide_up(lines.n_inner, width);
}

Strip lines_strip(Lines lines, size_t index)
{
    size_t width = lines_per_strip(lines);
    Strip strip = {.length = lines.length, .step = lines.n_inner};

    if (lines.n_inner == 1) {
        strip.first_line = index * width;
        strip.n_lines = MIN(width, lines.n_outer - strip.first_line);
        strip.offset = strip.first_line * lines.length;
        strip.line_step = lines.length;
        return strip;
    }

    size_t n_across = MAX(divide_up(lines.n_inner, width), 1);
    size_t outer = index / n_across, inner = index % n_across * width;

    strip.first_line = outer * lines.n_inner + inner;
    strip.n_lines = MIN(width, lines.n_inner - inner);
    strip.offset = outer * lines.length * lines.n_inner + inner;
    strip.line_step = 1;
    return strip;
}

typedef struct {
    const TenonCall *call;
    Lines lines;
    StripVisit visit;
} Tour;

static TenonStatus tour_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Tour *tour = context;

    for (size_t index = begin; index < end; index++) {
        Strip strip = lines_strip(tour->lines, index);

        tour->visit(tour->call, &strip, worker);
    }
    return TENON_OK;
}

TenonStatus lines_visit(const TenonCall *call, Lines lines, StripVisit visit)
{
    Tour tour = {call, lines, visit};
    size_t grain = grain_for(lines_per_strip(lines) * lines.length);

    return tenon_parallel_for(call, lines_n_strips(lines), grain, tour_task, &tour);
}
