/* All that depends on the CPU or on Linux. */
#pragma once

#include <pthread.h> /* not GMutex, whose futexes ThreadSanitizer cannot see */
#include <tenon/base.h>

#ifdef __x86_64__
#define PLATFORM_ARCHITECTURE "x86_64"
#else
#define PLATFORM_ARCHITECTURE "aarch64"
#endif

/* The CPUs that this process may run on. */
size_t platform_n_cpus(void);

TenonIsa platform_best_isa(void);

/* Bits for the instructions beyond @isa that an operator may find, and pack its weights for. */
uint64_t platform_isa_extras(TenonIsa isa);

/* Rounds to nearest, with traps off and subnormals kept or flushed. Returns the mode to restore. */
uint64_t platform_enter_float_mode(bool flushes_subnormals);
void platform_restore_float_mode(uint64_t mode);

/* On CLOCK_MONOTONIC. */
double platform_seconds(void);

/* A number that is greater in the child of a fork(), where the parent's threads are gone. */
unsigned platform_generation(void);

/* Starts a thread that takes none of the host's signals. Returns 0 or an errno. */
int platform_start_thread(pthread_t *out_thread, void *(*start)(void *), void *context);

/* Tells the CPU that this thread is spinning. */
void platform_pause(void);

/* The folder of libtenon, to be freed; NULL if Tenon is linked into the program. */
char *platform_library_folder(void);

/* The ELF build id of the program or library that holds @code, as text to be freed; or NULL. */
char *platform_build_id(const void *code);

/* Why dlopen() would hang or crash on the file @path, or NULL if it can be left to judge. */
const char *platform_library_flaw(const char *path);

/* Gives back the memory under part of a read-only file mapping; it is read again on demand. */
void platform_release_pages(const void *bytes, size_t n_bytes);

/* Zeroed pages, huge ones if they are many, or NULL. Rounds *@n_bytes up to what there is. */
void *platform_map(size_t *n_bytes);
void platform_unmap(void *bytes, size_t n_bytes);

/* The descriptor of a new file in @folder that has no name, to write to; or -1 if there can be
 * none. The second gives it one, or returns false with errno set. */
int platform_open_unnamed(const char *folder);
bool platform_name_unnamed(int descriptor, const char *path);
