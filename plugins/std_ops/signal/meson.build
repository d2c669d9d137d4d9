std_ops_sources += files(
  'dft.c',
  'family.c',
  'fft.c',
  'weights.c',
)
std_ops_deps += dependency('kissfft-float', include_type: 'system')
