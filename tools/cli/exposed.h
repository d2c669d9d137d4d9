/* A model compiled so that each of its named operands can be read after a run. */
#pragma once

#include "cli.h"

typedef struct {
    TenonGraph *source;  /* as it was read, which a pipe can be only once */
    TenonGraph *profile; /* the graph that the options ask for; its outputs are the model's first */
    TenonModel *model;
    TenonSession *session;
    GHashTable *indices; /* an operand's name to its place among the model's outputs */
} Exposed;

/* Fills in the zeroed @exposed. No rewrite swallows an output, so few nodes fuse. */
TenonStatus exposed_open(const Cli *cli, const char *path, Exposed *exposed);
void exposed_clear(Exposed *exposed);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exposed, exposed_clear)

/* What the latest run left in the node's result @name; NULL if there is no such operand. */
const TenonValue *exposed_value(const Exposed *exposed, const char *name);

/* Whether that result does not depend on the inputs. */
bool exposed_is_constant(const Exposed *exposed, const char *name);
