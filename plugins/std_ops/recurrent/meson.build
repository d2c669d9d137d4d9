std_ops_sources += files(
  'cell.c',
  'family.c',
  'recurrent.c',
  'sweep.c',
  'weights.c',
)
std_ops_kernels += files('cell_kernels.c')
