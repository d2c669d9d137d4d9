std_ops_sources += files(
  'dynamic.c',
  'family.c',
  'linear.c',
  'products.c',
  'scales.c',
)
std_ops_kernels += files('quantize_kernels.c')
