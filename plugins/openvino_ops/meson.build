openvino_ops_sources = files('attributes.c', 'lowering.c')
openvino_ops_kernels = []
foreach family : ['detection', 'sequence', 'standard', 'tensor']
  subdir(family)
endforeach

openvino_ops_libs = []
foreach isa, flags : instruction_sets
  openvino_ops_libs += static_library(
    'openvino_ops_' + isa,
    openvino_ops_kernels,
    c_args: flags + kernel_args + ['-DISA=' + isa],
    kwargs: plugin_build,
  )
endforeach
openvino_ops_libs += static_library(
  'openvino_ops_families',
  openvino_ops_sources,
  kwargs: plugin_build,
)

bundled += {'openvino_ops': {'entry': files('plugin.c'), 'libs': openvino_ops_libs, 'deps': []}}
