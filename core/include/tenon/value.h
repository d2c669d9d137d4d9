/* Element types, and the one struct for tensors, sequences, optionals, maps and their types. */
#ifndef TENON_VALUE_H
#define TENON_VALUE_H

#include <tenon/host.h>

/* Numbered as in ONNX. Types below 8 bits are packed, the first element in the lowest bits.
 * 48 to 63 are kept for block-quantised types. */
typedef enum TenonDType {
    TENON_NO_DTYPE = 0,
    TENON_F32 = 1,
    TENON_U8 = 2,
    TENON_I8 = 3,
    TENON_U16 = 4,
    TENON_I16 = 5,
    TENON_I32 = 6,
    TENON_I64 = 7,
    TENON_STRING = 8, /* TenonString */
    TENON_BOOL = 9,   /* one byte, 0 or 1 */
    TENON_F16 = 10,
    TENON_F64 = 11,
    TENON_U32 = 12,
    TENON_U64 = 13,
    TENON_C64 = 14,
    TENON_C128 = 15,
    TENON_BF16 = 16,
    TENON_F8E4M3FN = 17,
    TENON_F8E4M3FNUZ = 18,
    TENON_F8E5M2 = 19,
    TENON_F8E5M2FNUZ = 20,
    TENON_U4 = 21,
    TENON_I4 = 22,
    TENON_F4E2M1 = 23,
    TENON_F8E8M0 = 24,
    TENON_U2 = 25,
    TENON_I2 = 26,
    TENON_DTYPE_FORCE_32_BITS = 0x7fffffff
} TenonDType;

/* A set of element types, from up to eight of them. Join sets with `|`. */
#define TENON_DTYPES(...) TENON_DTYPES_OF_8_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0, 0)
#define TENON_DTYPES_OF_8_(a, b, c, d, e, f, g, h, ...)                                            \
    ((1ULL << (a) | 1ULL << (b) | 1ULL << (c) | 1ULL << (d) | 1ULL << (e) | 1ULL << (f) |          \
      1ULL << (g) | 1ULL << (h)) &                                                                 \
     ~1ULL)

#define TENON_FLOATS TENON_DTYPES(TENON_F16, TENON_BF16, TENON_F32, TENON_F64)
#define TENON_SIGNED TENON_DTYPES(TENON_I8, TENON_I16, TENON_I32, TENON_I64)
#define TENON_UNSIGNED TENON_DTYPES(TENON_U8, TENON_U16, TENON_U32, TENON_U64)
#define TENON_INTEGERS (TENON_SIGNED | TENON_UNSIGNED)
#define TENON_NUMBERS (TENON_FLOATS | TENON_INTEGERS)
/* Every type in this header, TENON_F32 to TENON_I2; none that a later release adds. */
#define TENON_ANY_DTYPE ((2ULL << TENON_I2) - 2)

/* An element of a string tensor. Those that Tenon hands out are followed by a NUL. */
typedef struct TenonString {
    const char *bytes;
    size_t n_bytes;
} TenonString;

typedef struct TenonDTypeInfo {
    const char *name;
    size_t n_bits;
} TenonDTypeInfo;

/* Name and width of @dtype: "undefined" and 0 for a number that is no element type. */
static inline TenonDTypeInfo tenon_dtype_info(TenonDType dtype)
{
    static const TenonDTypeInfo table[] = {
        {"undefined", 0},      {"float32", 32},   {"uint8", 8},
        {"int8", 8},           {"uint16", 16},    {"int16", 16},
        {"int32", 32},         {"int64", 64},     {"string", 8 * sizeof(TenonString)},
        {"bool", 8},           {"float16", 16},   {"float64", 64},
        {"uint32", 32},        {"uint64", 64},    {"complex64", 64},
        {"complex128", 128},   {"bfloat16", 16},  {"float8e4m3fn", 8},
        {"float8e4m3fnuz", 8}, {"float8e5m2", 8}, {"float8e5m2fnuz", 8},
        {"uint4", 4},          {"int4", 4},       {"float4e2m1", 4},
        {"float8e8m0", 8},     {"uint2", 2},      {"int2", 2},
    };

    return table[(size_t)dtype < sizeof table / sizeof *table ? (size_t)dtype : 0];
}

static inline const char *tenon_dtype_name(TenonDType dtype)
{
    return tenon_dtype_info(dtype).name;
}

/* Bytes an element; 0 for the types below 8 bits. */
static inline size_t tenon_dtype_size(TenonDType dtype)
{
    return tenon_dtype_info(dtype).n_bits / 8;
}

static inline bool tenon_dtype_in(TenonDType dtype, uint64_t set)
{
    return (size_t)dtype < 64 && (set >> dtype & 1) != 0;
}

typedef enum TenonKind {
    TENON_TENSOR = 0,
    TENON_SEQUENCE = 1, /* any number of items */
    TENON_OPTIONAL = 2, /* no item or one */
    TENON_MAP = 3,      /* two items: a vector of keys, and a vector of as many values */
    TENON_KIND_FORCE_32_BITS = 0x7fffffff
} TenonKind;

/* A rank or a dim that is not known yet. A dim below it is unknown too, but has a name: see
 * tenon_graph_symbol(). */
#define TENON_UNKNOWN (-1)

/* A value or, without data and items, the type of one. Tensors are row-major, and dense
 * unless they have a @pitch. To make your own, start with TENON_VALUE_INIT and set what applies. */
struct TenonValue {
    size_t struct_size;
    TenonKind kind;
    TenonDType dtype; /* of a tensor's elements or a map's keys */
    int rank;
    int device; /* where the data lives: 0 is the host's memory, and the only one so far */
    const int64_t *dims;
    size_t n_elements; /* filled in by Tenon; 0 while a dim is unknown */
    void *data;        /* aligned for its elements; NULL only while the content is unknown */

    const TenonValue *item_type; /* of a sequence's or optional's items, or a map's values */
    size_t n_items;
    const TenonValue *const *items;

    /* Tenon's hold on immutable content, which lets it share where it would else copy. Leave it
     * NULL, or pass it on with @data or @items that point into the value that it came from. */
    TenonOwner *owner;

    /* The elements from the start of one row, along the last axis, to that of the next; 0 for a
     * dense tensor. Only an operator's `pitched` inputs and outputs have one, from `prepare` on,
     * and what lies between their rows is not the operator's to read or write. Leave it 0 in what
     * you give to Tenon, which refuses any other. */
    size_t pitch;
};

#define TENON_VALUE_INIT .struct_size = sizeof(TenonValue)

/* The same struct, where it is known to hold a tensor. */
typedef TenonValue TenonTensor;

/* Whether @value is a tensor whose rank and dims are all known. */
static inline bool tenon_shape_is_known(const TenonValue *value)
{
    for (int axis = 0; axis < value->rank; axis++)
        if (value->dims[axis] < 0)
            return false;
    return value->kind == TENON_TENSOR && value->rank >= 0;
}

/* The elements from one row of @tensor, whose shape is known, to the next, even if it is dense. */
static inline size_t tenon_tensor_pitch(const TenonTensor *tensor)
{
    if (tensor->pitch != 0)
        return tensor->pitch;
    return tensor->rank > 0 ? (size_t)tensor->dims[tensor->rank - 1] : 1;
}

/* The size of the data of a dense tensor that came from Tenon. */
static inline size_t tenon_tensor_n_bytes(const TenonTensor *tensor)
{
    size_t n_bits = tenon_dtype_info(tensor->dtype).n_bits;

    return n_bits >= 8 ? tensor->n_elements * (n_bits / 8) : (tensor->n_elements * n_bits + 7) / 8;
}

/* Makes a value that owns its content: that of @like, or zeros to write over where @like has no
 * data. Free it with tenon_value_free(). Any thread. Fails with INVALID_ARGUMENT, OVERFLOW or
 * OUT_OF_MEMORY. */
TENON_MUST_USE static inline TenonStatus tenon_value_new(const void *handle, const TenonValue *like,
                                                         TenonValue **out_value)
{
    return tenon_host_(handle)->value_new(like, out_value);
}

/* Frees a value from tenon_value_new(), or NULL. */
static inline void tenon_value_free(TenonValue *value)
{
    if (value)
        tenon_host_(value->owner)->value_free(value);
}

#endif
