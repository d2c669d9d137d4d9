/* All that depends on the CPU or on Linux. */
#include "platform.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glib.h>
#include <link.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define HUGE_PAGE ((size_t)2 << 20)

#if defined(__x86_64__)
#include <cpuid.h>
#include <xmmintrin.h>

TenonIsa platform_best_isa(void)
{
    /* Every CPU with AVX2 and FMA has F16C. */
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return TENON_ISA_BASELINE;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
        return TENON_ISA_AVX2;
    return TENON_ISA_AVX512;
}

uint64_t platform_isa_extras(TenonIsa isa)
{
    enum { VNNI_AND_BF16 = 0x30, VBMI_AND_VNNI = 0x842, AMX_AND_FP16 = 0x3c00000 };
    unsigned eax = 0, ecx = 0, edx = 0, unused;

    if (isa >= TENON_ISA_AVX2)
        __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused);
    if (isa >= TENON_ISA_AVX512)
        __get_cpuid_count(7, 0, &unused, &unused, &ecx, &edx);
    return (eax & VNNI_AND_BF16) | (ecx & VBMI_AND_VNNI) | (edx & AMX_AND_FP16);
}

uint64_t platform_enter_float_mode(bool flushes_subnormals)
{
    enum { STICKY_FLAGS = 0x3f, TRAPS_OFF = 0x1f80, FLUSH = 0x8040 };
    unsigned before = _mm_getcsr();

    platform_restore_float_mode((before & STICKY_FLAGS) | TRAPS_OFF |
                                (flushes_subnormals ? FLUSH : 0));
    return before;
}

void platform_restore_float_mode(uint64_t mode)
{
    if (_mm_getcsr() != mode)
        _mm_setcsr((unsigned)mode);
}

void platform_pause(void)
{
    _mm_pause();
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

uint64_t platform_isa_extras(G_GNUC_UNUSED TenonIsa isa)
{
    return (uint32_t)getauxval(AT_HWCAP) | getauxval(AT_HWCAP2) << 32;
}

TenonIsa platform_best_isa(void)
{
    return TENON_ISA_BASELINE;
}

uint64_t platform_enter_float_mode(bool flushes_subnormals)
{
    enum { FLUSH = 1 << 24 };
    uint64_t before;

    __asm__ volatile("mrs %0, fpcr" : "=r"(before));
    platform_restore_float_mode(flushes_subnormals ? FLUSH : 0);
    return before;
}

void platform_restore_float_mode(uint64_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

void platform_pause(void)
{
    __asm__ volatile("yield");
}
#else
#error "Tenon runs on x86-64 and AArch64"
#endif

size_t platform_n_cpus(void)
{
    cpu_set_t allowed;

    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return (size_t)CPU_COUNT(&allowed);
    return g_get_num_processors();
}

double platform_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static unsigned generation;

static void count_fork(void)
{
    generation++;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

unsigned platform_generation(void)
{
    return generation;
}

int platform_start_thread(pthread_t *out_thread, void *(*start)(void *), void *context)
{
    static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, SIGPROF};
    sigset_t blocked, callers;

    /* Those that a thread brings on itself stay open, for crash handlers and profilers. */
    sigfillset(&blocked);
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &callers);

    int error = pthread_create(out_thread, NULL, start, context);

    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    if (error == 0)
        pthread_setname_np(*out_thread, "tenon");
    return error;
}

char *platform_library_folder(void)
{
    Dl_info library;

    if (!dladdr((void *)platform_library_folder, &library) || !library.dli_fname)
        return NULL;

    g_autofree char *name = g_path_get_basename(library.dli_fname);
    g_autofree char *path = realpath(library.dli_fname, NULL);

    return path && g_str_has_prefix(name, "libtenon") ? g_path_get_dirname(path) : NULL;
}

typedef struct {
    uintptr_t code;
    char *id;
} BuildSearch;

static char *find_build_id(const char *notes, const ElfW(Phdr) * segment)
{
    size_t slack = MAX(segment->p_align, 4) - 1;

    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t start = (at + sizeof *note + note->n_namesz + slack) & ~slack;

        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
            memcmp(note + 1, "GNU", sizeof "GNU") == 0) {
            GString *id = g_string_new(NULL);

            for (size_t i = 0; i < note->n_descsz; i++)
                g_string_append_printf(id, "%02x", (guint8)notes[start + i]);
            return g_string_free(id, FALSE);
        }
        at = (start + note->n_descsz + slack) & ~slack;
    }
    return NULL;
}

static int search_object(struct dl_phdr_info *object, G_GNUC_UNUSED size_t size, void *context)
{
    const ElfW(Phdr) *first = object->dlpi_phdr, *end = first + object->dlpi_phnum;
    BuildSearch *search = context;
    bool has_code = false;

    for (const ElfW(Phdr) *segment = first; segment < end; segment++)
        has_code |= segment->p_type == PT_LOAD &&
                    search->code - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz;
    for (const ElfW(Phdr) *segment = first; has_code && segment < end; segment++)
        if (segment->p_type == PT_NOTE && !search->id)
            search->id =
                find_build_id((const char *)(object->dlpi_addr + segment->p_vaddr), segment);
    return has_code;
}

char *platform_build_id(const void *code)
{
    BuildSearch search = {(uintptr_t)code};

    dl_iterate_phdr(search_object, &search);
    return search.id;
}

const char *platform_library_flaw(const char *path)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return "it is not a regular file";

    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    size_t n_bytes = file ? g_mapped_file_get_length(file) : 0;
    const char *bytes = file ? g_mapped_file_get_contents(file) : NULL;
    const ElfW(Ehdr) *header = (const void *)bytes;
    ElfW(Phdr) segment;

    if (n_bytes < sizeof *header || memcmp(bytes, ELFMAG, SELFMAG) != 0 ||
        header->e_phentsize != sizeof segment || header->e_phoff > n_bytes)
        return NULL;
    for (size_t i = 0; i < MIN(header->e_phnum, (n_bytes - header->e_phoff) / sizeof segment);
         i++) {
        memcpy(&segment, bytes + header->e_phoff + i * sizeof segment, sizeof segment);
        if (segment.p_offset > n_bytes || segment.p_filesz > n_bytes - segment.p_offset)
            return "the file is cut short";
    }
    return NULL;
}

void platform_release_pages(const void *bytes, size_t n_bytes)
{
    size_t lead = (uintptr_t)bytes % (size_t)sysconf(_SC_PAGESIZE);

    madvise((char *)bytes - lead, lead + n_bytes, MADV_DONTNEED);
}

void *platform_map(size_t *n_bytes)
{
    size_t alignment = *n_bytes >= HUGE_PAGE / 2 ? HUGE_PAGE : (size_t)sysconf(_SC_PAGESIZE);
    size_t length = (MAX(*n_bytes, 1) + alignment - 1) / alignment * alignment;
    char *start =
        mmap(NULL, length + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (start == MAP_FAILED)
        return NULL;

    size_t lead = -(uintptr_t)start % alignment;

    if (lead > 0)
        munmap(start, lead);
    munmap(start + lead + length, alignment - lead);
    if (alignment == HUGE_PAGE)
        madvise(start + lead, length, MADV_HUGEPAGE);
    *n_bytes = length;
    return start + lead;
}

void platform_unmap(void *bytes, size_t n_bytes)
{
    munmap(bytes, n_bytes);
}

#define DESCRIPTORS "/proc/self/fd/"

int platform_open_unnamed(const char *folder)
{
    return access(DESCRIPTORS, X_OK) == 0 ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666)
                                          : -1;
}

bool platform_name_unnamed(int descriptor, const char *path)
{
    g_autofree char *link = g_strdup_printf(DESCRIPTORS "%d", descriptor);

    return linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}
