/* What the ONNX plugin offers. */
#pragma once

#include <tenon/ext/value_codec.h>
#include <tenon/plugin.h>

extern const TenonLoader onnx_loader;
extern const TenonValueCodec onnx_value_codec;

/* write_model.c */
TenonStatus onnx_save(const TenonGraph *graph, TenonSink *sink);
