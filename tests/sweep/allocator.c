/* Stands in front of the C library's allocator, or of a sanitizer's. */
#undef _FILE_OFFSET_BITS /* which would make mmap() another name of mmap64() */
#include "allocator.h"

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define NEXT(name) __interceptor_##name
#define COUNTS_BLOCKS false
#else
#define NEXT(name) __libc_##name
#define COUNTS_BLOCKS true
#endif

/* A sanitizer allocates before it is ready for instrumented code. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))

void *NEXT(malloc)(size_t n_bytes);
void *NEXT(calloc)(size_t n_items, size_t item_size);
void *NEXT(realloc)(void *bytes, size_t n_bytes);
void *NEXT(memalign)(size_t alignment, size_t n_bytes);
void NEXT(free)(void *bytes);

bool refuses_small;

static atomic_long n_to_go, n_live_bytes;
static atomic_bool has_refused;

void allocator_refuse(long number)
{
    has_refused = false;
    n_to_go = number;
}

bool allocator_has_refused(void)
{
    return has_refused;
}

long allocator_n_live_bytes(void)
{
    return n_live_bytes;
}

UNCHECKED static bool refuses(size_t n_bytes)
{
    if (n_bytes < LARGE_BYTES || --n_to_go != 0)
        return false;
    has_refused = true;
    errno = ENOMEM;
    return true;
}

UNCHECKED static long size_if_large(void *block)
{
    size_t n_bytes = COUNTS_BLOCKS ? malloc_usable_size(block) : 0;

    return n_bytes < LARGE_BYTES ? 0 : (long)n_bytes;
}

UNCHECKED static void *counted(void *block)
{
    n_live_bytes += size_if_large(block);
    return block;
}

UNCHECKED void *malloc(size_t n_bytes)
{
    return refuses(n_bytes) ? NULL : counted(NEXT(malloc)(n_bytes));
}

UNCHECKED void *calloc(size_t n_items, size_t item_size)
{
    return refuses(n_items * item_size) ? NULL : counted(NEXT(calloc)(n_items, item_size));
}

UNCHECKED void *realloc(void *bytes, size_t n_bytes)
{
    if (refuses(n_bytes))
        return NULL;
    n_live_bytes -= size_if_large(bytes);
    return counted(NEXT(realloc)(bytes, n_bytes));
}

int posix_memalign(void **out_bytes, size_t alignment, size_t n_bytes)
{
    if (refuses(refuses_small ? LARGE_BYTES : n_bytes))
        return ENOMEM;
    *out_bytes = counted(NEXT(memalign)(alignment, n_bytes));
    return *out_bytes ? 0 : ENOMEM;
}

UNCHECKED void free(void *bytes)
{
    n_live_bytes -= size_if_large(bytes);
    NEXT(free)(bytes);
}

UNCHECKED static long in_whole_pages(size_t n_bytes)
{
    return (long)(n_bytes + -n_bytes % (size_t)getpagesize());
}

UNCHECKED void *mmap(void *address, size_t n_bytes, int protection, int flags, int file,
                     off_t offset)
{
    if (refuses(n_bytes))
        return MAP_FAILED;

    void *pages = (void *)syscall(SYS_mmap, address, n_bytes, protection, flags, file, offset);

    n_live_bytes += pages == MAP_FAILED ? 0 : in_whole_pages(n_bytes);
    return pages;
}

void *mmap64(void *address, size_t n_bytes, int protection, int flags, int file, off_t offset)
    __attribute__((alias("mmap"), nothrow, leaf));

UNCHECKED int munmap(void *address, size_t n_bytes)
{
    n_live_bytes -= in_whole_pages(n_bytes);
    return (int)syscall(SYS_munmap, address, n_bytes);
}

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* LeakSanitizer excuses the dynamic linker's thread-local blocks only if the linker calls it
 * directly, and here malloc() stands between. */
const char *__lsan_default_suppressions(void)
{
    return "leak:/ld-linux";
}
#endif
