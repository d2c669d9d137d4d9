std_ops_sources += files(
  'deform_conv.c',
  'family.c',
  'grid.c',
  'nms.c',
  'resize.c',
  'resize_axes.c',
  'roi.c',
  'sampling.c',
)
std_ops_kernels += files('resize_kernels.c', 'roi_kernels.c')
