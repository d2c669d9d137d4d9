/* A program worked out for one set of input shapes: each step prepared, each operand placed. */
#pragma once

#include "program.h"

#define NO_OFFSET SIZE_MAX

/* Narrower rows would share cache lines with their neighbours in the whole. */
#define MIN_PITCHED_ROW_BYTES 64

typedef struct Flow Flow;
typedef struct Trial Trial;

/* Which operands may share bytes, in the order of the `reuse` option. */
typedef enum { REUSE_ANY, REUSE_EQUAL, REUSE_NONE } Reuse;

typedef enum {
    STEP_EVALUATED, /* its results follow from the shapes, and the plan holds them */
    STEP_INFERRED,  /* while planning: it is prepared once its operands' pitches are settled */
    STEP_PREPARED,
    STEP_DEFERRED, /* its inputs' shapes depend on data: it is inferred and prepared in each run */
} StepTiming;

typedef struct {
    Call call;
    StepTiming timing;
    bool has_open_outputs;
    size_t scratch_offset;
} PlannedStep;

typedef struct {
    Value value;
    size_t offset; /* in the arena; NO_OFFSET if it is given, a view, or allocated in the run */
    bool is_kept;  /* from an evaluated step */
    bool is_open;  /* its shape is found anew in each run */
    size_t root;   /* the slot in whose bytes it lies as a part; else itself */
    size_t offset_in_root; /* in bytes */
    size_t last_use;       /* of a root: the last step that needs it, or any part or view of it */
    size_t donor;          /* of a root: the one whose bytes it takes over in place, or NO_SLOT */
    char *target;          /* of a root: where it lies in this run, if not in the arena */
} PlannedSlot;

struct Plan {
    const Program *program;
    PlannedStep *steps;
    PlannedSlot *slots;
    size_t arena_size;
    const char *arena; /* what its values point into; NULL if they must be pointed anew */
    size_t *pitches;   /* as its frame had them */
    size_t *aimable; /* for each output, the root that it fills and shares with none, or NO_SLOT */
    Flow *flow;      /* the dependencies between its steps, if it runs as dataflow */
    Trial *trial;    /* while `auto` is timing both executors */
    bool has_run, is_considered; /* for a trial */
    GArray *parts;               /* what `infer` declares, while the plan is being made */
};

/* Plans for the types and shapes of frame->given, and for frame->pitches. Places nothing. */
TenonStatus plan_new(Frame *frame, Plan **out_plan);
void plan_free(Plan *plan);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

bool plan_fits(const Plan *plan, const Frame *frame);

/* Output @index, if the plan knows its shape; else NULL. */
const TenonValue *plan_output(const Plan *plan, size_t index);

/* Fills in plan->aimable, once the plan is placed. */
void plan_find_aimable(Plan *plan);

/* Has output @index made at @target, or with NULL in the arena. Returns whether it will be. */
bool plan_aim(Plan *plan, size_t index, void *target);

/* Points the placed values and scratch into @arena. */
void plan_bind(Plan *plan, char *arena);

/* The root in whose bytes @slot lies, through any view. */
static inline size_t plan_root_of(const Plan *plan, size_t slot)
{
    return plan->slots[plan->program->slots[slot].base].root;
}

/* parts.c: an array for plan->parts, and the choice of those that will lie in their wholes. */
GArray *parts_new(void);
void plan_embed_parts(Plan *plan, const GArray *parts);

/* arena.c */

/* Gives offsets to the outputs and scratch of prepared steps, and sets arena_size. With
 * @keeps_branches_apart a step takes no bytes from one that could run beside it. */
TenonStatus plan_place(Plan *plan, Reuse reuse, bool keeps_branches_apart);

/* Gives them the offsets that they have in @largest instead, if they all fit there. */
bool plan_place_like(Plan *plan, const Plan *largest);
