/* Element types in groups: as lists to stamp out typed loops from, with an X(tag, C type,
 * TenonDType) for each type, and as sets. */
#pragma once

#include <tenon/plugin.h>

#define FOR_EACH_SIGNED_TYPE(X)                                                                    \
    X(i8, int8_t, TENON_I8)                                                                        \
    X(i16, int16_t, TENON_I16)                                                                     \
    X(i32, int32_t, TENON_I32)                                                                     \
    X(i64, int64_t, TENON_I64)

#define FOR_EACH_UNSIGNED_TYPE(X)                                                                  \
    X(u8, uint8_t, TENON_U8)                                                                       \
    X(u16, uint16_t, TENON_U16)                                                                    \
    X(u32, uint32_t, TENON_U32)                                                                    \
    X(u64, uint64_t, TENON_U64)

/* The floats that C computes in. Narrower ones are widened first: see lower_widen(). */
#define FOR_EACH_REAL_TYPE(X)                                                                      \
    X(f32, float, TENON_F32)                                                                       \
    X(f64, double, TENON_F64)

#define FOR_EACH_INTEGER_TYPE(X) FOR_EACH_SIGNED_TYPE(X) FOR_EACH_UNSIGNED_TYPE(X)
#define FOR_EACH_NUMBER_TYPE(X) FOR_EACH_REAL_TYPE(X) FOR_EACH_INTEGER_TYPE(X)

/* The length of a table indexed by TenonDType. */
#define N_DTYPES (TENON_I2 + 1)

#define BOOLS TENON_DTYPES(TENON_BOOL)
#define BYTE_DTYPES TENON_DTYPES(TENON_U8, TENON_I8)
#define NARROW_FLOATS TENON_DTYPES(TENON_F16, TENON_BF16)
#define FLOATS_UP_TO_F32 TENON_DTYPES(TENON_F16, TENON_BF16, TENON_F32)
#define FLOAT8_DTYPES                                                                              \
    TENON_DTYPES(TENON_F8E4M3FN, TENON_F8E4M3FNUZ, TENON_F8E5M2, TENON_F8E5M2FNUZ, TENON_F8E8M0)
#define SUB_BYTE_DTYPES TENON_DTYPES(TENON_U4, TENON_I4, TENON_F4E2M1, TENON_U2, TENON_I2)
#define SUB_BYTE_INTEGERS TENON_DTYPES(TENON_U4, TENON_I4, TENON_U2, TENON_I2)
