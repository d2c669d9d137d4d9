std_ops_sources += files(
  'col2im.c',
  'combine.c',
  'concat.c',
  'constant.c',
  'family.c',
  'gather.c',
  'indices.c',
  'interleave.c',
  'movement.c',
  'pad.c',
  'pattern.c',
  'repeat.c',
  'scatter.c',
  'select.c',
  'shape.c',
  'shape_lists.c',
  'simplify.c',
  'slice.c',
  'transpose.c',
  'view.c',
)

std_ops_kernels += files('transpose_kernels.c')
