std_ops_sources += files(
  'concat.c',
  'constant.c',
  'family.c',
  'gather.c',
  'indices.c',
  'movement.c',
  'pad.c',
  'repeat.c',
  'shape.c',
  'slice.c',
  'transpose.c',
  'view.c',
)

std_ops_kernels += files('transpose_kernels.c')
