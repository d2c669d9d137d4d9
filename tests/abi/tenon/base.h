/* Status codes, limits and compiler glue that every other Tenon header builds on.
 *
 * In all of them, a name that ends in an underscore is the header's own, and may change. */
#ifndef TENON_BASE_H
#define TENON_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TENON_EXTERN extern "C"
#else
#define TENON_EXTERN extern
#endif

#define TENON_API TENON_EXTERN __attribute__((visibility("default")))
#define TENON_MUST_USE __attribute__((warn_unused_result))
#define TENON_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Whether the struct at @pointer, which may come from an older header, has @field. */
#define TENON_HAS(pointer, field) ((pointer)->struct_size > offsetof(__typeof__(*(pointer)), field))

/* The most axes that a tensor has. */
#define TENON_MAX_RANK 16

/* What a call came to. A failure also leaves a message: see tenon_error_message(). */
typedef enum TenonStatus {
    TENON_OK = 0,
    TENON_INVALID_ARGUMENT = 1,
    TENON_FILE_NOT_FOUND = 2,
    TENON_FILE_ERROR = 3,      /* it exists but cannot be read or written */
    TENON_EMPTY_FILE = 4,      /* no bytes at all */
    TENON_UNKNOWN_FORMAT = 5,  /* no loader recognises the content */
    TENON_TRUNCATED_MODEL = 6, /* a known format that ends too soon */
    TENON_MALFORMED_MODEL = 7,
    TENON_GRAPH_CYCLE = 8,
    TENON_UNDEFINED_OPERAND = 9,
    TENON_INVALID_GRAPH = 10, /* an operand defined twice, the wrong number of inputs... */
    TENON_UNSUPPORTED_OPERATOR = 11,
    TENON_UNSUPPORTED_TYPE = 12,
    TENON_INVALID_ATTRIBUTE = 13,
    TENON_TYPE_MISMATCH = 14,
    TENON_SHAPE_MISMATCH = 15,
    TENON_SHAPE_NOT_INFERABLE = 16,
    TENON_INVALID_DATA = 17, /* an element that cannot be: an index out of range, a zero divisor */
    TENON_NOT_FOUND = 18,    /* a name */
    TENON_OUT_OF_MEMORY = 19,
    TENON_LIMIT_EXCEEDED = 20,
    TENON_OVERFLOW = 21,
    TENON_PLUGIN_ERROR = 22, /* a plugin does not load, or breaks its contract */
    TENON_ABI_MISMATCH = 23,
    TENON_CANCELLED = 24,
    TENON_INTERNAL = 25,
    TENON_BUSY = 26, /* the session is running */
    TENON_TIMED_OUT = 27,
    TENON_CORRUPT_ENGINE = 28, /* an engine file is damaged or cut short */
    TENON_REFIT_MISMATCH = 29, /* a new weight has the wrong name, type or shape */
    /* From a plugin's callback alone, and no failure: "not mine, ask the next". */
    TENON_DECLINED = 100,
    TENON_STATUS_FORCE_32_BITS = 0x7fffffff
} TenonStatus;

/* Returns from the calling function unless @expression is TENON_OK. */
#define TENON_TRY(expression)                                                                      \
    do {                                                                                           \
        TenonStatus tenon_tried_ = (expression);                                                   \
        if (tenon_tried_ != TENON_OK)                                                              \
            return tenon_tried_;                                                                   \
    } while (0)

/* The instruction set that kernels may use: the CPU's best, unless the host has capped it. */
typedef enum TenonIsa {
    TENON_ISA_BASELINE = 0,
    TENON_ISA_AVX2 = 1,   /* with FMA and F16C */
    TENON_ISA_AVX512 = 2, /* F, BW, DQ and VL */
    TENON_ISA_FORCE_32_BITS = 0x7fffffff
} TenonIsa;

typedef struct TenonAttr TenonAttr;
typedef struct TenonCall TenonCall;
typedef struct TenonGraph TenonGraph;
typedef struct TenonHost TenonHost;
typedef struct TenonLoader TenonLoader;
typedef struct TenonNode TenonNode;
typedef struct TenonOp TenonOp;
typedef struct TenonOperand TenonOperand;
typedef struct TenonOwner TenonOwner;
typedef struct TenonPlugin TenonPlugin;
typedef struct TenonRule TenonRule;
typedef struct TenonSink TenonSink;
typedef struct TenonSource TenonSource;
typedef struct TenonTransform TenonTransform;
typedef struct TenonValue TenonValue;

#endif
