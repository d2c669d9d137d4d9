/* For LD_PRELOAD: interrupts a program in the middle of its writing.
 *
 * FAULT_SIGNAL is raised at call number FAULT_COUNT of FAULT_CALL, which is fwrite or rename. With
 * FAULT_NAMED, the file system has no files without a name; with FAULT_MODES, it refuses to
 * change permissions. */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static void count_call(const char *name)
{
    static long n_calls;
    const char *call = getenv("FAULT_CALL"), *count = getenv("FAULT_COUNT");
    const char *number = getenv("FAULT_SIGNAL");

    if (call && count && number && strcmp(call, name) == 0 && ++n_calls == strtol(count, NULL, 10))
        kill(getpid(), (int)strtol(number, NULL, 10));
}

size_t fwrite(const void *items, size_t size, size_t n_items, FILE *file)
{
    size_t n_written = NEXT(fwrite)(items, size, n_items / 2, file);

    if (fileno(file) > STDERR_FILENO && fflush(file) == 0)
        count_call("fwrite");
    return n_written +
           NEXT(fwrite)((const char *)items + n_written * size, size, n_items - n_written, file);
}

int rename(const char *from, const char *to)
{
    int result = NEXT(rename)(from, to);

    count_call("rename");
    return result;
}

/* Tenon names such files through /proc, and so does without them if that is missing. */
int access(const char *path, int mode)
{
    if (getenv("FAULT_NAMED") && strncmp(path, "/proc/", strlen("/proc/")) == 0) {
        errno = ENOENT;
        return -1;
    }
    return NEXT(access)(path, mode);
}

int fchmod(int descriptor, mode_t mode)
{
    if (getenv("FAULT_MODES")) {
        errno = EPERM;
        return -1;
    }
    return NEXT(fchmod)(descriptor, mode);
}
