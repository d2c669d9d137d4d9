/* An allocator for the whole process that refuses one allocation, whichever library asks for it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LARGE_BYTES ((size_t)64 << 10)

/* Whether posix_memalign(), the source of all that Tenon's core counts as fallible, is refused at
 * any size. By other routes only large allocations are. */
extern bool refuses_small;

/* Refuses the allocation that is @number from now, counting from 1; with 0, none. */
void allocator_refuse(long number);
bool allocator_has_refused(void);

/* The bytes in large blocks and in mappings. A sanitizer looks for lost blocks itself. */
long allocator_n_live_bytes(void);
