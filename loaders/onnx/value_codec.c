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

/* Starts zeroed. */
typedef struct {
    size_t n_items;
    TenonValue **items;
} Values;

static void values_clear(Values *values)
{
    for (size_t i = 0; i < values->n_items; i++)
        tenon_value_free(values->items[i]);
    g_free(values->items);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Values, values_clear)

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
                              Values *values)
{
    unsigned number = holders[item_type->kind].field;
    AUTO_MESSAGE Onnx__SequenceProto *proto = NULL;

    TENON_TRY(
        wire_unpack(handle, &onnx__sequence_proto__descriptor, message, LIFT(number), &proto));
    /* A TensorProto would parse too, its data as unknown fields. */
    if (proto->n_tensor_values || proto->n_sequence_values || proto->n_map_values ||
        proto->n_optional_values || proto->base.n_unknown_fields)
        return tenon_fail(handle, TENON_TYPE_MISMATCH,
                          "this is not the kind of sequence or optional that is wanted");

    size_t n_items = 0;

    for (Span rest = message, field; wire_next(&rest, number, &field);)
        n_items++;
    TENON_TRY(array_new(handle, n_items, sizeof(TenonValue *), &values->items));
    for (Span field; wire_next(&message, number, &field); values->n_items++)
        TENON_TRY(read_value(handle, field.bytes, field.n_bytes, item_type,
                             &values->items[values->n_items]));
    return TENON_OK;
}

/* A MapProto has a tensor for each value, where Tenon has one vector of them all. */
static TenonStatus join_scalars(const void *handle, const Values *scalars, TenonDType dtype,
                                TenonValue **out_vector)
{
    size_t size = tenon_dtype_size(dtype);
    g_autofree char *elements = NULL;

    TENON_TRY(array_new(handle, scalars->n_items, MAX(size, 1), &elements));
    for (size_t i = 0; i < scalars->n_items; i++) {
        const TenonValue *scalar = scalars->items[i];

        if (scalar->dtype != dtype || scalar->n_elements != 1 || size == 0)
            return tenon_fail(handle, TENON_TYPE_MISMATCH, "value %zu of a map is no single %s", i,
                              tenon_dtype_name(dtype));
        memcpy(elements + i * size, scalar->data, size);
    }
    return make_vector(handle, dtype, scalars->n_items, elements, out_vector);
}

static TenonStatus read_map(const void *handle, Span message, const TenonValue *type,
                            TenonValue **out_value)
{
    AUTO_MESSAGE Onnx__MapProto *proto = NULL;

    TENON_TRY(wire_unpack(handle, &onnx__map_proto__descriptor, message, 0, &proto));

    g_autofree TenonString *strings = NULL;
    g_auto(Values) scalars = {0};
    g_autoptr(TenonValue) keys = NULL, values = NULL;

    TENON_TRY(strings_of(handle, proto->string_keys, proto->n_string_keys, &strings));
    TENON_TRY(type->dtype == TENON_STRING
                  ? make_vector(handle, TENON_STRING, proto->n_string_keys, strings, &keys)
                  : make_vector(handle, TENON_I64, proto->n_keys, proto->keys, &keys));
    TENON_TRY(read_items(handle, span_of(proto->values), type->item_type, &scalars));
    TENON_TRY(join_scalars(handle, &scalars, type->item_type->dtype, &values));
    return make_container(handle, type, 2, (TenonValue *[]){keys, values}, out_value);
}

static TenonStatus read_value(const void *handle, const void *bytes, size_t n_bytes,
                              const TenonValue *type, TenonValue **out_value)
{
    Span message = {bytes, n_bytes};
    g_auto(Values) values = {0};
    g_auto(Tensor) tensor = {0};

    switch (type->kind) {
    case TENON_TENSOR:
        TENON_TRY(tensor_read(handle, NULL, message, &tensor));
        return tenon_value_new(handle, &tensor.value, out_value);
    case TENON_MAP:
        return read_map(handle, message, type, out_value);
    default:
        TENON_TRY(read_items(handle, message, type->item_type, &values));
        return make_container(handle, type, values.n_items, values.items, out_value);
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

    TENON_TRY(rope_check(handle, rope));
    TENON_TRY(make_vector(handle, TENON_U8, rope_n_bytes(rope), NULL, out_bytes));
    return rope_unroll(rope, copy_piece, &(char *){(*out_bytes)->data});
}

static TenonStatus write_items(const void *handle, const TenonValue *container, const char *name,
                               TenonValue **out_bytes)
{
    Onnx__SequenceProto proto = ONNX__SEQUENCE_PROTO__INIT;
    TenonKind kind = container->item_type->kind;
    g_auto(Values) encoded = {0};
    g_autofree ProtobufCBinaryData *fields = NULL;

    TENON_TRY(array_new(handle, container->n_items, sizeof *fields, &fields));
    TENON_TRY(array_new(handle, container->n_items, sizeof(TenonValue *), &encoded.items));
    for (size_t i = 0; i < container->n_items; i++, encoded.n_items++) {
        TENON_TRY(write_value(handle, container->items[i], NULL, &encoded.items[i]));
        fields[i] = field_of(encoded.items[i]);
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
    g_autofree TenonValue *scalars = NULL;
    g_autofree const TenonValue **items = NULL;

    TENON_TRY(array_new(handle, vector->n_elements, sizeof *scalars, &scalars));
    TENON_TRY(array_new(handle, vector->n_elements, sizeof(TenonValue *), &items));
    for (size_t i = 0; i < vector->n_elements; i++) {
        scalars[i] = (TenonValue){.dtype = vector->dtype, .n_elements = 1};
        scalars[i].data = (char *)vector->data + i * tenon_dtype_size(vector->dtype);
        items[i] = &scalars[i];
    }

    TenonValue sequence = {.item_type = vector, .n_items = vector->n_elements, .items = items};

    return write_items(handle, &sequence, NULL, out_bytes);
}

static TenonStatus write_map(const void *handle, const TenonValue *map, const char *name,
                             TenonValue **out_bytes)
{
    Onnx__MapProto proto = ONNX__MAP_PROTO__INIT;
    const TenonValue *keys = map->items[0];
    const TenonString *names = keys->data;
    g_autofree ProtobufCBinaryData *strings = NULL;
    g_autoptr(TenonValue) values = NULL;

    if (keys->dtype != TENON_STRING && keys->dtype != TENON_I64)
        return tenon_fail(handle, TENON_UNSUPPORTED_TYPE, "a map with %s keys cannot be written",
                          tenon_dtype_name(keys->dtype));
    TENON_TRY(write_scalars(handle, map->items[1], &values));
    proto.n_string_keys = keys->dtype == TENON_STRING ? keys->n_elements : 0;
    TENON_TRY(array_new(handle, proto.n_string_keys, sizeof *strings, &strings));
    for (size_t i = 0; i < proto.n_string_keys; i++)
        strings[i] = (ProtobufCBinaryData){names[i].n_bytes, (uint8_t *)names[i].bytes};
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
