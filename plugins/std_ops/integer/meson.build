std_ops_sources += files(
  'arithmetic.c',
  'batched.c',
  'depthwise.c',
  'family.c',
  'frame.c',
  'gathered.c',
  'kernels.c',
  'lookup.c',
  'panels.c',
  'phases.c',
  'pool.c',
  'product.c',
  'product_rules.c',
  'quantization.c',
  'transposed_rules.c',
  'travel_rules.c',
  'windows.c',
)

# These have builds of their own, since a TenonIsa does not tell of dot products: see kernels.c.
integer_kernels = files('depthwise_kernels.c', 'map_kernels.c', 'product_kernels.c')
integer_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  integer_sets += {
    'avx2': instruction_sets['avx2'],
    'vnni': instruction_sets['avx512'] + ['-mavx512vnni'],
  }
else
  integer_sets += {'dotprod': ['-march=armv8.2-a+dotprod']}
endif

foreach isa, flags : integer_sets
  std_ops_libs += static_library(
    'integer_' + isa,
    integer_kernels,
    c_args: flags + kernel_args + ['-DISA=' + isa],
    kwargs: plugin_build,
  )
endforeach
