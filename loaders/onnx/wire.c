/* Unpacking protobuf messages while leaving their bulk in the file. */
#include "wire.h"

#include <stdlib.h>

static FieldResult take_varint(Span *rest, uint64_t *out_value)
{
    *out_value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        if (rest->n_bytes == 0)
            return FIELD_CUT_SHORT;

        uint8_t byte = *rest->bytes++;

        rest->n_bytes--;
        *out_value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return FIELD_READ;
    }
    return FIELD_INVALID;
}

FieldResult wire_take_field(Span *rest, Field *out_field)
{
    uint64_t tag = 0, n_bytes = 0;
    FieldResult result = rest->n_bytes == 0 ? FIELD_END : take_varint(rest, &tag);

    *out_field = (Field){tag >> 3, tag & 7};
    if (result != FIELD_READ)
        return result;
    switch (out_field->wire_type) {
    case WIRE_VARINT:
        return take_varint(rest, &n_bytes);
    case WIRE_BYTES:
        result = take_varint(rest, &n_bytes);
        break;
    case WIRE_64_BITS:
        n_bytes = 8;
        break;
    case WIRE_32_BITS:
        n_bytes = 4;
        break;
    default:
        return FIELD_INVALID;
    }
    out_field->payload = (Span){rest->bytes, n_bytes};
    if (result != FIELD_READ)
        return result;
    if (n_bytes > rest->n_bytes)
        return FIELD_CUT_SHORT;
    *rest = (Span){rest->bytes + n_bytes, rest->n_bytes - n_bytes};
    return FIELD_READ;
}

bool wire_next(Span *rest, unsigned number, Span *out_payload)
{
    for (Field field; wire_take_field(rest, &field) == FIELD_READ;) {
        if (field.number == number && field.wire_type == WIRE_BYTES) {
            *out_payload = field.payload;
            return true;
        }
    }
    return false;
}

Span wire_find(Span message, unsigned number)
{
    Span last = {0};

    while (wire_next(&message, number, &last))
        continue;
    return last;
}

/* Copies the fields that are not lifted to @kept, unless that is NULL, and counts their bytes. */
static bool keep_fields(Span rest, uint32_t lifted, uint8_t *kept, size_t *out_n_bytes)
{
    for (*out_n_bytes = 0;;) {
        const uint8_t *start = rest.bytes;
        Field field;
        FieldResult result = wire_take_field(&rest, &field);

        if (result != FIELD_READ)
            return result == FIELD_END;
        if (field.number < 32 && (lifted & LIFT(field.number)) && field.wire_type == WIRE_BYTES)
            continue;
        if (kept)
            memcpy(kept + *out_n_bytes, start, (size_t)(rest.bytes - start));
        *out_n_bytes += (size_t)(rest.bytes - start);
    }
}

typedef struct {
    const void *handle;
    bool lacks_memory;
} Heap;

static void *allocate(void *context, size_t n_bytes)
{
    enum { OVERHEAD_BYTES = 24 };
    Heap *heap = context;
    TenonStatus status = tenon_count_memory(heap->handle, n_bytes + OVERHEAD_BYTES);
    void *bytes = status == TENON_OK ? malloc(n_bytes) : NULL;

    heap->lacks_memory |= !bytes;
    return bytes;
}

static void release(G_GNUC_UNUSED void *context, void *bytes)
{
    free(bytes);
}

TenonStatus wire_unpack(const void *handle, const ProtobufCMessageDescriptor *descriptor,
                        Span message, uint32_t lifted, void *out_message)
{
    Heap heap = {handle};
    ProtobufCAllocator allocator = {allocate, release, &heap};
    uint8_t *kept = NULL;
    void *unpacked = NULL;
    size_t n_kept;

    if (keep_fields(message, lifted, NULL, &n_kept)) {
        if (n_kept == message.n_bytes)
            unpacked = protobuf_c_message_unpack(descriptor, &allocator, n_kept, message.bytes);
        else if ((kept = allocate(&heap, n_kept + 1)) &&
                 keep_fields(message, lifted, kept, &n_kept))
            unpacked = protobuf_c_message_unpack(descriptor, &allocator, n_kept, kept);
    }
    free(kept);
    memcpy(out_message, (void *)&unpacked, sizeof unpacked);
    if (unpacked)
        return TENON_OK;
    return tenon_fail(handle, heap.lacks_memory ? TENON_OUT_OF_MEMORY : TENON_MALFORMED_MODEL,
                      "a %s of %zu bytes %s", descriptor->short_name, message.n_bytes,
                      heap.lacks_memory ? "does not fit in memory" : "is damaged or cut short");
}

TenonStatus array_new(const void *handle, size_t n_items, size_t item_size, void *out_array)
{
    void *array = g_try_malloc0_n(n_items + 1, item_size);

    memcpy(out_array, (void *)&array, sizeof array);
    if (!array)
        return tenon_fail(handle, TENON_OUT_OF_MEMORY, "there is no memory for %zu items", n_items);
    return TENON_OK;
}

void message_free(void *message)
{
    protobuf_c_message_free_unpacked(message, NULL);
}

void message_clear(void *variable)
{
    message_free(*(void **)variable);
}
