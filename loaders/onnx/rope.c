/* Packing protobuf messages without copying their bulk. */
#include "rope.h"

typedef struct {
    size_t offset; /* where it goes among the rope's own bytes */
    Span bytes;
} Loan;

struct Rope {
    GString *own;
    GArray *loans;
    size_t n_lent_bytes;
};

Rope *rope_new(void)
{
    return g_memdup2(&(Rope){g_string_new(NULL), g_array_new(FALSE, FALSE, sizeof(Loan))},
                     sizeof(Rope));
}

void rope_free(Rope *rope)
{
    g_string_free(rope->own, TRUE);
    g_array_unref(rope->loans);
    g_free(rope);
}

size_t rope_n_bytes(const Rope *rope)
{
    return rope->own->len + rope->n_lent_bytes;
}

void rope_add_fields(Rope *rope, const ProtobufCMessage *message)
{
    size_t start = rope->own->len;

    g_string_set_size(rope->own, start + protobuf_c_message_get_packed_size(message));
    protobuf_c_message_pack(message, (uint8_t *)rope->own->str + start);
}

void rope_prepend_fields(Rope *rope, const ProtobufCMessage *message)
{
    g_autoptr(Rope) start = rope_new();

    rope_add_fields(start, message);
    g_string_prepend_len(rope->own, start->own->str, (gssize)start->own->len);
    for (guint i = 0; i < rope->loans->len; i++)
        g_array_index(rope->loans, Loan, i).offset += start->own->len;
}

static void add_varint(Rope *rope, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(rope->own, (char)(value | 0x80));
    g_string_append_c(rope->own, (char)value);
}

static void begin_field(Rope *rope, unsigned number, size_t n_bytes)
{
    add_varint(rope, number << 3 | WIRE_BYTES);
    add_varint(rope, n_bytes);
}

static void add_loan(Rope *rope, size_t offset, Span bytes)
{
    g_array_append_vals(rope->loans, &(Loan){rope->own->len + offset, bytes}, 1);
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
    begin_field(rope, number, rope_n_bytes(message));
    for (guint i = 0; i < message->loans->len; i++) {
        const Loan *loan = &g_array_index(message->loans, Loan, i);

        add_loan(rope, loan->offset, loan->bytes);
    }
    g_string_append_len(rope->own, message->own->str, (gssize)message->own->len);
}

TenonStatus rope_unroll(const Rope *rope, TenonStatus (*take)(void *context, Span piece),
                        void *context)
{
    const uint8_t *own = (const uint8_t *)rope->own->str;
    size_t n_taken = 0;

    for (guint i = 0; i < rope->loans->len; i++) {
        const Loan *loan = &g_array_index(rope->loans, Loan, i);

        TENON_TRY(take(context, (Span){own + n_taken, loan->offset - n_taken}));
        TENON_TRY(take(context, loan->bytes));
        n_taken = loan->offset;
    }
    return take(context, (Span){own + n_taken, rope->own->len - n_taken});
}
