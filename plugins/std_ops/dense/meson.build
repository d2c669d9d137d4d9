std_ops_sources += files(
  'bf16.c',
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
  'matrices.c',
  'prelude_rules.c',
)

std_ops_kernels += files(
  'conv_kernels.c',
  'gemm_kernels.c',
  'gemm_packing_kernels.c',
  'winograd_kernels.c',
)

# A build of its own, since a TenonIsa does not tell of bfloat16: see gemm_can_pair().
paired_flags = ['-march=armv8.2-a+bf16']
if host_machine.cpu_family() == 'x86_64'
  paired_flags = instruction_sets['avx512'] + ['-mavx512bf16']
endif
std_ops_libs += static_library(
  'gemm_paired',
  'gemm_kernels.c',
  c_args: paired_flags + kernel_args + ['-DISA=paired', '-DGEMM_IS_PAIRED'],
  kwargs: plugin_build,
)
