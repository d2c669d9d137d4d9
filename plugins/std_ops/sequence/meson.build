std_ops_sources += files(
  'columns.c',
  'family.c',
  'optional.c',
  'sequence.c',
  'split_concat.c',
)
