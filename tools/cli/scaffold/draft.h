/* A plugin that `tenon new-plugin` is about to write: its source, and the ways to draft it. */
#pragma once

#include "../files.h"

typedef struct {
    GString *source;        /* the operators */
    GPtrArray *descriptors; /* their names in C */
} Draft;

/* c_text.c: names, which may be any bytes, as parts of C. */

/* @name in lower case with underscores, and nothing else of it; to be freed. */
char *c_identifier(const char *name);

/* Appends a string literal that holds @text. */
void c_append_string(GString *source, const char *text);

/* Registers an operator called @opcode, and returns the start of its functions' names. */
char *draft_add_op(Draft *draft, const char *opcode);

/* Opens the descriptor of the operator that was added last, and gives its domain and name. */
void draft_begin_descriptor(Draft *draft, const char *opcode);

/* starter.c: an operator that works, to be changed into one's own. */

void draft_starter(Draft *draft, const char *opcode);

/* Adds its cases, in @folder. */
TenonStatus starter_add_cases(Files *files, const char *opcode, const char *folder);

/* missing.c */

/* Drafts each operator of the model at @path that nobody serves. Fails if there is none. */
TenonStatus draft_missing(Draft *draft, const Cli *cli, const char *path);
