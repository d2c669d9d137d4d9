tflite_ops_lib = static_library(
  'tflite_ops_parts',
  files(
    'arithmetic.c',
    'detection.c',
    'lookup.c',
    'lstm.c',
    'random.c',
    'recurrence.c',
    'rnn.c',
    'spatial.c',
  ),
  kwargs: plugin_build,
)

bundled += {'tflite_ops': {'entry': files('plugin.c'), 'libs': [tflite_ops_lib], 'deps': []}}
