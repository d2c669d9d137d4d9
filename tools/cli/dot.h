/* Graphs in Graphviz's DOT language. */
#pragma once

#include "cli.h"

/* Nodes are boxes, red if nobody serves them; edges show their types; constants are left out. */
void print_dot(const TenonGraph *graph);
