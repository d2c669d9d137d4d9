openvino_ops_sources += files(
  'division.c',
  'family.c',
  'interpolate.c',
  'max_pool.c',
  'normalize.c',
  'pad.c',
  'ranking.c',
  'slices.c',
  'strided_slice.c',
)
