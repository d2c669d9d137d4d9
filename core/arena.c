/* The memory planner. It plays the steps through once, taking and returning ranges of an arena as
 * an allocator would, so bytes are reused as soon as they are dead and while they are in cache. */
#include "plan.h"

/* Keeping branches apart takes a bit for each pair of steps. */
#define MAX_TRACED_STEPS 8192

/* Each placement looks at every gap, so beyond this many the smallest are given up. */
#define MAX_GAPS 256

typedef struct {
    size_t offset, n_bytes;
    size_t step;              /* that gave it back */
    const TenonValue *tenant; /* that had it; NULL for scratch */
} Gap;

typedef struct {
    Plan *plan;
    GArray *gaps;   /* the free ranges below plan->arena_size, by offset */
    size_t *n_held; /* for each root, the bytes that it returns when the last of its tree dies */
    Reuse reuse;
    guint64 *forebears; /* for each step, a row of bits: it and those that it waits for; or NULL */
    size_t n_words;     /* of a row */
    size_t step;        /* that is being placed */
} Planner;

static bool precedes(const Planner *planner, size_t earlier, size_t later)
{
    return !planner->forebears ||
           (planner->forebears[later * planner->n_words + earlier / 64] >> earlier % 64 & 1);
}

static void trace_forebears(Planner *planner, size_t at)
{
    const Program *program = planner->plan->program;
    const Step *step = &program->steps[at];
    guint64 *row = planner->forebears + at * planner->n_words;

    row[at / 64] = (guint64)1 << at % 64;
    for (size_t i = 0; i < step->n_reads; i++) {
        size_t maker = step->reads[i] == NO_SLOT ? NO_STEP : program->slots[step->reads[i]].maker;

        for (size_t word = 0; maker != NO_STEP && word <= maker / 64; word++)
            row[word] |= planner->forebears[maker * planner->n_words + word];
    }
}

static bool may_take(const Planner *planner, const Gap *gap, size_t n_bytes,
                     const TenonValue *tenant)
{
    if (!precedes(planner, gap->step, planner->step))
        return false;
    if (planner->reuse == REUSE_ANY)
        return true;
    return gap->n_bytes == n_bytes &&
           (gap->tenant && tenant ? shapes_equal(gap->tenant, tenant) : gap->tenant == tenant);
}

/* Joins the neighbours that the present step may both take. */
static void join_gaps(Planner *planner)
{
    Gap *gaps = (Gap *)planner->gaps->data;
    guint n_kept = 0;

    for (guint i = 0; i < planner->gaps->len; i++) {
        Gap *before = n_kept > 0 ? &gaps[n_kept - 1] : NULL;

        if (before && before->offset + before->n_bytes == gaps[i].offset &&
            precedes(planner, before->step, planner->step) &&
            precedes(planner, gaps[i].step, planner->step)) {
            before->n_bytes += gaps[i].n_bytes;
            before->step = precedes(planner, before->step, gaps[i].step)   ? gaps[i].step
                           : precedes(planner, gaps[i].step, before->step) ? before->step
                                                                           : planner->step;
        } else {
            gaps[n_kept++] = gaps[i];
        }
    }
    g_array_set_size(planner->gaps, n_kept);
}

static size_t take(Planner *planner, size_t n_bytes, const TenonValue *tenant)
{
    if (planner->reuse == REUSE_ANY)
        join_gaps(planner);

    Gap *gaps = (Gap *)planner->gaps->data, *best = NULL;
    size_t *size = &planner->plan->arena_size;

    for (Gap *gap = gaps; gap && gap < gaps + planner->gaps->len; gap++) {
        bool can_grow = gap->offset + gap->n_bytes == *size;

        if ((gap->n_bytes >= n_bytes ? !best || gap->n_bytes < best->n_bytes : can_grow && !best) &&
            may_take(planner, gap, n_bytes, tenant))
            best = gap;
    }

    size_t offset = best ? best->offset : *size;

    if (best && best->n_bytes > n_bytes) {
        best->offset += n_bytes;
        best->n_bytes -= n_bytes;
    } else if (best) {
        g_array_remove_index(planner->gaps, (guint)(best - gaps));
    }
    *size = MAX(*size, MIN(offset + n_bytes, MAX_BYTES + 1));
    return offset;
}

static void make_room_for_gap(Planner *planner)
{
    const Gap *gaps = (Gap *)planner->gaps->data;
    guint smallest = 0;

    if (planner->gaps->len == MAX_GAPS && planner->reuse == REUSE_ANY)
        join_gaps(planner);
    if (planner->gaps->len < MAX_GAPS)
        return;
    for (guint i = 1; i < MAX_GAPS; i++)
        smallest = gaps[i].n_bytes < gaps[smallest].n_bytes ? i : smallest;
    g_array_remove_index(planner->gaps, smallest);
}

static void give_back(Planner *planner, size_t offset, size_t n_bytes, const TenonValue *tenant)
{
    make_room_for_gap(planner);

    guint at = planner->gaps->len;

    while (at > 0 && g_array_index(planner->gaps, Gap, at - 1).offset > offset)
        at--;
    g_array_insert_vals(planner->gaps, at, &(Gap){offset, n_bytes, planner->step, tenant}, 1);
}

static size_t base_of(const Program *program, size_t slot)
{
    return slot == NO_SLOT ? NO_SLOT : program->slots[slot].base;
}

/* Whether the step may write output 0 over @base: it reads those bytes only through inputs that
 * allow it, element for element. */
static bool may_overwrite(const Plan *plan, size_t at, size_t base)
{
    const Step *step = &plan->program->steps[at];
    const TenonValue *output = &plan->slots[step->writes[0]].value.pub;

    for (size_t i = 0; i < step->n_reads; i++) {
        size_t read = base_of(plan->program, step->reads[i]);

        if (read == NO_SLOT || plan->slots[read].root != base)
            continue;

        const TenonValue *input = &plan->slots[step->reads[i]].value.pub;

        if (read != base || i >= step->node->pub.n_inputs ||
            !(node_input_flags(step->node, i) & TENON_PORT_IN_PLACE) ||
            input->dtype != output->dtype || input->n_elements != output->n_elements)
            return false;
    }
    return true;
}

/* The slot whose bytes output 0 of step @at can take over, or NO_SLOT. */
static size_t find_donor(const Planner *planner, size_t at)
{
    const Program *program = planner->plan->program;
    const Step *step = &program->steps[at];

    for (size_t i = 0; i < step->node->pub.n_inputs; i++) {
        size_t base = base_of(program, step->reads[i]);

        if (base != NO_SLOT && planner->n_held[base] > 0 &&
            planner->plan->slots[base].last_use == at &&
            (node_input_flags(step->node, i) & TENON_PORT_IN_PLACE) &&
            may_overwrite(planner->plan, at, base) &&
            (planner->reuse == REUSE_ANY ||
             shapes_equal(&planner->plan->slots[base].value.pub,
                          &planner->plan->slots[step->writes[0]].value.pub)))
            return base;
    }
    return NO_SLOT;
}

static void place_root(Planner *planner, size_t slot, size_t donor)
{
    PlannedSlot *root = &planner->plan->slots[slot];

    root->donor = donor;
    if (donor == NO_SLOT) {
        planner->n_held[slot] = align_up(MAX(tenon_tensor_n_bytes(&root->value.pub), 1));
        root->offset = take(planner, planner->n_held[slot], &root->value.pub);
    } else {
        planner->n_held[slot] = planner->n_held[donor];
        planner->n_held[donor] = 0;
        root->offset = planner->plan->slots[donor].offset;
    }
}

static void place_output(Planner *planner, size_t at, size_t index)
{
    size_t slot = planner->plan->program->steps[at].writes[index];
    PlannedSlot *output = &planner->plan->slots[slot], *root = &planner->plan->slots[output->root];

    /* Strings bring their bytes with them, so their size is never known ahead. */
    if (output->is_open || output->value.pub.dtype == TENON_STRING)
        return;
    if (root->offset == NO_OFFSET)
        place_root(planner, output->root,
                   index == 0 && root == output ? find_donor(planner, at) : NO_SLOT);
    output->offset = root->offset + output->offset_in_root;
}

static void release_root(Planner *planner, size_t root, size_t at)
{
    const PlannedSlot *slot = &planner->plan->slots[root];

    if (planner->n_held[root] == 0 || slot->last_use != at)
        return;
    give_back(planner, slot->offset, planner->n_held[root], &slot->value.pub);
    planner->n_held[root] = 0;
}

static void place_step(Planner *planner, size_t at)
{
    const Step *step = &planner->plan->program->steps[at];
    PlannedStep *planned = &planner->plan->steps[at];
    size_t n_scratch_bytes = align_up(planned->call.n_scratch_bytes);

    if (planned->timing != STEP_PREPARED || node_has_trait(step->node, TENON_VIEW))
        return;
    for (size_t i = 0; i < step->node->pub.n_outputs; i++)
        if (step->writes[i] != NO_SLOT)
            place_output(planner, at, i);
    if (n_scratch_bytes > 0) {
        planned->scratch_offset = take(planner, n_scratch_bytes, NULL);
        give_back(planner, planned->scratch_offset, n_scratch_bytes, NULL);
    }
}

TenonStatus plan_place(Plan *plan, Reuse reuse, bool keeps_branches_apart)
{
    const Program *program = plan->program;
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(Gap));
    g_autofree size_t *n_held = g_new0(size_t, program->n_slots);
    size_t n_words = program->n_steps / 64 + 1;
    g_autofree guint64 *forebears = keeps_branches_apart && program->n_steps <= MAX_TRACED_STEPS
                                        ? g_new0(guint64, program->n_steps * n_words)
                                        : NULL;
    Planner planner = {plan, gaps, n_held, reuse, forebears, n_words};

    plan->arena = NULL;
    plan->arena_size = 0;
    for (size_t slot = 0; slot < program->n_slots; slot++)
        plan->slots[slot].offset = NO_OFFSET;
    for (size_t at = 0; reuse != REUSE_NONE && at < program->n_steps; at++) {
        planner.step = at;
        if (forebears)
            trace_forebears(&planner, at);
        place_step(&planner, at);
        if (plan->arena_size > MAX_BYTES)
            return fail(TENON_OVERFLOW, "the operands together are more than any memory holds");
        for (size_t slot = program->steps[at].first_to_die; slot != NO_SLOT;
             slot = program->slots[slot].next_to_die)
            release_root(&planner, plan->slots[slot].root, at);
    }
    return TENON_OK;
}

/* Whether @slot is no larger, and lives no longer, than it does in @largest. */
static bool slot_fits(const Plan *plan, const Plan *largest, size_t slot)
{
    const PlannedSlot *own = &plan->slots[slot], *model = &largest->slots[slot];

    if (own->offset == NO_OFFSET)
        return true;
    if (model->offset == NO_OFFSET || own->root != model->root ||
        tenon_tensor_n_bytes(&own->value.pub) > tenon_tensor_n_bytes(&model->value.pub))
        return false;
    return own->root != slot || model->donor == NO_SLOT ||
           plan->slots[model->donor].offset == NO_OFFSET ||
           may_overwrite(plan, plan->program->slots[slot].maker, model->donor);
}

bool plan_place_like(Plan *plan, const Plan *largest)
{
    const Program *program = plan->program;

    for (size_t slot = 0; slot < program->n_slots; slot++)
        if (!slot_fits(plan, largest, slot))
            return false;
    for (size_t at = 0; at < program->n_steps; at++)
        if (plan->steps[at].scratch_offset != NO_OFFSET &&
            (largest->steps[at].scratch_offset == NO_OFFSET ||
             plan->steps[at].call.n_scratch_bytes > largest->steps[at].call.n_scratch_bytes))
            return false;

    for (PlannedSlot *slot = plan->slots; slot < plan->slots + program->n_slots; slot++)
        if (slot->offset != NO_OFFSET)
            slot->offset = largest->slots[slot->root].offset + slot->offset_in_root;
    for (size_t at = 0; at < program->n_steps; at++)
        if (plan->steps[at].scratch_offset != NO_OFFSET)
            plan->steps[at].scratch_offset = largest->steps[at].scratch_offset;
    plan->arena_size = largest->arena_size;
    return true;
}
