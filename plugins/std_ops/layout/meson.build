std_ops_sources += files(
  'family.c',
  'perm.c',
  'shuffle_rules.c',
  'sink_rules.c',
  'transpose_rules.c',
)
