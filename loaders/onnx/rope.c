/* Packing protobuf messages without copying their bulk. */
#include "rope.h"

enum { FIRST_ROOM = 128 };

typedef struct {
    size_t offset; /* where it goes among the rope's own bytes */
    Span bytes;
} Loan;

struct Rope {
    uint8_t *own;
    Loan *loans;
    size_t n_own_bytes, n_lent_bytes, n_loans;
    size_t own_room, loan_room; /* in bytes */
    bool lacks_memory;
};

Rope *rope_new(void)
{
    return g_memdup2(&(Rope){g_malloc(FIRST_ROOM), .own_room = FIRST_ROOM}, sizeof(Rope));
}

void rope_free(Rope *rope)
{
    g_free(rope->own);
    g_free(rope->loans);
    g_free(rope);
}

TenonStatus rope_check(const void *handle, const Rope *rope)
{
    if (rope->lacks_memory)
        return tenon_fail(handle, TENON_OUT_OF_MEMORY, "there is no memory to encode a message");
    return TENON_OK;
}

size_t rope_n_bytes(const Rope *rope)
{
    return rope->n_own_bytes + rope->n_lent_bytes;
}

/* @array, which has *@room, with room for @n_bytes; unless the rope now lacks memory. */
static void *reserve(Rope *rope, void *array, size_t *room, size_t n_bytes)
{
    if (rope->lacks_memory || n_bytes <= *room)
        return array;

    void *grown = g_try_realloc(array, *room += n_bytes);

    rope->lacks_memory = !grown;
    return grown ? grown : array;
}

/* The place for @n_bytes more, or NULL. */
static uint8_t *extend(Rope *rope, size_t n_bytes)
{
    rope->own = reserve(rope, rope->own, &rope->own_room, rope->n_own_bytes + n_bytes);
    if (rope->lacks_memory)
        return NULL;
    rope->n_own_bytes += n_bytes;
    return rope->own + rope->n_own_bytes - n_bytes;
}

static void append(Rope *rope, const uint8_t *bytes, size_t n_bytes)
{
    uint8_t *place = extend(rope, n_bytes);

    if (place)
        memcpy(place, bytes, n_bytes);
}

void rope_add_fields(Rope *rope, const ProtobufCMessage *message)
{
    uint8_t *place = extend(rope, protobuf_c_message_get_packed_size(message));

    if (place)
        protobuf_c_message_pack(message, place);
}

void rope_prepend_fields(Rope *rope, const ProtobufCMessage *message)
{
    size_t n_bytes = protobuf_c_message_get_packed_size(message);

    if (!extend(rope, n_bytes))
        return;
    memmove(rope->own + n_bytes, rope->own, rope->n_own_bytes - n_bytes);
    protobuf_c_message_pack(message, rope->own);
    for (size_t i = 0; i < rope->n_loans; i++)
        rope->loans[i].offset += n_bytes;
}

static void add_varint(Rope *rope, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        append(rope, &(uint8_t){value | 0x80}, 1);
    append(rope, &(uint8_t){value}, 1);
}

static void begin_field(Rope *rope, unsigned number, size_t n_bytes)
{
    add_varint(rope, number << 3 | WIRE_BYTES);
    add_varint(rope, n_bytes);
}

static void add_loan(Rope *rope, size_t offset, Span bytes)
{
    rope->loans = reserve(rope, rope->loans, &rope->loan_room, (rope->n_loans + 1) * sizeof(Loan));
    if (rope->lacks_memory)
        return;
    rope->loans[rope->n_loans++] = (Loan){rope->n_own_bytes + offset, bytes};
    rope->n_lent_bytes += bytes.n_bytes;
}

void rope_add_bytes(Rope *rope, unsigned number, Span payload)
{
    begin_field(rope, number, payload.n_bytes);
    if (payload.n_bytes > 0)
        add_loan(rope, 0, payload);
}

void rope_add_message(Rope *rope, unsigned number, const Rope *message)
{
    rope->lacks_memory |= message->lacks_memory;
    begin_field(rope, number, rope_n_bytes(message));
    for (size_t i = 0; i < message->n_loans; i++)
        add_loan(rope, message->loans[i].offset, message->loans[i].bytes);
    append(rope, message->own, message->n_own_bytes);
}

TenonStatus rope_unroll(const Rope *rope, TenonStatus (*take)(void *context, Span piece),
                        void *context)
{
    size_t n_taken = 0;

    for (size_t i = 0; i < rope->n_loans; i++) {
        TENON_TRY(take(context, (Span){rope->own + n_taken, rope->loans[i].offset - n_taken}));
        TENON_TRY(take(context, rope->loans[i].bytes));
        n_taken = rope->loans[i].offset;
    }
    return take(context, (Span){rope->own + n_taken, rope->n_own_bytes - n_taken});
}
