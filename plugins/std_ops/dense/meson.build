std_ops_sources += files(
  'family.c',
  'gemm.c',
)

std_ops_kernels += files(
  'gemm_kernels.c',
)
