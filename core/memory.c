/* Allocations that a model can make large, and that therefore can fail. */
#include "memory.h"

#include <stdlib.h>

#include "platform.h"

struct Region {
    Region *next;
    Charge charge;
};

static _Thread_local Budget *current_budget;

G_STATIC_ASSERT(sizeof(TenonOwner) <= ALIGNMENT);

TenonStatus size_multiply(size_t n_items, size_t item_size, size_t *out_n_bytes)
{
    if (__builtin_mul_overflow(n_items, item_size, out_n_bytes) || *out_n_bytes > MAX_BYTES)
        return fail(TENON_OVERFLOW, "%zu items of %zu bytes are more than any memory holds",
                    n_items, item_size);
    return TENON_OK;
}

Budget *budget_new(size_t max_bytes)
{
    return g_memdup2(&(Budget){1, 0, max_bytes}, sizeof(Budget));
}

void budget_unref(Budget *budget)
{
    if (--budget->n_refs == 0)
        g_free(budget);
}

Budget *budget_enter(Budget *budget)
{
    Budget *former = current_budget;

    current_budget = budget;
    return former;
}

static TenonStatus budget_take(Budget *budget, size_t n_more)
{
    size_t n_held = budget->n_bytes;

    do {
        if (n_more > budget->max_bytes - n_held || (budget->is_spent && budget->is_allowance)) {
            budget->is_spent = true;
            return fail(TENON_OUT_OF_MEMORY,
                        "%zu more bytes, with %zu held, would pass the memory_limit of %zu", n_more,
                        n_held, budget->max_bytes);
        }
    } while (!atomic_compare_exchange_weak(&budget->n_bytes, &n_held, n_held + n_more));
    return TENON_OK;
}

Budget *allowance_at_hand(void)
{
    return current_budget && current_budget->is_allowance ? current_budget : NULL;
}

TenonStatus allowance_spend(size_t n_bytes)
{
    return allowance_at_hand() ? budget_take(current_budget, n_bytes) : TENON_OK;
}

/* Brings @charge up to @n_bytes. */
static TenonStatus charge_raise(Charge *charge, size_t n_bytes)
{
    if (n_bytes <= charge->n_bytes || !current_budget)
        return TENON_OK;
    if (!charge->budget) {
        charge->budget = current_budget;
        charge->budget->n_refs++;
    }
    TENON_TRY(budget_take(charge->budget, n_bytes - charge->n_bytes));
    charge->n_bytes = n_bytes;
    return TENON_OK;
}

static void charge_clear(Charge *charge)
{
    if (!charge->budget)
        return;
    charge->budget->n_bytes -= charge->n_bytes;
    budget_unref(charge->budget);
}

/* Aligned and not initialised; release it with free(). On failure, NULL with a message. */
static void *memory_alloc(size_t n_bytes)
{
    void *bytes = NULL;

    if (n_bytes > MAX_BYTES || posix_memalign(&bytes, ALIGNMENT, MAX(n_bytes, 1)) != 0) {
        error_set("cannot allocate %zu bytes", n_bytes);
        return NULL;
    }
    return bytes;
}

/* Likewise, for @n_bytes after a header. The budget comes first, so that it is what refuses. */
static void *memory_alloc_charged(size_t n_bytes, Charge *charge)
{
    void *bytes = NULL;

    if (charge_raise(charge, n_bytes) == TENON_OK)
        bytes = memory_alloc(n_bytes > MAX_BYTES ? n_bytes : ALIGNMENT + n_bytes);
    if (!bytes)
        charge_clear(charge);
    return bytes;
}

void *region_alloc(Region **region, size_t n_items, size_t item_size)
{
    size_t n_bytes;

    if (size_multiply(n_items, item_size, &n_bytes) != TENON_OK)
        return NULL;

    Charge charge = {0};
    Region *block = memory_alloc_charged(n_bytes, &charge);

    if (!block)
        return NULL;
    *block = (Region){*region, charge};
    *region = block;
    return memset((char *)block + ALIGNMENT, 0, n_bytes);
}

void region_clear(Region **region)
{
    while (*region) {
        Region *block = *region;

        *region = block->next;
        charge_clear(&block->charge);
        free(block);
    }
}

static TenonOwner *owner_new_uncounted(size_t n_bytes)
{
    TenonOwner *owner = memory_alloc(n_bytes > MAX_BYTES ? n_bytes : ALIGNMENT + n_bytes);

    if (owner)
        *owner = (TenonOwner){&host_table, 1, (char *)owner + ALIGNMENT, n_bytes};
    return owner;
}

TenonOwner *owner_new(size_t n_bytes)
{
    Charge charge = {0};
    TenonOwner *owner = memory_alloc_charged(n_bytes, &charge);

    if (owner)
        *owner = (TenonOwner){&host_table, 1, (char *)owner + ALIGNMENT, n_bytes, .charge = charge};
    return owner;
}

static void unmap_pages(TenonOwner *owner)
{
    platform_unmap(owner->bytes, owner->n_bytes);
}

TenonOwner *owner_new_pages(size_t n_bytes)
{
    g_autoptr(TenonOwner) owner = owner_new_uncounted(IS_SANITIZED ? n_bytes : 0);

    if (!owner || allowance_spend(n_bytes) != TENON_OK)
        return NULL;
    if (IS_SANITIZED) {
        memset(owner->bytes, 0, n_bytes);
        return g_steal_pointer(&owner);
    }
    owner->n_bytes = n_bytes;
    if (n_bytes > MAX_BYTES || !(owner->bytes = platform_map(&owner->n_bytes))) {
        error_set("cannot allocate %zu bytes", n_bytes);
        return NULL;
    }
    owner->finalize = unmap_pages;
    return g_steal_pointer(&owner);
}

TenonStatus owner_reserve(TenonOwner **owner, size_t n_bytes, bool wants_pages)
{
    if (!*owner || n_bytes > (*owner)->n_bytes || (*owner)->n_refs > 1) {
        TenonOwner *(*allocate)(size_t) = wants_pages ? owner_new_pages : owner_new_uncounted;
        /* What has grown once is likely to grow again. */
        size_t n_ample = *owner && n_bytes > (*owner)->n_bytes ? 2 * (*owner)->n_bytes : 0;

        owner_unref(*owner);
        *owner = n_ample > n_bytes ? allocate(n_ample) : NULL;
        if (!*owner && !(*owner = allocate(n_bytes)))
            return TENON_OUT_OF_MEMORY;
    }
    return charge_raise(&(*owner)->charge, n_bytes);
}

TenonOwner *owner_new_borrowed(void *bytes, size_t n_bytes)
{
    TenonOwner *owner = owner_new(0);

    if (owner) {
        owner->bytes = bytes;
        owner->n_bytes = n_bytes;
    }
    return owner;
}

TenonOwner *owner_new_mapped(GMappedFile *file)
{
    TenonOwner *owner = owner_new(0);

    if (!owner) {
        g_mapped_file_unref(file);
        return NULL;
    }
    owner->file = file;
    owner->n_bytes = g_mapped_file_get_length(file);
    if (owner->n_bytes > 0)
        owner->bytes = g_mapped_file_get_contents(file);
    return owner;
}

TenonOwner *owner_ref(TenonOwner *owner)
{
    if (owner)
        owner->n_refs++;
    return owner;
}

void owner_unref(TenonOwner *owner)
{
    if (!owner || --owner->n_refs > 0)
        return;
    if (owner->finalize)
        owner->finalize(owner);
    g_clear_pointer(&owner->file, g_mapped_file_unref);
    charge_clear(&owner->charge);
    free(owner);
}

bool owner_holds(const TenonOwner *owner, const void *bytes, size_t n_bytes)
{
    if (!owner)
        return false;

    size_t offset = (uintptr_t)bytes - (uintptr_t)owner->bytes;

    return offset <= owner->n_bytes && n_bytes <= owner->n_bytes - offset;
}
