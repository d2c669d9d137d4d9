/* Reading TypeProto. */
#pragma once

#include "wire.h"

#define MAX_TYPE_DEPTH 16

/* levels[0] is the type; each further level is the item type of the one before. */
typedef struct {
    TenonValue levels[MAX_TYPE_DEPTH];
    int64_t dims[TENON_MAX_RANK];
} Type;

/* The names of dims become symbols of @graph. An empty @message is a type of which nothing is
 * known. */
TenonStatus type_read(TenonGraph *graph, Span message, Type *out_type);
