/* Buffers between pages that nothing may touch. All of this is for one thread. */
#pragma once

#include "cli.h"

typedef struct {
    char *bytes;
    size_t n_bytes;
    char name[64];
    char *pages; /* those that may be touched; what @bytes leave of them holds a known pattern */
    size_t n_page_bytes;
} Guarded;

/* Zeroed bytes that lie hard against the guard after them, as far as @alignment allows, or with
 * @is_at_start against the one before. NULL if they are too large, or there are too many. */
Guarded *guard_new(size_t n_bytes, size_t alignment, bool is_at_start, const char *name);

/* Fails the verdict if something wrote beside the bytes. */
void guard_check(const Guarded *guarded);

/* For good: it is never freed. */
void guard_make_read_only(const Guarded *guarded);

/* Checks it too. Takes NULL. */
void guard_free(gpointer guarded);

/* After a fault at @address: if that is in or by a buffer, fails the verdict and says so. */
void guard_explain(const void *address);
