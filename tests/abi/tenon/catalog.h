/* For hosts: what a runtime's plugins offer, and which of them serves an OpCode.
 *
 * Any thread. The runtime owns all that these functions return. */
#ifndef TENON_CATALOG_H
#define TENON_CATALOG_H

#include <tenon/runtime.h>

typedef struct TenonPluginInfo {
    size_t struct_size;
    const char *name;
    const char *path; /* NULL if it is linked in */
    TenonPluginRank rank;
    TenonStatus status; /* of loading it */
    const char *error;  /* why it did not load, or NULL */
    size_t n_ops;
    const TenonOp *const *ops;
    size_t n_rules;
    const TenonRule *const *rules;
    size_t n_loaders;
    const TenonLoader *const *loaders;
    size_t n_extensions;
    const char *const *extensions;
    size_t n_transforms;
    const TenonTransform *const *transforms;
} TenonPluginInfo;

/* Plugin @index in search order, opened if need be; NULL past the last. */
TENON_API const TenonPluginInfo *tenon_runtime_plugin(TenonRuntime *runtime, size_t index);

/* Candidate @index for @opcode, at any opset, in the order that they are asked; NULL past the
 * last. @out_plugin may be NULL. */
TENON_API const TenonOp *tenon_runtime_candidate(TenonRuntime *runtime, const char *opcode,
                                                 size_t index, const TenonPluginInfo **out_plugin);

/* The words and marks of a port in an operator's `signature`. */
enum {
    TENON_PORT_VALUE = 1 << 0,
    TENON_PORT_SHAPE = 1 << 1,
    TENON_PORT_PACKED = 1 << 2,
    TENON_PORT_IN_PLACE = 1 << 3,
    TENON_PORT_PITCHED = 1 << 4,
    TENON_PORT_OPTIONAL = 1 << 16,
    TENON_PORT_REPEATED = 1 << 17
};

/* One input or output in an operator's `signature`. */
typedef struct TenonPort {
    size_t struct_size;
    const char *name;
    uint64_t dtypes;     /* of the tensors that it takes */
    uint32_t containers; /* bit k: it takes values of the TenonKind k */
    uint32_t flags;
    char variable; /* 'A' to 'Z', or 0 */
} TenonPort;

/* One entry in an operator's `attributes`. */
typedef struct TenonAttrSpec {
    size_t struct_size;
    const char *name;
    const char *choices; /* "a|b", or NULL */
    TenonAttrKind kind;
    bool is_required;
} TenonAttrSpec;

/* What @op declares, parsed: entry @index; NULL past the last, or if @runtime lacks @op. */
TENON_API const TenonPort *tenon_runtime_op_input(TenonRuntime *runtime, const TenonOp *op,
                                                  size_t index);
TENON_API const TenonPort *tenon_runtime_op_output(TenonRuntime *runtime, const TenonOp *op,
                                                   size_t index);
TENON_API const TenonAttrSpec *tenon_runtime_op_attr(TenonRuntime *runtime, const TenonOp *op,
                                                     size_t index);

/* Another user's plugin that is asked before candidate @index only because it was found first: it
 * has the same priority, and some of the same opsets and input types. Else NULL. */
TENON_API const TenonPluginInfo *tenon_runtime_tied_with(TenonRuntime *runtime, const char *opcode,
                                                         size_t index);

#endif
