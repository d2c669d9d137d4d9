std_ops_sources += files(
  'conv.c',
  'conv_depthwise.c',
  'conv_direct.c',
  'conv_expanded.c',
  'conv_fused.c',
  'conv_gated.c',
  'conv_scattered.c',
  'conv_shape.c',
  'conv_winograd.c',
  'family.c',
  'fuse_rules.c',
  'fused.c',
  'gemm.c',
  'gemm_op.c',
  'matmul.c',
  'prelude_rules.c',
)

std_ops_kernels += files(
  'conv_kernels.c',
  'gemm_kernels.c',
  'winograd_kernels.c',
)
