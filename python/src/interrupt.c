/* Ctrl-C during a run. Python's handler only leaves a note for the main thread, which is busy, so
 * ours stands in front of it for that time and cancels the run. */
#include "native.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

static _Atomic(TenonSession *) watched;
static atomic_int n_handlers_running;
static atomic_bool was_interrupted;
static struct sigaction pythons;

static void on_interrupt(int number)
{
    n_handlers_running++;

    TenonSession *session = watched;

    pythons.sa_handler(number);
    was_interrupted = true;
    if (session)
        tenon_session_cancel(session);
    n_handlers_running--;
}

static bool can_stand_in_front(void)
{
    return !watched && sigaction(SIGINT, NULL, &pythons) == 0 && !(pythons.sa_flags & SA_SIGINFO) &&
           pythons.sa_handler != SIG_DFL && pythons.sa_handler != SIG_IGN;
}

TenonStatus run_interruptibly(TenonSession *session, bool *out_was_interrupted)
{
    *out_was_interrupted = false;
    if (!can_stand_in_front())
        return tenon_session_run(session);

    struct sigaction ours = pythons;

    ours.sa_handler = on_interrupt;
    was_interrupted = false;
    watched = session;
    sigaction(SIGINT, &ours, NULL);

    TenonStatus status = tenon_session_run(session);

    sigaction(SIGINT, &pythons, NULL);
    watched = NULL;
    /* The signal may have gone to another thread, which must be done with the session. */
    while (n_handlers_running > 0)
        sched_yield();
    *out_was_interrupted = was_interrupted;
    return status;
}
