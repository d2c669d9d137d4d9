openvino_deps = [glib, dependency('libxml-2.0', include_type: 'system')]

openvino_lib = static_library(
  'openvino_loader',
  files('bodies.c', 'graph.c', 'model.c', 'net.c', 'tensor.c', 'variables.c', 'xml.c'),
  dependencies: openvino_deps,
  kwargs: plugin_build,
)

bundled += {'openvino': {'entry': files('plugin.c'), 'libs': [openvino_lib], 'deps': openvino_deps}}
