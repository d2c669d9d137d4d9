/* Choosing among the builds of a kernel file, which meson compiles once for each instruction set.
 *
 * The file's header says `ISA_DECLARE(GemmKernels, gemm_kernels)`, the file defines
 * `const GemmKernels ISA_NAME(gemm_kernels) = {...}`, and an operator calls
 * `gemm_kernels(call->isa)->...`. */
#pragma once

#include <tenon/base.h>

#define ISA_JOIN(name, isa) name##_##isa
#define ISA_EXPAND_AND_JOIN(name, isa) ISA_JOIN(name, isa)
#define ISA_NAME(name) ISA_EXPAND_AND_JOIN(name, ISA)

#ifdef __x86_64__
#define ISA_DECLARE(Table, name)                                                                   \
    extern const Table name##_baseline, name##_avx2, name##_avx512;                                \
    static inline const Table *name(TenonIsa isa)                                                  \
    {                                                                                              \
        return isa == TENON_ISA_AVX512 ? &name##_avx512                                            \
               : isa == TENON_ISA_AVX2 ? &name##_avx2                                              \
                                       : &name##_baseline;                                         \
    }
#else
#define ISA_DECLARE(Table, name)                                                                   \
    extern const Table name##_baseline;                                                            \
    static inline const Table *name(TenonIsa isa)                                                  \
    {                                                                                              \
        (void)isa;                                                                                 \
        return &name##_baseline;                                                                   \
    }
#endif
