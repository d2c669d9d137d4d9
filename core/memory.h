/* Allocations that a model can make large, and that therefore can fail. */
#pragma once

#include <stdatomic.h>

#include "error.h"

#define ALIGNMENT 64

/* Far above any memory, and far enough below SIZE_MAX that sums of sizes cannot overflow. */
#define MAX_BYTES ((size_t)1 << 56)

/* Under AddressSanitizer buffers get an allocation each, so that it sees a kernel stray from one.
 */
#ifdef __SANITIZE_ADDRESS__
#define IS_SANITIZED true
#else
#define IS_SANITIZED false
#endif

extern const TenonHost host_table;

static inline size_t align_up(size_t n_bytes)
{
    return (n_bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* Fails with OVERFLOW above MAX_BYTES. */
TenonStatus size_multiply(size_t n_items, size_t item_size, size_t *out_n_bytes);

/* Aligned and not initialised; release it with free(). On failure, NULL with a message. */
void *memory_alloc(size_t n_bytes);

/* Zeroed allocations that are freed together. Starts as NULL. */
typedef struct Region Region;

void *region_alloc(Region **region, size_t n_items, size_t item_size);
void region_clear(Region **region);

/* Counted, shared bytes: an allocation or a mapped file. */
struct TenonOwner {
    const TenonHost *host;
    atomic_size_t n_refs;
    char *bytes;
    size_t n_bytes;
    GMappedFile *file;
    void (*finalize)(TenonOwner *owner);
};

/* On failure, NULL with a message. */
TenonOwner *owner_new(size_t n_bytes);

/* Likewise for bytes that last long and that kernels stream through: zeroed, perhaps more than
 * @n_bytes, and on huge pages, without which a run spends up to a fifth on address translation. */
TenonOwner *owner_new_pages(size_t n_bytes);

/* Takes over @file. */
TenonOwner *owner_new_mapped(GMappedFile *file);

/* These take NULL too. */
TenonOwner *owner_ref(TenonOwner *owner);
void owner_unref(TenonOwner *owner);
bool owner_holds(const TenonOwner *owner, const void *bytes, size_t n_bytes);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonOwner, owner_unref)
