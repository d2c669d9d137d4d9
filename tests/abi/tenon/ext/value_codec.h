/* An extension that reads and writes single values in a model format's own encoding. */
#ifndef TENON_EXT_VALUE_CODEC_H
#define TENON_EXT_VALUE_CODEC_H

#include <tenon/value.h>

/* ONNX's `.pb` files: a TensorProto, SequenceProto, OptionalProto or MapProto. */
#define TENON_ONNX_VALUE_CODEC "tenon.onnx_value_codec/1"

/* Both functions take any handle, and may be called from any thread. */
typedef struct TenonValueCodec {
    size_t struct_size;

    /* Decodes a value of the kind that @type has; containers take their item type from it too.
     * Free the result with tenon_value_free(). Fails with MALFORMED_MODEL or UNSUPPORTED_TYPE. */
    TenonStatus (*read)(const void *handle, const void *bytes, size_t n_bytes,
                        const TenonValue *type, TenonValue **out_value);

    /* Encodes @value as a uint8 vector, to be freed with tenon_value_free(). */
    TenonStatus (*write)(const void *handle, const TenonValue *value, const char *name,
                         TenonValue **out_bytes);
} TenonValueCodec;

#endif
