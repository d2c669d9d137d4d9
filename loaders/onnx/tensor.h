/* Reading TensorProto and SparseTensorProto. */
#pragma once

#include "wire.h"

/* Starts zeroed. */
typedef struct {
    TenonValue value; /* its data may lie unaligned in the file */
    const char *name;
    int64_t dims[TENON_MAX_RANK];
    Onnx__TensorProto *proto;
    TenonValue *made;
} Tensor;

/* @source holds @message, and has any external data beside it; with NULL, that is refused. */
TenonStatus tensor_read(const void *handle, TenonSource *source, Span message, Tensor *tensor);

/* Likewise, and fills in the zeros. */
__attribute__((nonnull)) TenonStatus tensor_read_sparse(TenonSource *source, Span message,
                                                        Tensor *tensor);

void tensor_clear(Tensor *tensor);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tensor, tensor_clear)

/* A new array of TenonStrings that point into @fields. */
TenonStatus strings_of(const void *handle, const ProtobufCBinaryData *fields, size_t n_fields,
                       TenonString **out_strings);
