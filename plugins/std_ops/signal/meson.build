std_ops_sources += files(
  'dft.c',
  'family.c',
  'fft.c',
  'weights.c',
)
std_ops_kernels += files('fft_kernels.c')
