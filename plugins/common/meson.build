# Static helpers that the bundled plugins share. A plugin links only the files that it uses.
common_sources = files(
  'boxes.c',
  'broadcast.c',
  'convert.c',
  'lower.c',
  'lower_attention.c',
  'shape.c',
  'strided.c',
  'window.c',
)

common_lib = static_library('tenon_common', common_sources, kwargs: plugin_build)
