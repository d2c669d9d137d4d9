std_ops_sources += files(
  'channels_last.c',
  'family.c',
  'plan.c',
  'pool.c',
  'unpool.c',
)
std_ops_kernels += files('pool_kernels.c')
