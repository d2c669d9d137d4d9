/* A file that is written aside, and takes its name only once it is whole. */
#pragma once

#include <stdio.h>

#include "util.h"

/* Where the file system allows, a draft has no name at all until draft_close(), so that nothing is
 * left of it however the process ends. Each function returns false with errno set. */
typedef struct {
    FILE *file;      /* NULL once it is closed */
    char *path;      /* that it will have */
    char *folder;    /* that it lies in meanwhile: the nearest to @path that exists */
    char *temporary; /* its name there, while it has one */
    bool replaces;
} Draft;

/* Starts the file @path, with the owner and permissions of any that is there. */
bool draft_open(Draft *draft, const char *path);

/* These come in this order, and may be repeated. The first does all that may take long. */
bool draft_flush(Draft *draft);
bool draft_close(Draft *draft);

/* Moves it to its path, and makes the folders on the way. */
bool draft_publish(Draft *draft);

/* Removes it, unless it was published. */
void draft_clear(Draft *draft);
