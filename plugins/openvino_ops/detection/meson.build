openvino_ops_sources += files(
  'family.c',
)
