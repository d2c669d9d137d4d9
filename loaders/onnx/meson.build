protobuf_c = dependency('libprotobuf-c')

onnx_schema = custom_target(
  'onnx_schema',
  input: 'onnx.proto',
  output: ['onnx.pb-c.c', 'onnx.pb-c.h'],
  command: [
    find_program('protoc-c'),
    '--proto_path=@CURRENT_SOURCE_DIR@',
    '--c_out=@OUTDIR@',
    '@INPUT@',
  ],
)

onnx_lib = static_library(
  'onnx_loader',
  onnx_schema,
  files(
    'attribute.c',
    'graph.c',
    'model.c',
    'rope.c',
    'tensor.c',
    'type.c',
    'value_codec.c',
    'wire.c',
    'write_graph.c',
    'write_model.c',
    'write_opsets.c',
    'write_value.c',
  ),
  dependencies: [glib, protobuf_c],
  kwargs: plugin_build,
)

bundled += {'onnx': {'entry': files('plugin.c'), 'libs': [onnx_lib], 'deps': [glib, protobuf_c]}}
