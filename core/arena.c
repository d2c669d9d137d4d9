/* The memory planner. It plays the steps through once, taking and returning ranges of an arena as
 * an allocator would, so bytes are reused as soon as they are dead and while they are in cache. */
#include "plan.h"

typedef struct {
    size_t offset, n_bytes;
} Gap;

typedef struct {
    Plan *plan;
    GArray *gaps;   /* the free ranges below plan->arena_size, by offset, none touching */
    size_t *n_held; /* for each root, the bytes that it returns when the last of its tree dies */
} Planner;

static size_t take(Planner *planner, size_t n_bytes)
{
    Gap *gaps = (Gap *)planner->gaps->data, *best = NULL;
    size_t *size = &planner->plan->arena_size;

    for (Gap *gap = gaps; gap && gap < gaps + planner->gaps->len; gap++) {
        bool can_grow = gap->offset + gap->n_bytes == *size;

        if (gap->n_bytes >= n_bytes ? !best || gap->n_bytes < best->n_bytes : can_grow && !best)
            best = gap;
    }

    size_t offset = best ? best->offset : *size;

    if (best && best->n_bytes > n_bytes)
        *best = (Gap){offset + n_bytes, best->n_bytes - n_bytes};
    else if (best)
        g_array_remove_index(planner->gaps, (guint)(best - gaps));
    *size = MAX(*size, MIN(offset + n_bytes, MAX_BYTES + 1));
    return offset;
}

static void give_back(Planner *planner, Gap freed)
{
    GArray *gaps = planner->gaps;
    guint at = gaps->len;

    while (at > 0 && g_array_index(gaps, Gap, at - 1).offset > freed.offset)
        at--;
    if (at < gaps->len && freed.offset + freed.n_bytes == g_array_index(gaps, Gap, at).offset) {
        freed.n_bytes += g_array_index(gaps, Gap, at).n_bytes;
        g_array_remove_index(gaps, at);
    }

    Gap *before = at > 0 ? &g_array_index(gaps, Gap, at - 1) : NULL;

    if (before && before->offset + before->n_bytes == freed.offset)
        before->n_bytes += freed.n_bytes;
    else
        g_array_insert_val(gaps, at, freed);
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
            may_overwrite(planner->plan, at, base))
            return base;
    }
    return NO_SLOT;
}

static void place_root(Planner *planner, size_t slot, size_t donor)
{
    PlannedSlot *root = &planner->plan->slots[slot];

    if (donor == NO_SLOT) {
        planner->n_held[slot] = align_up(MAX(tenon_tensor_n_bytes(&root->value.pub), 1));
        root->offset = take(planner, planner->n_held[slot]);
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
    if (planner->n_held[root] == 0 || planner->plan->slots[root].last_use != at)
        return;
    give_back(planner, (Gap){planner->plan->slots[root].offset, planner->n_held[root]});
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
        planned->scratch_offset = take(planner, n_scratch_bytes);
        give_back(planner, (Gap){planned->scratch_offset, n_scratch_bytes});
    }
}

TenonStatus plan_place(Plan *plan)
{
    const Program *program = plan->program;
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(Gap));
    g_autofree size_t *n_held = g_new0(size_t, program->n_slots);
    Planner planner = {plan, gaps, n_held};

    for (size_t at = 0; at < program->n_steps; at++) {
        place_step(&planner, at);
        if (plan->arena_size > MAX_BYTES)
            return fail(TENON_OVERFLOW, "the operands together are more than any memory holds");
        for (size_t slot = program->steps[at].first_to_die; slot != NO_SLOT;
             slot = program->slots[slot].next_to_die)
            release_root(&planner, plan->slots[slot].root, at);
    }
    return TENON_OK;
}
