std_ops_sources += files(
  'cumulative.c',
  'engine.c',
  'family.c',
  'fold_f64.c',
  'lines.c',
  'ranking.c',
  'reduce.c',
  'softmax.c',
)
std_ops_kernels += files('fold_kernels.c')
