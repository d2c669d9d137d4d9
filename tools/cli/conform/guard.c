/* Buffers between pages that nothing may touch. */
#include "conform/guard.h"

#include <sys/mman.h>
#include <unistd.h>

#include "conform/verdict.h"

enum {
    GUARD_BYTES = 1 << 20,
    MAX_BYTES = 1 << 30,
    MAX_BUFFERS = 16384, /* each takes up to three of a process's 65,530 mappings */
    PATTERN = 0xcb,
};

static GQueue buffers;

/* Single pages between their guards that are free again: most buffers are small. */
static GQueue spare_pages;

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static char *map_between_guards(size_t n_bytes)
{
    if (n_bytes == page_size() && spare_pages.length > 0)
        return g_queue_pop_head(&spare_pages);

    char *start =
        mmap(NULL, n_bytes + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (start == MAP_FAILED)
        return NULL;
    if (mprotect(start + GUARD_BYTES, n_bytes, PROT_READ | PROT_WRITE) == 0)
        return start + GUARD_BYTES;
    munmap(start, n_bytes + 2 * GUARD_BYTES);
    return NULL;
}

Guarded *guard_new(size_t n_bytes, size_t alignment, bool is_at_start, const char *name)
{
    if (n_bytes > MAX_BYTES || buffers.length >= MAX_BUFFERS)
        return NULL;

    size_t n_page_bytes = (n_bytes + page_size() - 1) / page_size() * page_size();
    char *pages = map_between_guards(n_page_bytes);

    if (!pages)
        return NULL;

    size_t n_before = is_at_start ? 0 : (n_page_bytes - n_bytes) / alignment * alignment;
    Guarded *guarded = g_new(Guarded, 1);

    *guarded = (Guarded){pages + n_before, n_bytes, "", pages, n_page_bytes};
    g_strlcpy(guarded->name, name, sizeof guarded->name);
    memset(pages, PATTERN, n_before);
    memset(guarded->bytes, 0, n_bytes);
    memset(guarded->bytes + n_bytes, PATTERN, n_page_bytes - n_before - n_bytes);
    g_queue_push_head(&buffers, guarded);
    return guarded;
}

static void blame(const Guarded *guarded, const char *verb, const char *address)
{
    ptrdiff_t offset = address - guarded->bytes;

    if (offset >= 0 && (size_t)offset < guarded->n_bytes)
        verdict_fail("it wrote to byte %td of %s, which is read-only now", offset, guarded->name);
    else
        verdict_fail("it %s byte %td of %s, which has %zu", verb, offset, guarded->name,
                     guarded->n_bytes);
}

static void check_pattern(const Guarded *guarded, const char *begin, const char *end)
{
    if (begin == end || ((unsigned char)*begin == PATTERN &&
                         memcmp(begin, begin + 1, (size_t)(end - begin) - 1) == 0))
        return;
    for (const char *at = begin; at < end && !verdict->has_failed; at++)
        if ((unsigned char)*at != PATTERN)
            blame(guarded, "wrote to", at);
}

void guard_check(const Guarded *guarded)
{
    check_pattern(guarded, guarded->pages, guarded->bytes);
    check_pattern(guarded, guarded->bytes + guarded->n_bytes,
                  guarded->pages + guarded->n_page_bytes);
}

void guard_make_read_only(const Guarded *guarded)
{
    mprotect(guarded->pages, guarded->n_page_bytes, PROT_READ);
}

void guard_free(gpointer data)
{
    Guarded *guarded = data;

    if (!guarded)
        return;
    guard_check(guarded);
    g_queue_remove(&buffers, guarded);
    if (guarded->n_page_bytes == page_size())
        g_queue_push_head(&spare_pages, guarded->pages);
    else
        munmap(guarded->pages - GUARD_BYTES, guarded->n_page_bytes + 2 * GUARD_BYTES);
    g_free(guarded);
}

void guard_explain(const void *address)
{
    for (const GList *link = buffers.head; link; link = link->next) {
        const Guarded *guarded = link->data;
        uintptr_t start = (uintptr_t)guarded->pages - GUARD_BYTES;

        if ((uintptr_t)address - start < guarded->n_page_bytes + 2 * GUARD_BYTES)
            blame(guarded, "touched", address);
    }
}
