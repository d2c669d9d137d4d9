/* A compiled graph, which sessions share and never change. */
#pragma once

#include "program.h"

struct TenonModel {
    atomic_size_t n_refs;
    Graph *graph;
    GPtrArray *output_names;
    Packs *packs;
    size_t n_programs;
};

/* profile.c: applies the options that cut, shape and transform a graph. */
TenonStatus profile_apply(Graph *graph, const char *const *options);

/* Gives @shape the dims of @text, such as "1x3x?x?". */
TenonStatus parse_shape(const char *text, Value *shape);

/* The input called @name; else fails with NOT_FOUND, listing those that there are. */
TenonStatus graph_find_input(const Graph *graph, const char *name, guint *out_index);

/* dependence.c: sets shape_depends_on_data throughout a settled graph. */
TenonStatus mark_data_dependence(Graph *graph);
