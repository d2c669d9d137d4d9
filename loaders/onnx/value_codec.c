/* Single values as ONNX's `.pb` files hold them. */
#include "loader.h"
#include "tensor.h"
#include "write.h"

/* For each TenonKind, how a SequenceProto or OptionalProto holds items of that kind. */
static const struct {
    int32_t elem_type;
    unsigned field;
} holders[] = {
    [TENON_TENSOR] = {1, 3},
    [TENON_SEQUENCE] = {3, 5},
    [TENON_MAP] = {4, 6},
    [TENON_OPTIONAL] = {5, 7},
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonValue, tenon_value_free)

static GPtrArray *values_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)tenon_value_free);
}

static TenonStatus make_vector(const void *handle, TenonDType dtype, size_t n_elements,
                               const void *data, TenonValue **out_value)
{
    int64_t length = (int64_t)n_elements;
    TenonValue like = {TENON_VALUE_INIT, .dtype = dtype, .rank = 1, .dims = &length,
                       .data = (void *)data};

    return tenon_value_new(handle, &like, out_value);
}

static TenonStatus make_container(const void *handle, const TenonValue *type, size_t n_items,
                                  const void *items, TenonValue **out_value)
{
    TenonValue like = {TENON_VALUE_INIT,   .kind = type->kind,           .dtype = type->dtype,
                       .n_items = n_items, .item_type = type->item_type, .items = items};

    return tenon_value_new(handle, &like, out_value);
}

static TenonStatus read_value(const void *handle, const void *bytes, size_t n_bytes,
                              const TenonValue *type, TenonValue **out_value);

static TenonStatus read_items(const void *handle, Span message, const TenonValue *item_type,
                              GPtrArray *items)
{
    AUTO_MESSAGE Onnx__SequenceProto *proto = wire_unpack(
        handle, &onnx__sequence_proto__descriptor, message, LIFT(holders[item_type->kind].field));

    if (!proto)
        return TENON_MALFORMED_MODEL;
    /* A TensorProto would parse too, its data as unknown fields. */
    if (proto->n_tensor_values || proto->n_sequence_values || proto->n_map_values ||
        proto->n_optional_values || proto->base.n_unknown_fields)
        return tenon_fail(handle, TENON_TYPE_MISMATCH,
                          "this is not the kind of sequence or optional that is wanted");
    for (Span field; wire_next(&message, holders[item_type->kind].field, &field);) {
        TenonValue *item;

        TENON_TRY(read_value(handle, field.bytes, field.n_bytes, item_type, &item));
        g_ptr_array_add(items, item);
    }
    return TENON_OK;
}

/* A MapProto has a tensor for each value, where Tenon has one vector of them all. */
static TenonStatus join_scalars(const void *handle, const GPtrArray *scalars, TenonDType dtype,
                                TenonValue **out_vector)
{
    size_t size = tenon_dtype_size(dtype);
    g_autofree char *elements = g_malloc_n(scalars->len, size);

    for (guint i = 0; i < scalars->len; i++) {
        const TenonValue *scalar = scalars->pdata[i];

        if (scalar->dtype != dtype || scalar->n_elements != 1 || size == 0)
            return tenon_fail(handle, TENON_TYPE_MISMATCH, "value %u of a map is no single %s", i,
                              tenon_dtype_name(dtype));
        memcpy(elements + i * size, scalar->data, size);
    }
    return make_vector(handle, dtype, scalars->len, elements, out_vector);
}

static TenonStatus read_map(const void *handle, Span message, const TenonValue *type,
                            TenonValue **out_value)
{
    AUTO_MESSAGE Onnx__MapProto *proto =
        wire_unpack(handle, &onnx__map_proto__descriptor, message, 0);

    if (!proto)
        return TENON_MALFORMED_MODEL;

    g_autofree TenonString *strings = strings_of(proto->string_keys, proto->n_string_keys);
    g_autoptr(GPtrArray) scalars = values_new();
    g_autoptr(TenonValue) keys = NULL, values = NULL;

    TENON_TRY(type->dtype == TENON_STRING
                  ? make_vector(handle, TENON_STRING, proto->n_string_keys, strings, &keys)
                  : make_vector(handle, TENON_I64, proto->n_keys, proto->keys, &keys));
    TENON_TRY(read_items(handle, span_of(proto->values), type->item_type, scalars));
    TENON_TRY(join_scalars(handle, scalars, type->item_type->dtype, &values));
    return make_container(handle, type, 2, (TenonValue *[]){keys, values}, out_value);
}

static TenonStatus read_value(const void *handle, const void *bytes, size_t n_bytes,
                              const TenonValue *type, TenonValue **out_value)
{
    Span message = {bytes, n_bytes};
    g_autoptr(GPtrArray) items = values_new();
    g_auto(Tensor) tensor = {0};

    switch (type->kind) {
    case TENON_TENSOR:
        TENON_TRY(tensor_read(handle, NULL, message, &tensor));
        return tenon_value_new(handle, &tensor.value, out_value);
    case TENON_MAP:
        return read_map(handle, message, type, out_value);
    default:
        TENON_TRY(read_items(handle, message, type->item_type, items));
        return make_container(handle, type, items->len, items->pdata, out_value);
    }
}

static TenonStatus write_value(const void *handle, const TenonValue *value, const char *name,
                               TenonValue **out_bytes);

static TenonStatus pack(const void *handle, const ProtobufCMessage *message, TenonValue **out_bytes)
{
    size_t n_bytes = protobuf_c_message_get_packed_size(message);

    TENON_TRY(make_vector(handle, TENON_U8, n_bytes, NULL, out_bytes));
    protobuf_c_message_pack(message, (*out_bytes)->data);
    return TENON_OK;
}

static ProtobufCBinaryData field_of(const TenonValue *tensor)
{
    return (ProtobufCBinaryData){tenon_tensor_n_bytes(tensor), tensor->data};
}

static ProtobufCBinaryData *string_fields(const TenonValue *tensor, size_t *out_n_fields)
{
    const TenonString *strings = tensor->data;
    size_t n_fields = *out_n_fields = tensor->dtype == TENON_STRING ? tensor->n_elements : 0;
    ProtobufCBinaryData *fields = g_new(ProtobufCBinaryData, n_fields);

    for (size_t i = 0; i < n_fields; i++)
        fields[i] = (ProtobufCBinaryData){strings[i].n_bytes, (uint8_t *)strings[i].bytes};
    return fields;
}

static TenonStatus copy_piece(void *cursor, Span piece)
{
    memcpy(*(char **)cursor, piece.bytes, piece.n_bytes);
    *(char **)cursor += piece.n_bytes;
    return TENON_OK;
}

static TenonStatus write_tensor(const void *handle, const TenonValue *tensor, const char *name,
                                TenonValue **out_bytes)
{
    g_autoptr(Rope) rope = tensor_encode(tensor, name);

    TENON_TRY(make_vector(handle, TENON_U8, rope_n_bytes(rope), NULL, out_bytes));
    return rope_unroll(rope, copy_piece, &(char *){(*out_bytes)->data});
}

static TenonStatus write_items(const void *handle, const TenonValue *container, const char *name,
                               TenonValue **out_bytes)
{
    Onnx__SequenceProto proto = ONNX__SEQUENCE_PROTO__INIT;
    TenonKind kind = container->item_type->kind;
    g_autoptr(GPtrArray) encoded = values_new();
    g_autofree ProtobufCBinaryData *fields = g_new(ProtobufCBinaryData, container->n_items);

    for (size_t i = 0; i < container->n_items; i++) {
        TenonValue *bytes;

        TENON_TRY(write_value(handle, container->items[i], NULL, &bytes));
        g_ptr_array_add(encoded, bytes);
        fields[i] = field_of(bytes);
    }
    proto.name = (char *)name;
    proto.has_elem_type = true;
    proto.elem_type = holders[kind].elem_type;
    proto.tensor_values = proto.sequence_values = proto.map_values = proto.optional_values = fields;
    *(kind == TENON_TENSOR     ? &proto.n_tensor_values
      : kind == TENON_SEQUENCE ? &proto.n_sequence_values
      : kind == TENON_MAP      ? &proto.n_map_values
                               : &proto.n_optional_values) = container->n_items;
    return pack(handle, &proto.base, out_bytes);
}

static TenonStatus write_scalars(const void *handle, const TenonValue *vector,
                                 TenonValue **out_bytes)
{
    g_autofree TenonValue *scalars = g_new(TenonValue, vector->n_elements);
    g_autofree const TenonValue **items = g_new(const TenonValue *, vector->n_elements);
    TenonValue sequence = {.item_type = vector, .n_items = vector->n_elements, .items = items};

    for (size_t i = 0; i < vector->n_elements; i++) {
        scalars[i] = (TenonValue){.dtype = vector->dtype, .n_elements = 1};
        scalars[i].data = (char *)vector->data + i * tenon_dtype_size(vector->dtype);
        items[i] = &scalars[i];
    }
    return write_items(handle, &sequence, NULL, out_bytes);
}

static TenonStatus write_map(const void *handle, const TenonValue *map, const char *name,
                             TenonValue **out_bytes)
{
    Onnx__MapProto proto = ONNX__MAP_PROTO__INIT;
    const TenonValue *keys = map->items[0];
    g_autofree ProtobufCBinaryData *strings = string_fields(keys, &proto.n_string_keys);
    g_autoptr(TenonValue) values = NULL;

    if (keys->dtype != TENON_STRING && keys->dtype != TENON_I64)
        return tenon_fail(handle, TENON_UNSUPPORTED_TYPE, "a map with %s keys cannot be written",
                          tenon_dtype_name(keys->dtype));
    TENON_TRY(write_scalars(handle, map->items[1], &values));
    proto.name = (char *)name;
    proto.has_key_type = true;
    proto.key_type = keys->dtype;
    proto.string_keys = strings;
    proto.n_keys = keys->n_elements - proto.n_string_keys;
    proto.keys = keys->data;
    proto.has_values = true;
    proto.values = field_of(values);
    return pack(handle, &proto.base, out_bytes);
}

static TenonStatus write_value(const void *handle, const TenonValue *value, const char *name,
                               TenonValue **out_bytes)
{
    switch (value->kind) {
    case TENON_TENSOR:
        return write_tensor(handle, value, name, out_bytes);
    case TENON_MAP:
        return write_map(handle, value, name, out_bytes);
    default:
        return write_items(handle, value, name, out_bytes);
    }
}

const TenonValueCodec onnx_value_codec = {sizeof(TenonValueCodec), read_value, write_value};
