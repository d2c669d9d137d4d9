/* What the reader and the writer of engine files share. docs/engines.md has the format. */
#pragma once

#include "sections.h"

/* After these come the large constants in the order of their mention, then the packs. */
enum { SECTION_GRAPH, SECTION_PACK_INDEX, FIRST_DATA_SECTION };

/* Where the content of a value is. */
typedef enum { CONTENT_NONE = 0, CONTENT_HERE = 1, CONTENT_IN_SECTION = 2 } ContentPlace;

/* Builds the engine's graph in the empty @graph, with the options and the packs that it carries. */
TenonStatus engine_read(const TenonSource *source, Graph *graph);
