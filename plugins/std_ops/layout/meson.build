std_ops_sources += files(
  'family.c',
  'norm_rules.c',
  'perm.c',
  'reshape_rules.c',
  'sink_rules.c',
  'transpose_rules.c',
)
