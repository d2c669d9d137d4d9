std_ops_sources += files(
  'attend.c',
  'attend_compute.c',
  'attention.c',
  'cache.c',
  'causal_conv.c',
  'family.c',
  'fused.c',
  'heads.c',
  'linear.c',
  'rotary.c',
  'row_f64.c',
  'rules.c',
)
std_ops_kernels += files('row_kernels.c')
