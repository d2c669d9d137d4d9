/* A tensor seen as the lines that run along one of its axes, handed out in strips. */
#pragma once

#include <tenon/plugin.h>

#include "common/convert.h"
#include "common/util.h"

/* So that a value for each line of a strip fits on the stack. */
#define STRIP_MAX_LINES 256

/* A tensor of shape [n_outer, length, n_inner], which has n_outer * n_inner lines. */
typedef struct {
    size_t n_outer, length, n_inner;
} Lines;

/* Neighbouring lines. Element i of line j is at @offset + j * @line_step + i * @step, and one of
 * the two steps is 1: the lines are rows if @step is, else columns. */
typedef struct {
    size_t first_line, n_lines, length;
    size_t offset, line_step, step;
} Strip;

/* Up to CONVERT_CHUNK elements of a strip that lie side by side in memory. Element @at + k is at
 * @position + k * @along of the strip's line @line + k * @across; one of those two factors is 0. */
typedef struct {
    size_t at, n;
    size_t line, across;
    size_t position, along;
} StripRun;

/* @worker is as for a TenonTask. */
typedef void (*StripVisit)(const TenonCall *call, const Strip *strip, size_t worker);

/* The lines of @x along its axes @begin to @end, @end excluded, taken as one. */
Lines lines_along(const TenonTensor *x, int begin, int end);

/* Checks the attribute `axis` against input 0, and yields the lines along it. */
TENON_MUST_USE TenonStatus lines_of_axis(const TenonCall *call, Lines *out_lines);

/* An `infer` for an operator with an attribute `axis` whose output has the shape of its input. */
TenonStatus lines_infer_like_input(TenonCall *call);

/* The most lines in a strip, and the strips. Both depend on the shape alone. */
size_t lines_per_strip(Lines lines);
size_t lines_n_strips(Lines lines);
Strip lines_strip(Lines lines, size_t index);

/* Visits every strip, on all threads. */
TENON_MUST_USE TenonStatus lines_visit(const TenonCall *call, Lines lines, StripVisit visit);

static inline size_t strip_at(const Strip *strip, size_t line, size_t position)
{
    return strip->offset + line * strip->line_step + position * strip->step;
}

/* Elements @first to @first + @length of each line of @strip. */
static inline Strip strip_part(Strip strip, size_t first, size_t length)
{
    strip.offset += first * strip.step;
    strip.length = length;
    return strip;
}

static inline size_t strip_n_runs(const Strip *strip)
{
    return strip->step == 1 ? divide_up(strip->length, CONVERT_CHUNK) * strip->n_lines
                            : strip->length;
}

/* Runs taken in order pass through each line from its start to its end. */
static inline StripRun strip_run(const Strip *strip, size_t index)
{
    _Static_assert(STRIP_MAX_LINES <= CONVERT_CHUNK, "a run must span a strip of columns");
    StripRun run = {.n = strip->n_lines, .across = 1, .position = index};

    if (strip->step == 1) {
        run = (StripRun){.line = index % strip->n_lines, .along = 1};
        run.position = index / strip->n_lines * CONVERT_CHUNK;
        run.n = MIN(CONVERT_CHUNK, strip->length - run.position);
    }
    run.at = strip_at(strip, run.line, run.position);
    return run;
}
