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

/* Counts the regions and owners that threads allocate while they are in it. Those may outlive
 * whoever made the budget, so they keep it alive. */
typedef struct {
    atomic_size_t n_refs, n_bytes;
    size_t max_bytes;
    bool is_allowance;    /* see allowance.h */
    atomic_bool is_spent; /* it has refused something */
} Budget;

typedef struct {
    Budget *budget;
    size_t n_bytes;
} Charge;

Budget *budget_new(size_t max_bytes);
void budget_unref(Budget *budget);

/* Makes @budget, or with NULL none, this thread's. Returns the one to go back to. */
Budget *budget_enter(Budget *budget);

/* This thread's budget, if that is an allowance; else NULL. */
Budget *allowance_at_hand(void);

/* Counts for good, towards that allowance, memory that comes from elsewhere. After one refusal all
 * fail, with OUT_OF_MEMORY. */
TenonStatus allowance_spend(size_t n_bytes);

/* Zeroed allocations that are freed together. Starts as NULL. */
typedef struct Region Region, *Regions;

void *region_alloc(Region **region, size_t n_items, size_t item_size);
void region_clear(Region **region);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Regions, region_clear)

/* Counted, shared bytes: an allocation or a mapped file. */
struct TenonOwner {
    const TenonHost *host;
    atomic_size_t n_refs;
    char *bytes;
    size_t n_bytes;
    GMappedFile *file;
    void (*finalize)(TenonOwner *owner);
    Charge charge;
};

/* On failure, NULL with a message. */
TenonOwner *owner_new(size_t n_bytes);

/* Likewise for bytes that last long and that kernels stream through: zeroed, perhaps more than
 * @n_bytes, and on huge pages, without which a run spends up to a fifth on address translation.
 * Only an allowance counts them. */
TenonOwner *owner_new_pages(size_t n_bytes);

/* Makes *@owner, which may be NULL, at least @n_bytes that nobody shares; their content is lost.
 * Room for growth is left untouched, and is not counted until it is asked for. */
TenonStatus owner_reserve(TenonOwner **owner, size_t n_bytes, bool wants_pages);

/* Stands for @bytes, which belong to somebody else. On failure, NULL with a message. */
TenonOwner *owner_new_borrowed(void *bytes, size_t n_bytes);

/* Takes over @file. */
TenonOwner *owner_new_mapped(GMappedFile *file);

/* These take NULL too. */
TenonOwner *owner_ref(TenonOwner *owner);
void owner_unref(TenonOwner *owner);
bool owner_holds(const TenonOwner *owner, const void *bytes, size_t n_bytes);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonOwner, owner_unref)
