/* Reading a command's flags strictly, and describing them for --help. */
#pragma once

#include <glib.h>

/* Flags that --help shows together. */
typedef struct {
    const char *title; /* NULL continues the group before */
    const GOptionEntry *entries;
} FlagGroup;

/* Sets the variables of the flags in @groups, an array of FlagGroup, and yields the other
 * @arguments. Yields NULL, with the reason in @error, for an unknown flag, a repeated one that
 * takes no list, or a value that is empty or has not the form that --help shows. */
char **flags_parse(const GArray *groups, char **arguments, GError **error);

void flags_print_help(const GArray *groups);
