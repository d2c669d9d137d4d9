/* A reader of FlatBuffers that checks every access, and so needs no verifying pass.
 *
 * What lies outside the file reads as absent: a default, or an empty table or vector. The file
 * remembers the first such flaw, so a chain of reads needs one flat_check() at its end. */
#pragma once

#include <tenon/plugin.h>

typedef struct {
    const TenonSource *source;
    TenonStatus flaw;
    size_t flaw_at;
} FlatFile;

typedef struct {
    FlatFile *file;
    size_t at; /* 0 if the table is absent */
} FlatTable;

typedef struct {
    FlatFile *file;
    const uint8_t *bytes; /* perhaps unaligned; NULL if the vector is absent */
    size_t n;
    size_t item_size;
} FlatVector;

FlatTable flat_root(FlatFile *file);

/* Fails with TRUNCATED_MODEL or MALFORMED_MODEL if a read so far has. */
TENON_MUST_USE TenonStatus flat_check(const FlatFile *file);

/* A table's fields, by their place in the schema. Integers have @n_bytes and a sign. */
int64_t flat_int(FlatTable table, int field, size_t n_bytes, int64_t fallback);
float flat_float(FlatTable table, int field);
FlatTable flat_table(FlatTable table, int field);
FlatVector flat_vector(FlatTable table, int field, size_t item_size);

/* A string, which points into the file; "" if it is absent. */
const char *flat_string(FlatTable table, int field);

/* The @n_bytes that lie @offset from the start of the file. */
FlatVector flat_span(FlatFile *file, uint64_t offset, uint64_t n_bytes);

/* A vector's items. One past its end is a flaw. */
int64_t flat_int_at(FlatVector vector, size_t index);
float flat_float_at(FlatVector vector, size_t index);
FlatTable flat_table_at(FlatVector vector, size_t index);

/* A little-endian integer of 1, 2, 4 or 8 bytes. */
uint64_t unsigned_load(const uint8_t *bytes, size_t n_bytes);
int64_t signed_load(const uint8_t *bytes, size_t n_bytes);
