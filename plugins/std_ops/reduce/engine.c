/* Reducing a tensor over any set of axes, in passes that each take one run of neighbouring axes. */
#include "std_ops/reduce/engine.h"

/* With fewer strips than this, long lines are cut into pieces for the threads to share. */
#define ENOUGH_STRIPS 32
#define PIECE_ELEMENTS 65536

/* Between passes, totals are float64, or 64-bit integers. */
typedef union {
    double reals[STRIP_MAX_LINES];
    int64_t integers[STRIP_MAX_LINES];
} Totals;

/* Folds each of @n_pieces of each line; the result has shape [n_pieces, n_outer, n_inner]. */
typedef struct {
    Lines lines;
    size_t n_pieces, piece_length;
    size_t scratch_offset; /* of the result, unless the pass is the last */
} Pass;

typedef struct {
    Reduction reduction;
    size_t n_passes;
    Pass passes[TENON_MAX_RANK]; /* at most half the axes start a run, and a run takes two */
} Plan;

/* A shape in which neighbours of one kind are merged and axes of size 1 are gone. */
typedef struct {
    int n;
    size_t sizes[TENON_MAX_RANK];
    bool is_reduced[TENON_MAX_RANK];
} Runs;

static Runs runs_of(const TenonTensor *x, uint32_t mask)
{
    Runs runs = {0};

    for (int axis = 0; axis < x->rank; axis++) {
        bool is_reduced = mask & BIT(axis);

        if (x->dims[axis] == 1)
            continue;
        if (runs.n == 0 || runs.is_reduced[runs.n - 1] != is_reduced) {
            runs.is_reduced[runs.n] = is_reduced;
            runs.sizes[runs.n++] = 1;
        }
        runs.sizes[runs.n - 1] *= x->dims[axis];
    }
    return runs;
}

/* Reduces the longest run that is left, since that leaves least for the others. */
static bool runs_take(Runs *runs, Lines *out_lines)
{
    int longest = -1;

    for (int i = 0; i < runs->n; i++)
        if (runs->is_reduced[i] && (longest < 0 || runs->sizes[i] >= runs->sizes[longest]))
            longest = i;
    if (longest < 0)
        return false;

    *out_lines = (Lines){1, runs->sizes[longest], 1};
    runs->sizes[longest] = 1;
    runs->is_reduced[longest] = false;
    for (int i = 0; i < runs->n; i++)
        *(i < longest ? &out_lines->n_outer : &out_lines->n_inner) *= runs->sizes[i];
    return true;
}

static void plan_add_whole(Plan *plan, Lines lines)
{
    plan->passes[plan->n_passes++] = (Pass){lines, 1, lines.length};
}

static void plan_add(Plan *plan, Lines lines)
{
    size_t piece_length = PIECE_ELEMENTS / lines_per_strip(lines);

    if (lines_n_strips(lines) < ENOUGH_STRIPS && lines.length > MAX(piece_length, 1024)) {
        size_t n_pieces = divide_up(lines.length, piece_length);

        plan->passes[plan->n_passes++] = (Pass){lines, n_pieces, piece_length};
        lines = (Lines){1, n_pieces, lines.n_outer * lines.n_inner};
    }
    plan_add_whole(plan, lines);
}

TenonStatus engine_prepare(TenonCall *call, Reduction reduction, uint32_t mask)
{
    const TenonTensor *x = tenon_input(call, 0);
    Plan *plan = tenon_alloc(call, 1, sizeof *plan);
    Runs runs = runs_of(x, mask);
    Lines lines;

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    plan->reduction = reduction;
    while (x->n_elements > 0 && runs_take(&runs, &lines))
        plan_add(plan, lines);
    /* Each output comes from one element, or from none. */
    if (plan->n_passes == 0)
        plan_add_whole(plan, (Lines){1, x->n_elements > 0, tenon_output(call, 0)->n_elements});

    for (Pass *pass = plan->passes; pass < plan->passes + plan->n_passes - 1; pass++) {
        size_t n_totals = pass->n_pieces * pass->lines.n_outer * pass->lines.n_inner;

        TENON_TRY(tenon_reserve_scratch(call, n_totals, sizeof(double), &pass->scratch_offset));
    }
    call->plan = plan;
    call->n_flops = (double)x->n_elements;
    return TENON_OK;
}

/* One pass at work. */
typedef struct {
    const TenonCall *call;
    const Pass *pass;
    Fold fold;
    TenonDType dtype;
    const void *x;
    int64_t *totals; /* NULL in the last pass */
} Work;

static void fold_reals(const Work *work, const Strip *strip, double *out_totals)
{
    const FoldKernels *kernels = fold_kernels(work->call, work->dtype);
    double shift[STRIP_MAX_LINES];

    if (work->fold != FOLD_EXP) {
        kernels->fold(work->fold, strip, work->x, NULL, out_totals);
        return;
    }
    kernels->fold(FOLD_MAX, strip, work->x, NULL, shift);
    for (size_t j = 0; j < strip->n_lines; j++)
        shift[j] = isfinite(shift[j]) ? shift[j] : 0;
    kernels->fold(FOLD_EXP, strip, work->x, shift, out_totals);
    for (size_t j = 0; j < strip->n_lines; j++)
        out_totals[j] = log(out_totals[j]) + shift[j];
}

static int64_t integer_identity(Fold fold, TenonDType dtype)
{
    bool is_signed = tenon_dtype_in(dtype, TENON_SIGNED);
    size_t n_bits = dtype == TENON_BOOL ? 1 : tenon_dtype_info(dtype).n_bits;
    int64_t highest =
        (int64_t)((n_bits < 64 ? (UINT64_C(1) << n_bits) - 1 : UINT64_MAX) >> is_signed);

    if (fold == FOLD_MAX)
        return is_signed ? ~highest : 0;
    return fold == FOLD_MIN ? highest : fold == FOLD_PRODUCT;
}

static uint64_t integer_step(Fold fold, bool is_signed, uint64_t total, uint64_t x)
{
    bool is_less = is_signed ? (int64_t)x < (int64_t)total : x < total;

    switch (fold) {
    case FOLD_SQUARES:
        return total + x * x;
    case FOLD_ABS:
        return is_signed && (int64_t)x < 0 ? total - x : total + x;
    case FOLD_PRODUCT:
        return total * x;
    case FOLD_MAX:
        return is_less ? total : x;
    case FOLD_MIN:
        return is_less ? x : total;
    default:
        return total + x;
    }
}

static void fold_integers(const Work *work, const Strip *strip, int64_t *out_totals)
{
    const Fold fold = work->fold;
    const bool is_signed = work->dtype != TENON_U64;
    int64_t values[CONVERT_CHUNK];

    for (size_t j = 0; j < strip->n_lines; j++)
        out_totals[j] = integer_identity(fold, work->dtype);
    for (size_t r = 0; r < strip_n_runs(strip); r++) {
        StripRun run = strip_run(strip, r);
        int64_t *total = out_totals + run.line;

        convert_to_integers(work->dtype, work->x, run.at, run.n, values);
        for (size_t k = 0; k < run.n; k++, total += run.across)
            *total = (int64_t)integer_step(fold, is_signed, *total, values[k]);
    }
}

static void finish_strip(const TenonCall *call, const Strip *strip, Totals *totals)
{
    const TenonTensor *y = tenon_output(call, 0);
    const Finish finish = ((const Plan *)call->plan)->reduction.finish;
    const size_t count = tenon_input(call, 0)->n_elements / y->n_elements;

    if (dtype_is_integral(y->dtype)) {
        int64_t *sums = totals->integers;

        for (size_t j = 0; finish == FINISH_MEAN && j < strip->n_lines; j++)
            sums[j] = y->dtype == TENON_U64 ? (int64_t)((uint64_t)sums[j] / count)
                                            : sums[j] / (int64_t)count;
        convert_from_integers(y->dtype, y->data, strip->first_line, strip->n_lines, sums);
        return;
    }
    for (size_t j = 0; finish != FINISH_NOTHING && j < strip->n_lines; j++) {
        double total = totals->reals[j];

        totals->reals[j] = finish == FINISH_MEAN   ? total / (double)count
                           : finish == FINISH_SQRT ? sqrt(total)
                                                   : log(total);
    }
    convert_from_doubles(y->dtype, y->data, strip->first_line, strip->n_lines, totals->reals,
                         (ConvertMode){0});
}

static TenonStatus pass_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Work *work = context;
    const Lines lines = work->pass->lines;
    const size_t n_strips = lines_n_strips(lines), piece_length = work->pass->piece_length;

    (void)worker;
    for (size_t index = begin; index < end; index++) {
        size_t piece = index / n_strips, first = piece * piece_length;
        Strip strip = strip_part(lines_strip(lines, index % n_strips), first,
                                 MIN(piece_length, lines.length - first));
        Totals totals;

        if (dtype_is_integral(work->dtype))
            fold_integers(work, &strip, totals.integers);
        else
            fold_reals(work, &strip, totals.reals);
        if (work->totals)
            memcpy(work->totals + piece * lines.n_outer * lines.n_inner + strip.first_line, &totals,
                   strip.n_lines * sizeof *work->totals);
        else
            finish_strip(work->call, &strip, &totals);
    }
    return TENON_OK;
}

TenonStatus engine_run(TenonCall *call)
{
    const Plan *plan = call->plan;
    const TenonTensor *x = tenon_input(call, 0);
    Work work = {call, .fold = plan->reduction.fold, .dtype = x->dtype, .x = x->data};

    for (size_t i = 0; i < plan->n_passes; i++) {
        const Pass *pass = &plan->passes[i];
        size_t n_items = lines_n_strips(pass->lines) * pass->n_pieces;
        size_t grain = grain_for(lines_per_strip(pass->lines) * pass->piece_length);

        work.pass = pass;
        work.totals = i + 1 < plan->n_passes ? tenon_scratch(call, pass->scratch_offset) : NULL;
        TENON_TRY(tenon_parallel_for(call, n_items, grain, pass_task, &work));

        work.x = work.totals;
        if (x->dtype != TENON_U64)
            work.dtype = dtype_is_integral(x->dtype) ? TENON_I64 : TENON_F64;
        if (work.fold == FOLD_SQUARES || work.fold == FOLD_ABS)
            work.fold = FOLD_SUM;
    }
    return TENON_OK;
}
