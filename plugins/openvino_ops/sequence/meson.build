openvino_ops_sources += files(
  'family.c',
  'loop.c',
  'loop_lower.c',
)
