/* Choosing among the builds of the integer kernels. */
#include "std_ops/integer/kernels.h"

#ifdef __x86_64__

IntegerKernels integer_kernels(TenonIsa isa)
{
    if (isa == TENON_ISA_AVX512 && __builtin_cpu_supports("avx512vnni"))
        return INTEGER_BUILD(vnni);
    return isa == TENON_ISA_BASELINE ? INTEGER_BUILD(baseline) : INTEGER_BUILD(avx2);
}

#else

#include <sys/auxv.h>

IntegerKernels integer_kernels(TenonIsa isa)
{
    (void)isa;
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? INTEGER_BUILD(dotprod) : INTEGER_BUILD(baseline);
}

#endif
