std_ops_sources += files(
  'dropout.c',
  'family.c',
  'sample.c',
  'stream.c',
)
