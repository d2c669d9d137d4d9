/* A program worked out for one set of input shapes: each step prepared, each operand placed. */
#pragma once

#include "program.h"

#define NO_OFFSET SIZE_MAX

typedef enum {
    STEP_EVALUATED, /* its results follow from the shapes, and the plan holds them */
    STEP_INFERRED,  /* while planning: it is prepared once its operands' pitches are settled */
    STEP_PREPARED,
    STEP_DEFERRED, /* its inputs' shapes depend on data: it is inferred and prepared in each run */
} StepTiming;

typedef struct {
    Call call;
    StepTiming timing;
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
} PlannedSlot;

struct Plan {
    const Program *program;
    PlannedStep *steps;
    PlannedSlot *slots;
    size_t arena_size;
    const char *arena; /* what its values point into */
    GArray *parts;     /* what `infer` declares, while the plan is being made */
};

/* Plans for the types and shapes of @given, one for each of the program's given slots. */
TenonStatus plan_new(Frame *frame, const Program *program, Packs *packs,
                     const TenonValue *const *given, Plan **out_plan);
void plan_free(Plan *plan);

bool plan_fits(const Plan *plan, const TenonValue *const *given);

/* Points the placed values and scratch into @arena. */
void plan_bind(Plan *plan, char *arena);

/* parts.c: an array for plan->parts, and the choice of those that will lie in their wholes. */
GArray *parts_new(void);
void plan_embed_parts(Plan *plan, const GArray *parts);

/* arena.c: gives offsets to the outputs and scratch of prepared steps, and sets arena_size. */
TenonStatus plan_place(Plan *plan);
