/* What a model may cost. A small file can name one part very often, or ask for much in few words,
 * so each stage before the run has an allowance that grows with the size of the model's files. */
#pragma once

#include "memory.h"

size_t allowance_for(const TenonRuntime *runtime, size_t n_model_bytes);

/* Fails with LIMIT_EXCEEDED. @stage is such as "loading". */
TenonStatus allowance_refuse(const TenonRuntime *runtime, size_t n_model_bytes, const char *stage);

/* A budget that is this thread's for a scope. */
typedef struct {
    Budget *budget, *outer;
    const TenonRuntime *runtime;
    size_t n_model_bytes;
} Allowance;

Allowance allowance_begin(const TenonRuntime *runtime, size_t n_model_bytes);
void allowance_raise(Allowance *allowance, size_t n_more_model_bytes);
void allowance_end(Allowance *allowance);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Allowance, allowance_end)

/* Yields @status, unless that followed from a spent allowance. */
TenonStatus allowance_explain(const Allowance *allowance, TenonStatus status, const char *stage);
