std_ops_sources += files(
  'batch_norm.c',
  'family.c',
  'group_norm.c',
  'layer_norm.c',
  'normalize.c',
  'rescale.c',
  'rules.c',
)
