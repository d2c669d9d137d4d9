/* The numbers of the ONNX schema that both reading and writing need, beyond those in onnx.proto. */
#pragma once

#include <tenon/plugin.h>

/* The newest opset of the default domain whose changes the bundled operators follow. */
#define NEWEST_KNOWN_OPSET 27

/* The fields that are reached without protobuf-c: see wire.h and rope.h. */
enum {
    MODEL_GRAPH = 7,
    MODEL_OPSETS = 8,
    MODEL_PROPERTY = 14,
    MODEL_FUNCTION = 25,
    GRAPH_NODE = 1,
    GRAPH_INITIALIZER = 5,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    GRAPH_SPARSE_INITIALIZER = 15,
    FUNCTION_NODE = 7,
    FUNCTION_ATTRIBUTE = 11,
    NODE_ATTRIBUTE = 5,
    FIELD_TENSOR = 5,
    FIELD_GRAPH = 6,
    FIELD_STRINGS = 9,
    FIELD_TYPE = 14,
    FIELD_SPARSE_TENSOR = 22,
    TENSOR_STRING_DATA = 6,
    TENSOR_RAW_DATA = 9,
};

enum { LOCATION_EXTERNAL = 1 };

/* Of attributes. */
enum {
    TYPE_UNDEFINED = 0,
    TYPE_FLOAT = 1,
    TYPE_INT = 2,
    TYPE_STRING = 3,
    TYPE_TENSOR = 4,
    TYPE_GRAPH = 5,
    TYPE_FLOATS = 6,
    TYPE_INTS = 7,
    TYPE_STRINGS = 8,
    TYPE_SPARSE_TENSOR = 11,
    TYPE_TYPE = 13,
};

/* TYPE_UNDEFINED for a @kind that is no TenonAttrKind with contents. */
static inline int attribute_type_of(int64_t kind)
{
    static const int types[] = {
        [TENON_ATTR_INT] = TYPE_INT,       [TENON_ATTR_FLOAT] = TYPE_FLOAT,
        [TENON_ATTR_STRING] = TYPE_STRING, [TENON_ATTR_INTS] = TYPE_INTS,
        [TENON_ATTR_FLOATS] = TYPE_FLOATS, [TENON_ATTR_STRINGS] = TYPE_STRINGS,
        [TENON_ATTR_TENSOR] = TYPE_TENSOR, [TENON_ATTR_TYPE] = TYPE_TYPE,
        [TENON_ATTR_GRAPH] = TYPE_GRAPH,
    };

    return (uint64_t)kind < sizeof types / sizeof *types ? types[kind] : TYPE_UNDEFINED;
}
