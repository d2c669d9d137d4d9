openvino_ops_sources = files('attributes.c')
foreach family : ['detection', 'sequence', 'standard', 'tensor']
  subdir(family)
endforeach

openvino_ops_lib = static_library(
  'openvino_ops_families',
  openvino_ops_sources,
  kwargs: plugin_build,
)

bundled += {'openvino_ops': {'entry': files('plugin.c'), 'libs': [openvino_ops_lib], 'deps': []}}
