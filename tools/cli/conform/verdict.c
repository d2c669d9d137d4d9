/* Doing a piece of work in a child process, so that a crash or a hang is one more way to fail. */
#include "conform/verdict.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conform/guard.h"

Verdict *verdict;

void *shared_alloc(size_t n_bytes)
{
    void *bytes =
        mmap(NULL, MAX(n_bytes, 1), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (bytes == MAP_FAILED)
        exit(cli_exit(TENON_OUT_OF_MEMORY));
    return bytes;
}

void verdict_fail(const char *format, ...)
{
    va_list arguments;

    if (atomic_exchange(&verdict->has_failed, true))
        return;
    va_start(arguments, format);
    vsnprintf(verdict->message, sizeof verdict->message, format, arguments);
    va_end(arguments);
}

static void record(TenonStatus status)
{
    if (status != TENON_OK && status != TENON_DECLINED)
        verdict_fail("%s (%s)", tenon_error_message(), tenon_status_name(status));
    verdict->applies = status != TENON_DECLINED;
    verdict->has_ended = true;
}

/* The handler is reset on entry, so the access that it returns to ends the process. */
static void on_fault(G_GNUC_UNUSED int number, siginfo_t *fault, G_GNUC_UNUSED void *context)
{
    guard_explain(fault->si_addr);
}

static void become_child(unsigned timeout_seconds)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_RESETHAND};

    sigaction(SIGSEGV, &action, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* What a plugin prints must not come between the lines of the report. */
    dup2(STDERR_FILENO, STDOUT_FILENO);
    alarm(timeout_seconds);
}

static void judge_ending(int status, unsigned timeout_seconds)
{
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        verdict_fail("it hung: it was stopped after %u seconds", timeout_seconds);
    else if (WIFSIGNALED(status))
        verdict_fail("it crashed: %s", strsignal(WTERMSIG(status)));
    else if (!verdict->has_ended || WEXITSTATUS(status) != 0)
        verdict_fail("it ended the process, with status %d", WEXITSTATUS(status));
}

void verdict_reach(TenonStatus (*work)(const void *context), const void *context,
                   unsigned timeout_seconds)
{
    if (!verdict)
        verdict = shared_alloc(sizeof *verdict);
    memset(verdict, 0, offsetof(Verdict, n_samples));
    if (timeout_seconds == 0) {
        record(work(context));
        return;
    }
    fflush(NULL);

    pid_t child = fork();
    int status = 0;

    if (child == 0) {
        become_child(timeout_seconds);
        record(work(context));
        fflush(NULL);
        _exit(EXIT_SUCCESS);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        verdict_fail("there is no child process to run it in: %s", g_strerror(errno));
    judge_ending(status, timeout_seconds);
}
