/* Einsum's equation: reading it, and holding it against the inputs' shapes. */
#pragma once

#include <tenon/plugin.h>

/* Letters are numbered in the order of an implicit output, which puts the ellipsis first. It
 * counts as one label, however many axes it covers. */
enum { ELLIPSIS, N_LABELS = 1 + 2 * 26 };

typedef uint64_t LabelSet;

#define LABEL_BIT(label) ((LabelSet)1 << (label))

typedef struct {
    int n;
    uint8_t at[N_LABELS];
} Labels;

typedef struct {
    Labels output;
    Labels inputs[]; /* one for each of the node's */
} Equation;

/* Reads the node's `equation` into tenon_alloc() memory. Fails with INVALID_ATTRIBUTE, or with
 * SHAPE_MISMATCH if an input's rank is known and does not fit its term. */
TENON_MUST_USE TenonStatus equation_read(TenonCall *call, const Equation **out_equation);

/* Einsum's `infer`. Copes with unknown dims. */
TenonStatus equation_infer(TenonCall *call);

LabelSet labels_set(const Labels *labels);

/* Where @label first stands, or -1. */
int labels_find(const Labels *labels, int label);

/* The first axis of the label at @position in a tensor of @rank; for @labels->n, @rank. If that
 * is unknown, axes after an ellipsis count from the end, and so the end itself is 0. */
int labels_axis(const Labels *labels, int position, int rank);
