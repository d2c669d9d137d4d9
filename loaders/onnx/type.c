/* Reading TypeProto. */
#include "type.h"

static TenonStatus read_shape(TenonGraph *graph, const Onnx__TensorShapeProto *shape, Type *type)
{
    if (shape->n_dim > TENON_MAX_RANK)
        return tenon_fail(graph, TENON_LIMIT_EXCEEDED, "a type has rank %zu; the limit is %d",
                          shape->n_dim, TENON_MAX_RANK);
    for (size_t axis = 0; axis < shape->n_dim; axis++) {
        const Onnx__TensorShapeProto__Dimension *dim = shape->dim[axis];

        /* Exporters write -1 for "any". */
        if (dim->has_dim_value && dim->dim_value >= 0)
            type->dims[axis] = dim->dim_value;
        else if (*text_of(dim->dim_param))
            type->dims[axis] = tenon_graph_symbol(graph, dim->dim_param);
        else
            type->dims[axis] = TENON_UNKNOWN;
    }
    type->levels[0].rank = (int)shape->n_dim;
    type->levels[0].dims = type->dims;
    return TENON_OK;
}

static TenonStatus read_level(TenonGraph *graph, Span message, Type *type, size_t depth)
{
    if (depth == MAX_TYPE_DEPTH)
        return tenon_fail(graph, TENON_LIMIT_EXCEEDED, "a type nests deeper than %d",
                          MAX_TYPE_DEPTH);

    AUTO_MESSAGE Onnx__TypeProto *proto = NULL;
    TenonValue *level = &type->levels[depth];
    ProtobufCBinaryData item;

    TENON_TRY(wire_unpack(graph, &onnx__type_proto__descriptor, message, 0, &proto));
    *level = (TenonValue){TENON_VALUE_INIT, .rank = TENON_UNKNOWN};
    if (proto->has_opaque_type || proto->has_sparse_tensor_type)
        return tenon_fail(graph, TENON_UNSUPPORTED_TYPE,
                          "opaque and sparse types are not supported, though sparse constants are");

    if (proto->sequence_type) {
        level->kind = TENON_SEQUENCE;
        item = proto->sequence_type->elem_type;
    } else if (proto->optional_type) {
        level->kind = TENON_OPTIONAL;
        item = proto->optional_type->elem_type;
    } else if (proto->map_type) {
        level->kind = TENON_MAP;
        level->dtype = (TenonDType)proto->map_type->key_type;
        item = proto->map_type->value_type;
    } else {
        const Onnx__TypeProto__Tensor *tensor = proto->tensor_type;

        level->dtype = tensor ? (TenonDType)tensor->elem_type : TENON_NO_DTYPE;
        return depth == 0 && tensor && tensor->shape ? read_shape(graph, tensor->shape, type)
                                                     : TENON_OK;
    }
    level->item_type = level + 1;
    return read_level(graph, span_of(item), type, depth + 1);
}

TenonStatus type_read(TenonGraph *graph, Span message, Type *out_type)
{
    return read_level(graph, message, out_type, 0);
}
