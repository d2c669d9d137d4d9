/* Packing protobuf messages without copying their bulk: the reverse of lifting, in wire.h. */
#pragma once

#include "wire.h"

/* An encoded message, in which tensor data is only referred to. Its fields come in any order. */
typedef struct Rope Rope;

Rope *rope_new(void);
void rope_free(Rope *rope);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rope, rope_free)

/* Fails with OUT_OF_MEMORY if any addition has been lost, here or in a rope that this took in. */
TenonStatus rope_check(const void *handle, const Rope *rope);

size_t rope_n_bytes(const Rope *rope);

/* Adds the fields of @message, at the end or at the start. */
void rope_add_fields(Rope *rope, const ProtobufCMessage *message);
void rope_prepend_fields(Rope *rope, const ProtobufCMessage *message);

/* Appends field @number, which holds @payload. Those bytes must outlive the rope. */
void rope_add_bytes(Rope *rope, unsigned number, Span payload);

/* Appends field @number, which holds a copy of @message. */
void rope_add_message(Rope *rope, unsigned number, const Rope *message);

/* Shows @take the bytes, piece by piece. Fails as that does. */
TenonStatus rope_unroll(const Rope *rope, TenonStatus (*take)(void *context, Span piece),
                        void *context);
