/* Reading TensorProto and SparseTensorProto. */
#include "tensor.h"

#include "common/lookalikes.h"

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

enum { SPARSE_VALUES = 1, SPARSE_INDICES = 2 };

#define MALFORMED(handle, tensor, format, ...)                                                     \
    tenon_fail(handle, TENON_MALFORMED_MODEL, "tensor '%s' " format, (tensor)->name, ##__VA_ARGS__)

void tensor_clear(Tensor *tensor)
{
    message_free(tensor->proto);
    tenon_value_free(tensor->made);
}

TenonStatus strings_of(const void *handle, const ProtobufCBinaryData *fields, size_t n_fields,
                       TenonString **out_strings)
{
    TENON_TRY(array_new(handle, n_fields, sizeof(TenonString), out_strings));
    for (size_t i = 0; i < n_fields; i++)
        (*out_strings)[i] = (TenonString){(const char *)fields[i].data, fields[i].len};
    return TENON_OK;
}

static TenonStatus set_shape(const void *handle, Tensor *tensor, size_t rank, const int64_t *dims)
{
    size_t n_elements = 1;

    if (rank > TENON_MAX_RANK)
        return tenon_fail(handle, TENON_LIMIT_EXCEEDED, "tensor '%s' has rank %zu; the limit is %d",
                          tensor->name, rank, TENON_MAX_RANK);
    for (size_t axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0 || __builtin_mul_overflow(n_elements, dims[axis], &n_elements) ||
            n_elements > SIZE_MAX / 256)
            return MALFORMED(handle, tensor, "cannot have %" PRId64 " as dim %zu", dims[axis],
                             axis);
        tensor->dims[axis] = dims[axis];
    }
    tensor->value.rank = (int)rank;
    tensor->value.dims = tensor->dims;
    tensor->value.n_elements = n_elements;
    return TENON_OK;
}

/* Gives the tensor data of its own: a copy of @data, or zeros. */
static TenonStatus make(const void *handle, Tensor *tensor, const void *data)
{
    tensor->value.data = (void *)data;
    tensor->value.owner = NULL;
    TENON_TRY(tenon_value_new(handle, &tensor->value, &tensor->made));
    tensor->value = *tensor->made;
    return TENON_OK;
}

static TenonStatus take_raw(const void *handle, Tensor *tensor, Span raw, TenonOwner *owner)
{
    size_t n_bytes = tenon_tensor_n_bytes(&tensor->value);

    if (raw.n_bytes != n_bytes || tensor->value.dtype == TENON_STRING)
        return MALFORMED(handle, tensor, "has %zu bytes of data for %zu elements of %s",
                         raw.n_bytes, tensor->value.n_elements,
                         tenon_dtype_name(tensor->value.dtype));
    if (tensor->value.dtype != TENON_BOOL) {
        tensor->value.data = (void *)raw.bytes;
        tensor->value.owner = owner;
        return TENON_OK;
    }
    TENON_TRY(make(handle, tensor, NULL));
    for (size_t i = 0; i < n_bytes; i++)
        ((uint8_t *)tensor->value.data)[i] = raw.bytes[i] != 0;
    return TENON_OK;
}

static const char *external_entry(const Tensor *tensor, const char *key)
{
    for (size_t i = 0; i < tensor->proto->n_external_data; i++)
        if (strcmp(text_of(tensor->proto->external_data[i]->key), key) == 0)
            return text_of(tensor->proto->external_data[i]->value);
    return NULL;
}

static bool external_size(const Tensor *tensor, const char *key, guint64 *size)
{
    const char *text = external_entry(tensor, key);

    return !text || g_ascii_string_to_unsigned(text, 10, 0, INT64_MAX, size, NULL);
}

static TenonStatus take_external(const void *handle, TenonSource *source, Tensor *tensor)
{
    const char *location = external_entry(tensor, "location");
    guint64 offset = 0, length = 0;
    TenonSource *file;

    if (!source)
        return MALFORMED(handle, tensor, "has external data, which only a model may have");
    if (!location || !*location || !external_size(tensor, "offset", &offset) ||
        !external_size(tensor, "length", &length))
        return MALFORMED(handle, tensor, "has no valid location, offset or length for its data");
    length = length ? length : tenon_tensor_n_bytes(&tensor->value);

    TENON_TRY(weights_file_open(source, location, &file));
    if (offset + length > file->n_bytes)
        return tenon_fail(
            handle, TENON_TRUNCATED_MODEL,
            "tensor '%s' ends at byte %" G_GUINT64_FORMAT
            " of '%s', which has only %zu: that file is cut short, or is another model's",
            tensor->name, offset + length, location, file->n_bytes);
    return take_raw(handle, tensor, (Span){file->bytes + offset, length}, file->owner);
}

typedef struct {
    size_t n_items;
    const void *items;
    size_t item_size;
    size_t n_used_bytes; /* of each item, from its low end */
} TypedField;

static TypedField typed_field(const Onnx__TensorProto *proto, TenonDType dtype)
{
    switch (dtype) {
    case TENON_F32:
    case TENON_C64:
        return (TypedField){proto->n_float_data, proto->float_data, 4, 4};
    case TENON_F64:
    case TENON_C128:
        return (TypedField){proto->n_double_data, proto->double_data, 8, 8};
    case TENON_I64:
        return (TypedField){proto->n_int64_data, proto->int64_data, 8, 8};
    case TENON_U32:
    case TENON_U64:
        return (TypedField){proto->n_uint64_data, proto->uint64_data, 8, tenon_dtype_size(dtype)};
    case TENON_STRING:
        return (TypedField){proto->n_string_data, NULL, 0, sizeof(TenonString)};
    default:
        return (TypedField){proto->n_int32_data, proto->int32_data, 4,
                            MAX(tenon_dtype_size(dtype), 1)};
    }
}

static TenonStatus take_typed(const void *handle, Tensor *tensor)
{
    TenonDType dtype = tensor->value.dtype;
    TypedField field = typed_field(tensor->proto, dtype);

    if (field.n_items * field.n_used_bytes != tenon_tensor_n_bytes(&tensor->value))
        return MALFORMED(handle, tensor, "has %zu values for %zu elements of %s", field.n_items,
                         tensor->value.n_elements, tenon_dtype_name(dtype));
    if (dtype == TENON_STRING) {
        g_autofree TenonString *strings = NULL;

        TENON_TRY(strings_of(handle, tensor->proto->string_data, field.n_items, &strings));
        return make(handle, tensor, strings);
    }
    if (field.item_size == field.n_used_bytes)
        return make(handle, tensor, field.items);

    TENON_TRY(make(handle, tensor, NULL));
    for (size_t i = 0; i < field.n_items; i++) {
        uint8_t *element = (uint8_t *)tensor->value.data + i * field.n_used_bytes;

        if (dtype == TENON_BOOL)
            *element = tensor->proto->int32_data[i] != 0;
        else
            memcpy(element, (const char *)field.items + i * field.item_size, field.n_used_bytes);
    }
    return TENON_OK;
}

TenonStatus tensor_read(const void *handle, TenonSource *source, Span message, Tensor *tensor)
{
    TENON_TRY(wire_unpack(handle, &onnx__tensor_proto__descriptor, message, LIFT(TENSOR_RAW_DATA),
                          &tensor->proto));

    const Onnx__TensorProto *proto = tensor->proto;

    tensor->name = text_of(proto->name);
    tensor->value = (TenonValue){TENON_VALUE_INIT, .dtype = (TenonDType)proto->data_type};
    if (!proto->has_data_type)
        return MALFORMED(handle, tensor, "has no element type");
    if (!tenon_dtype_in(tensor->value.dtype, TENON_ANY_DTYPE))
        return tenon_fail(handle, TENON_UNSUPPORTED_TYPE,
                          "tensor '%s' has the unknown element type %d", tensor->name,
                          proto->data_type);
    TENON_TRY(set_shape(handle, tensor, proto->n_dims, proto->dims));

    Span raw = wire_find(message, TENSOR_RAW_DATA);

    if (proto->data_location == LOCATION_EXTERNAL)
        return take_external(handle, source, tensor);
    if (raw.n_bytes > 0)
        return take_raw(handle, tensor, raw, source ? source->owner : NULL);
    return take_typed(handle, tensor);
}

/* Where value @index goes, from its flat position or its coordinates; false if nowhere. */
static bool locate(const TenonValue *dense, const TenonValue *indices, size_t index,
                   size_t *out_position)
{
    size_t n_coordinates = indices->rank == 2 ? (size_t)dense->rank : 1;

    *out_position = 0;
    for (size_t axis = 0; axis < n_coordinates; axis++) {
        size_t extent = indices->rank == 2 ? (size_t)dense->dims[axis] : dense->n_elements;
        uint64_t at;

        memcpy(&at, (const char *)indices->data + (index * n_coordinates + axis) * 8, sizeof at);
        if (at >= extent)
            return false;
        *out_position = *out_position * extent + at;
    }
    return true;
}

static void element_copy(const TenonValue *to, size_t to_index, const TenonValue *from,
                         size_t from_index)
{
    size_t n_bits = tenon_dtype_info(from->dtype).n_bits;
    size_t to_bit = to_index * n_bits, from_bit = from_index * n_bits;
    uint8_t *target = (uint8_t *)to->data + to_bit / 8;
    const uint8_t *source = (const uint8_t *)from->data + from_bit / 8;

    if (n_bits >= 8) {
        memcpy(target, source, n_bits / 8);
        return;
    }

    unsigned mask = (1U << n_bits) - 1;

    *target = (*target & ~(mask << to_bit % 8)) | (*source >> from_bit % 8 & mask) << to_bit % 8;
}

static TenonStatus scatter(const void *handle, Tensor *tensor, const TenonValue *values,
                           const TenonValue *indices)
{
    size_t position;
    size_t n_coordinates = indices->rank == 2 ? (size_t)tensor->value.rank : 1;

    if (indices->dtype != TENON_I64 || indices->n_elements != values->n_elements * n_coordinates)
        return MALFORMED(handle, tensor, "has %zu values, but %zu indices of %s",
                         values->n_elements, indices->n_elements, tenon_dtype_name(indices->dtype));
    TENON_TRY(make(handle, tensor, NULL));
    for (size_t i = 0; i < values->n_elements; i++) {
        if (!locate(&tensor->value, indices, i, &position))
            return MALFORMED(handle, tensor, "has an index out of range for value %zu", i);
        element_copy(&tensor->value, position, values, i);
    }
    if (values->dtype != TENON_STRING)
        return TENON_OK;

    /* The strings still point into @values. */
    TenonValue *borrower = g_steal_pointer(&tensor->made);
    TenonStatus status = make(handle, tensor, borrower->data);

    tenon_value_free(borrower);
    return status;
}

TenonStatus tensor_read_sparse(TenonSource *source, Span message, Tensor *tensor)
{
    AUTO_MESSAGE Onnx__SparseTensorProto *proto = NULL;
    g_auto(Tensor) values = {0};
    g_auto(Tensor) indices = {0};

    TENON_TRY(wire_unpack(source, &onnx__sparse_tensor_proto__descriptor, message,
                          LIFT(SPARSE_VALUES) | LIFT(SPARSE_INDICES), &proto));
    TENON_TRY(tensor_read(source, source, wire_find(message, SPARSE_VALUES), &values));
    TENON_TRY(tensor_read(source, source, wire_find(message, SPARSE_INDICES), &indices));
    tensor->proto = g_steal_pointer(&values.proto);
    tensor->name = values.name;
    tensor->value = (TenonValue){TENON_VALUE_INIT, .dtype = values.value.dtype};
    TENON_TRY(set_shape(source, tensor, proto->n_dims, proto->dims));
    return scatter(source, tensor, &values.value, &indices.value);
}
