/* Which builds of a kernel a test can run here. */
#pragma once

#include <tenon/base.h>

/* The CPU has this instruction set and all below it. */
static inline TenonIsa best_isa(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        return TENON_ISA_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return TENON_ISA_AVX2;
#endif
    return TENON_ISA_BASELINE;
}
