/* An engine file as a row of sections, each with a checksum. docs/engines.md has the layout. */
#pragma once

#include "sink.h"

/* Also true of the start of an engine's magic number. */
bool sections_recognise(const TenonSource *source);

/* Checks the header and the table, and appends a TenonOwner for each section to @sections. */
TenonStatus sections_read(const TenonSource *source, GPtrArray *sections);

bool is_section(const TenonOwner *owner);

/* If @owner, which may be NULL, is a section: checks its bytes, unless that has been done. Any
 * thread. Fails with CORRUPT_ENGINE. */
TenonStatus section_verify(TenonOwner *owner);

typedef struct {
    const void *bytes;
    size_t n_bytes;
} Span;

/* Writes a file that has a section for each of @spans. */
TenonStatus sections_write(TenonSink *sink, const GArray *spans);
