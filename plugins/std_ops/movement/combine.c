/* How an element that arrives joins the one already in its place. */
#include "std_ops/movement/combine.h"

#include <math.h>

#include "common/dtypes.h"

/* Sums and products are taken in Exact, where they cannot overflow undefinedly. */
#define DEFINE_COMBINE(tag, T, Exact, pick)                                                        \
    static void combine_##tag(Reduction reduction, size_t n, const void *src, void *dst,           \
                              size_t dst_step)                                                     \
    {                                                                                              \
        for (size_t i = 0; i < n; i++) {                                                           \
            T *a = (T *)((char *)dst + i * dst_step), b = ((const T *)src)[i];                     \
                                                                                                   \
            *a = reduction == REDUCE_ADD   ? (T)((Exact)(*a) + (Exact)b)                           \
                 : reduction == REDUCE_MUL ? (T)((Exact)(*a) * (Exact)b)                           \
                                           : (pick);                                               \
        }                                                                                          \
    }

#define IS_BETTER (reduction == REDUCE_MAX ? b > *a : b < *a)
#define DEFINE_INTEGER(tag, T, dtype) DEFINE_COMBINE(tag, T, uint64_t, IS_BETTER ? b : *a)
#define DEFINE_REAL(tag, T, dtype) DEFINE_COMBINE(tag, T, T, IS_BETTER || isnan(b) ? b : *a)
FOR_EACH_INTEGER_TYPE(DEFINE_INTEGER)
FOR_EACH_REAL_TYPE(DEFINE_REAL)
DEFINE_COMBINE(c64, float _Complex, float _Complex, *a)
DEFINE_COMBINE(c128, double _Complex, double _Complex, *a)

static void combine_bool(Reduction reduction, size_t n, const void *src, void *dst, size_t dst_step)
{
    combine_u8(reduction == REDUCE_ADD ? REDUCE_MAX : reduction, n, src, dst, dst_step);
}

TenonStatus combine_find(const TenonCall *call, TenonDType dtype, Reduction reduction,
                         Combine *out_combine)
{
#define ENTRY(tag, T, dtype) [dtype] = combine_##tag,
    static const Combine table[N_DTYPES] = {[TENON_BOOL] = combine_bool,
                                            [TENON_C64] = combine_c64,
                                            [TENON_C128] = combine_c128,
                                            FOR_EACH_NUMBER_TYPE(ENTRY)};
    bool compares = reduction == REDUCE_MAX || reduction == REDUCE_MIN;

    if (!table[dtype] || (compares && (dtype == TENON_C64 || dtype == TENON_C128)))
        return tenon_fail(call, TENON_UNSUPPORTED_TYPE, "cannot %s elements of type %s",
                          compares ? "compare" : "do arithmetic on", tenon_dtype_name(dtype));
    *out_combine = table[dtype];
    return TENON_OK;
}
