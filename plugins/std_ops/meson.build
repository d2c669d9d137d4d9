# Each family adds to these lists. Kernel files are compiled once for each instruction set.
std_ops_sources = []
std_ops_kernels = []
std_ops_deps = []
std_ops_libs = []

foreach family : [
  'attention',
  'compressed',
  'control',
  'dense',
  'elementwise',
  'integer',
  'layout',
  'linalg',
  'movement',
  'normalize',
  'pooling',
  'quantize',
  'random',
  'recurrent',
  'reduce',
  'sequence',
  'signal',
  'text',
  'training',
  'vision',
]
  subdir(family)
endforeach

foreach isa, flags : (std_ops_kernels.length() > 0 ? instruction_sets : {})
  std_ops_libs += static_library(
    'std_ops_' + isa,
    std_ops_kernels,
    c_args: flags + kernel_args + ['-DISA=' + isa],
    kwargs: plugin_build,
  )
endforeach
std_ops_libs += static_library(
  'std_ops_families',
  std_ops_sources,
  dependencies: std_ops_deps,
  kwargs: plugin_build,
)

bundled += {
  'std_ops': {'entry': files('plugin.c'), 'libs': std_ops_libs, 'deps': std_ops_deps},
}
