/* The checks of `tenon conform`, in order. */
#include "conform/checks.h"

const Check checks[] = {
    {"bounds", check_bounds},
    {"inputs", check_inputs},
    {"written", check_written},
    {"shapes", check_shapes},
    {"determinism", check_determinism},
    {"traits", check_traits},
    {"rewrites", check_rewrites},
    {"outputs", check_outputs},
    {"threads", check_threads},
    {"sessions", check_sessions, true},
    {"packs", check_packs},
    {"override", check_override},
    {"empty", check_empty, true},
    {"refusals", check_refusals, true},
    {"resizing", check_resizing, true},
    {"allocations", check_allocations, true},
    {"leaks", check_leaks, true},
    {NULL},
};
