std_ops_sources += files(
  'block_gather.c',
  'block_matmul.c',
  'block_product.c',
  'block_rules.c',
  'blocks.c',
  'dequantize.c',
  'family.c',
  'sparse.c',
  'sparse_rules.c',
  'strips.c',
)

std_ops_kernels += files('sparse_kernels.c', 'strip_kernels.c')
