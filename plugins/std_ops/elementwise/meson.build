std_ops_sources += files(
  'activation.c',
  'align.c',
  'arithmetic.c',
  'binary.c',
  'cast.c',
  'cast_text.c',
  'clip.c',
  'compare.c',
  'family.c',
  'gates.c',
  'legacy.c',
  'logic.c',
  'math.c',
  'unary.c',
  'variadic.c',
  'where.c',
)
std_ops_kernels += files('binary_kernels.c', 'cast_kernels.c', 'unary_kernels.c')
