std_ops_sources += files(
  'det.c',
  'einsum.c',
  'equation.c',
  'family.c',
  'term.c',
)
