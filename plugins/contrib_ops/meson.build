contrib_ops_lib = static_library(
  'contrib_ops_parts',
  files(
    'activation.c',
    'attention.c',
    'blocks.c',
    'contrib.c',
    'fused.c',
    'grouped.c',
    'normalization.c',
    'padding.c',
    'quantized.c',
  ),
  kwargs: plugin_build,
)

bundled += {'contrib_ops': {'entry': files('plugin.c'), 'libs': [contrib_ops_lib], 'deps': []}}
