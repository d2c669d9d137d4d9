/* Allocations that a model can make large, and that therefore can fail. */
#include "memory.h"

#include <stdlib.h>

#include "platform.h"

struct Region {
    Region *next;
};

G_STATIC_ASSERT(sizeof(TenonOwner) <= ALIGNMENT);

TenonStatus size_multiply(size_t n_items, size_t item_size, size_t *out_n_bytes)
{
    if (__builtin_mul_overflow(n_items, item_size, out_n_bytes) || *out_n_bytes > MAX_BYTES)
        return fail(TENON_OVERFLOW, "%zu items of %zu bytes are more than any memory holds",
                    n_items, item_size);
    return TENON_OK;
}

void *memory_alloc(size_t n_bytes)
{
    void *bytes = NULL;

    if (n_bytes > MAX_BYTES || posix_memalign(&bytes, ALIGNMENT, MAX(n_bytes, 1)) != 0) {
        error_set("cannot allocate %zu bytes", n_bytes);
        return NULL;
    }
    return bytes;
}

void *region_alloc(Region **region, size_t n_items, size_t item_size)
{
    size_t n_bytes;

    if (size_multiply(n_items, item_size, &n_bytes) != TENON_OK)
        return NULL;

    Region *block = memory_alloc(ALIGNMENT + n_bytes);

    if (!block)
        return NULL;
    block->next = *region;
    *region = block;
    return memset((char *)block + ALIGNMENT, 0, n_bytes);
}

void region_clear(Region **region)
{
    while (*region) {
        Region *block = *region;

        *region = block->next;
        free(block);
    }
}

TenonOwner *owner_new(size_t n_bytes)
{
    TenonOwner *owner = memory_alloc(n_bytes > MAX_BYTES ? n_bytes : ALIGNMENT + n_bytes);

    if (owner)
        *owner = (TenonOwner){&host_table, 1, (char *)owner + ALIGNMENT, n_bytes};
    return owner;
}

static void unmap_pages(TenonOwner *owner)
{
    platform_unmap(owner->bytes, owner->n_bytes);
}

TenonOwner *owner_new_pages(size_t n_bytes)
{
    g_autoptr(TenonOwner) owner = owner_new(IS_SANITIZED ? n_bytes : 0);

    if (!owner)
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
    free(owner);
}

bool owner_holds(const TenonOwner *owner, const void *bytes, size_t n_bytes)
{
    if (!owner)
        return false;

    size_t offset = (uintptr_t)bytes - (uintptr_t)owner->bytes;

    return offset <= owner->n_bytes && n_bytes <= owner->n_bytes - offset;
}
