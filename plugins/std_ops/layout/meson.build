std_ops_sources += files(
  'family.c',
  'group_norm.c',
  'lrn.c',
  'norm_rules.c',
  'reshape_rules.c',
  'sink_rules.c',
  'transpose_rules.c',
)
std_ops_kernels += files('group_norm_kernels.c', 'lrn_kernels.c')
