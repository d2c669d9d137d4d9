/* A compiled graph as the scheduler reads it: steps in order, over a table of numbered slots.
 * Constants have no slot; steps point straight at them. */
#pragma once

#include "call.h"

#define NO_SLOT SIZE_MAX
#define NO_STEP SIZE_MAX

typedef struct {
    const Operand *operand;
    size_t base;     /* the slot whose bytes it is a view of; else itself */
    size_t last_use; /* the last step that needs its content, or n_steps if the caller does */
    size_t next_to_die;
    size_t maker;     /* the step that writes it; NO_STEP if it is given */
    bool needs_dense; /* some step that reads its elements takes no pitch */
} Slot;

typedef struct {
    Node *node;
    size_t n_reads;
    size_t *reads;       /* the slots of its inputs, then of its captures */
    size_t *writes;      /* of its outputs */
    size_t first_to_die; /* heads the list of slots whose last use this is */
} Step;

struct Program {
    Graph *graph;
    size_t number; /* among the model's programs */
    size_t n_steps, n_slots;
    Step *steps;
    Slot *slots;
    size_t n_given;          /* the first slots hold the graph's inputs, then its captures */
    size_t *capture_sources; /* for each capture, its slot in the enclosing program */
    size_t *output_slots;
};

/* Whether the step needs the content of read @index, and not just its shape. */
static inline bool step_reads_content(const Step *step, size_t index)
{
    return index >= step->node->pub.n_inputs ||
           !(node_input_flags(step->node, index) & TENON_PORT_SHAPE);
}

/* Builds graph->program, and those of its subgraphs, numbered on from *@n_programs.
 * @outer_slots is for the recursion, and NULL at first. */
TenonStatus program_build(Graph *graph, GHashTable *outer_slots, size_t *n_programs);
void program_free(Program *program);
