/* A compiled graph, which sessions share and never change. */
#pragma once

#include "program.h"

struct TenonModel {
    atomic_size_t n_refs;
    Graph *source;      /* as the host gave it, carrying the options: for engines and refitting */
    GPtrArray *weights; /* its named constants */
    bool has_large_folds;
    Graph *graph;
    GPtrArray *output_names;
    GHashTable *input_indices, *output_indices; /* by name; the first, of several outputs */
    Packs *packs;
    size_t n_programs;
};

/* Adds to a table of packs the large results of folding, which a model does not keep. */
TenonStatus model_list_folds(const TenonModel *model, GHashTable *table);

/* The input or output called @name; else fails with NOT_FOUND, listing those that there are. */
TenonStatus model_find_input(const TenonModel *model, const char *name, guint *out_index);
TenonStatus model_find_output(const TenonModel *model, const char *name, guint *out_index);

/* profile.c: applies the options that cut, shape and transform a graph. */
TenonStatus profile_apply(Graph *graph, const char *const *options);

/* Gives @shape the dims of @text, such as "1x3x?x?". */
TenonStatus parse_shape(const char *text, Value *shape);

/* The input called @name; else fails with NOT_FOUND, listing those that there are. */
TenonStatus graph_find_input(const Graph *graph, const char *name, guint *out_index);

/* model_options.c */

/* Appends @given to those that the graph carries, unless they begin by repeating those. Files
 * are read now, so that a refit or an engine has what the model was made from. */
TenonStatus model_options_carry(Store *store, const char *const *given);

/* Applies each of the lists that @graph carries, and leaves it without. */
TenonStatus model_options_apply(Graph *graph);

/* So that hosts can see what an engine will apply: a line each, so only the first of a file's. */
void model_options_show(Graph *source);

/* transform_option.c */

/* If *@option is a `transform` that names files to read, replaces it by one with their text. */
TenonStatus transform_option_embed_files(const Store *store, char **option);

/* Applies @command, the value of such an option, which by now names no file. */
TenonStatus transform_option_apply(Graph *graph, const char *command);

/* dependence.c: sets shape_depends_on_data throughout a settled graph. */
TenonStatus mark_data_dependence(Graph *graph);
