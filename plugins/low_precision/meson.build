low_precision_lib = static_library(
  'low_precision_parts',
  files(
    'calibrate.c',
    'coding.c',
    'histogram.c',
    'layers.c',
    'measure.c',
    'opset.c',
    'options.c',
    'precision.c',
    'probe.c',
    'quantize.c',
    'ranges.c',
    'rounding.c',
    'walk.c',
    'weights.c',
  ),
  dependencies: glib,
  kwargs: plugin_build,
)

bundled += {
  'low_precision': {
    'entry': files('plugin.c'),
    'libs': [low_precision_lib, nodes_lib],
    'deps': [glib],
  },
}
