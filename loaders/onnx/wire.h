/* Unpacking protobuf messages while leaving their bulk in the file.
 *
 * protobuf-c copies every `bytes` field. So the fields that lead to tensor data are *lifted*: cut
 * out before protobuf-c sees the message, and then visited where they lie. */
#pragma once

#include <glib.h>
#include <tenon/plugin.h>

#include "onnx.pb-c.h"
#include "schema.h"

typedef struct {
    const uint8_t *bytes; /* NULL for a field that is absent */
    size_t n_bytes;
} Span;

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };

typedef struct {
    uint64_t number;
    unsigned wire_type;
    Span payload; /* of WIRE_BYTES */
} Field;

typedef enum { FIELD_READ, FIELD_END, FIELD_CUT_SHORT, FIELD_INVALID } FieldResult;

/* Takes the first field off @rest. */
FieldResult wire_take_field(Span *rest, Field *out_field);

/* Takes fields off @rest up to the next with this @number, and yields that. */
bool wire_next(Span *rest, unsigned number, Span *out_payload);

/* The last field with this @number, which is the one that counts if it is not repeated. */
Span wire_find(Span message, unsigned number);

#define LIFT(number) (UINT32_C(1) << (number))

/* Unpacks all but the fields in the mask @lifted, and sets the pointer at @out_message. Fails with
 * MALFORMED_MODEL or OUT_OF_MEMORY. */
TenonStatus wire_unpack(const void *handle, const ProtobufCMessageDescriptor *descriptor,
                        Span message, uint32_t lifted, void *out_message);

/* Sets the pointer at @out_array to zeroed items, for g_free(). Fails with OUT_OF_MEMORY. */
TenonStatus array_new(const void *handle, size_t n_items, size_t item_size, void *out_array);

void message_free(void *message);

/* For a variable that holds the result of wire_unpack(). */
#define AUTO_MESSAGE __attribute__((cleanup(message_clear)))
void message_clear(void *variable);

static inline Span span_of(ProtobufCBinaryData field)
{
    return (Span){field.data, field.len};
}

static inline const char *text_of(const char *field)
{
    return field ? field : "";
}
