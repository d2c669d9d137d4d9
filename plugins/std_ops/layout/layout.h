/* The rules of this folder. */
#pragma once

#include <tenon/plugin.h>

extern const TenonRule *const norm_sink_rules[];
extern const TenonRule *const reshape_rules[];
extern const TenonRule *const sink_rules[];
extern const TenonRule *const transpose_rules[];

/* A rule that has the name of its function. */
#define RULE(function, shown, when)                                                                \
    &(const TenonRule)                                                                             \
    {                                                                                              \
        TENON_RULE_INIT, .name = #function, .opcode = (shown), .phase = (when), .apply = function  \
    }
