/* Writing TensorProto, TypeProto and ValueInfoProto. */
#include "write.h"

enum {
    VALUE_INFO_TYPE = 2,
    TYPE_OF_SEQUENCE = 4,
    TYPE_OF_MAP = 5,
    TYPE_OF_OPTIONAL = 9,
    CONTAINER_ITEM = 1,
    MAP_VALUE = 2,
};

/* Smaller tensors stay in the model, where shape inference can read them. */
#define MIN_EXTERNAL_BYTES 1024

static void require_dtype(Writer *writer, TenonDType dtype)
{
    writer_require_ir(writer, dtype >= TENON_U2         ? 13
                              : dtype >= TENON_F8E8M0   ? 12
                              : dtype >= TENON_F4E2M1   ? 11
                              : dtype >= TENON_U4       ? 10
                              : dtype >= TENON_F8E4M3FN ? 9
                                                        : 0);
}

static Rope *encode_header(const TenonTensor *tensor, const char *name)
{
    Onnx__TensorProto proto = ONNX__TENSOR_PROTO__INIT;
    Rope *rope = rope_new();

    proto.name = (char *)name;
    proto.n_dims = (size_t)tensor->rank;
    proto.dims = (int64_t *)tensor->dims;
    proto.has_data_type = true;
    proto.data_type = tensor->dtype;
    rope_add_fields(rope, &proto.base);
    return rope;
}

Rope *tensor_encode(const TenonTensor *tensor, const char *name)
{
    Rope *rope = encode_header(tensor, name);
    const TenonString *strings = tensor->data;

    if (tensor->dtype != TENON_STRING)
        rope_add_bytes(rope, TENSOR_RAW_DATA, (Span){tensor->data, tenon_tensor_n_bytes(tensor)});
    for (size_t i = 0; tensor->dtype == TENON_STRING && i < tensor->n_elements; i++)
        rope_add_bytes(rope, TENSOR_STRING_DATA,
                       (Span){(const uint8_t *)strings[i].bytes, strings[i].n_bytes});
    return rope;
}

static Onnx__StringStringEntryProto entry_of(const char *key, const char *value)
{
    Onnx__StringStringEntryProto entry = ONNX__STRING_STRING_ENTRY_PROTO__INIT;

    entry.key = (char *)key;
    entry.value = (char *)value;
    return entry;
}

static Rope *encode_external(Writer *writer, const TenonTensor *tensor, const char *name)
{
    Span data = {tensor->data, tenon_tensor_n_bytes(tensor)};
    size_t start = writer->n_data_bytes + -writer->n_data_bytes % DATA_ALIGNMENT;
    g_autofree char *offset = g_strdup_printf("%zu", start);
    g_autofree char *length = g_strdup_printf("%zu", data.n_bytes);
    Onnx__StringStringEntryProto entries[] = {entry_of("location", writer->data_name),
                                              entry_of("offset", offset),
                                              entry_of("length", length)};
    Onnx__StringStringEntryProto *list[] = {&entries[0], &entries[1], &entries[2]};
    Onnx__TensorProto proto = ONNX__TENSOR_PROTO__INIT;
    Rope *rope = encode_header(tensor, name);

    proto.n_external_data = G_N_ELEMENTS(list);
    proto.external_data = list;
    proto.has_data_location = true;
    proto.data_location = LOCATION_EXTERNAL;
    rope_add_fields(rope, &proto.base);
    g_array_append_val(writer->data, data);
    writer->n_data_bytes = start + data.n_bytes;
    return rope;
}

TenonStatus write_constant(Writer *writer, Rope *parent, unsigned number, const TenonValue *value,
                           const char *name)
{
    if (value->kind != TENON_TENSOR)
        return tenon_fail(writer->sink, TENON_UNSUPPORTED_TYPE,
                          "constant '%s' is a %s, but ONNX's constants are tensors", name,
                          tenon_graph_describe(writer->model, value));

    bool is_external = writer->data_name && value->dtype != TENON_STRING &&
                       tenon_tensor_n_bytes(value) >= MIN_EXTERNAL_BYTES;
    g_autoptr(Rope) tensor =
        is_external ? encode_external(writer, value, name) : tensor_encode(value, name);

    require_dtype(writer, value->dtype);
    rope_add_message(parent, number, tensor);
    return TENON_OK;
}

static void encode_tensor_type(const Writer *writer, Rope *rope, const TenonValue *type)
{
    Onnx__TensorShapeProto__Dimension dims[TENON_MAX_RANK], *list[TENON_MAX_RANK];
    Onnx__TensorShapeProto shape = ONNX__TENSOR_SHAPE_PROTO__INIT;
    Onnx__TypeProto__Tensor tensor = ONNX__TYPE_PROTO__TENSOR__INIT;
    Onnx__TypeProto proto = ONNX__TYPE_PROTO__INIT;

    for (int axis = 0; axis < type->rank; axis++) {
        onnx__tensor_shape_proto__dimension__init(&dims[axis]);
        dims[axis].has_dim_value = type->dims[axis] >= 0;
        dims[axis].dim_value = type->dims[axis];
        dims[axis].dim_param = (char *)tenon_graph_symbol_name(writer->model, type->dims[axis]);
        list[shape.n_dim++] = &dims[axis];
    }
    shape.dim = list;
    tensor.has_elem_type = true;
    tensor.elem_type = type->dtype;
    tensor.shape = type->rank >= 0 ? &shape : NULL;
    proto.tensor_type = &tensor;
    rope_add_fields(rope, &proto.base);
}

static void encode_container_type(Writer *writer, Rope *rope, const TenonValue *type)
{
    Onnx__TypeProto__Map map = ONNX__TYPE_PROTO__MAP__INIT;
    g_autoptr(Rope) container = rope_new();

    map.has_key_type = type->kind == TENON_MAP;
    map.key_type = type->dtype;
    rope_add_fields(container, &map.base);
    if (type->item_type)
        write_type(writer, container, map.has_key_type ? MAP_VALUE : CONTAINER_ITEM,
                   type->item_type);
    writer_require_ir(writer, type->kind == TENON_OPTIONAL ? 8 : 6);
    rope_add_message(rope,
                     type->kind == TENON_SEQUENCE ? TYPE_OF_SEQUENCE
                     : type->kind == TENON_MAP    ? TYPE_OF_MAP
                                                  : TYPE_OF_OPTIONAL,
                     container);
}

void write_type(Writer *writer, Rope *parent, unsigned number, const TenonValue *type)
{
    g_autoptr(Rope) rope = rope_new();

    require_dtype(writer, type->dtype);
    if (type->kind != TENON_TENSOR)
        encode_container_type(writer, rope, type);
    else if (type->dtype != TENON_NO_DTYPE)
        encode_tensor_type(writer, rope, type);
    if (rope_n_bytes(rope) > 0)
        rope_add_message(parent, number, rope);
}

void write_value_info(Writer *writer, Rope *parent, unsigned number, const char *name,
                      const TenonValue *type)
{
    Onnx__ValueInfoProto proto = ONNX__VALUE_INFO_PROTO__INIT;
    g_autoptr(Rope) rope = rope_new();

    proto.name = (char *)name;
    rope_add_fields(rope, &proto.base);
    write_type(writer, rope, VALUE_INFO_TYPE, type);
    rope_add_message(parent, number, rope);
}
