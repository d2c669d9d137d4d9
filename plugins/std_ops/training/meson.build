std_ops_sources += files(
  'family.c',
  'loss.c',
  'optimizers.c',
)
