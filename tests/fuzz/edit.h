/* Edits to a graph that runs, each spelt by a few bytes, which any bytes may be. */
#pragma once

#include "mutate.h"

enum { EDIT_BYTES = 12 };

/* @feeds has the values of the inputs by name, and gains those of new ones. */
void edit_graph(const uint8_t script[EDIT_BYTES], TenonGraph *graph, GHashTable *feeds);
