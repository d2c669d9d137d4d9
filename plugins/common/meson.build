# Static helpers that the bundled plugins share. A plugin links only the files that it uses.
common_sources = files(
  'boxes.c',
  'boxes_suppress.c',
  'broadcast.c',
  'convert.c',
  'lookalikes.c',
  'lower.c',
  'lower_attention.c',
  'openvino_types.c',
  'perm.c',
  'rules.c',
  'shape.c',
  'strided.c',
  'window.c',
  'words.c',
  'yuv.c',
)

# Nothing is contracted, so that every instruction set finds the same overlaps and colours.
common_objects = []
foreach isa, flags : instruction_sets
  common_objects += static_library(
    'tenon_common_' + isa,
    'boxes_kernels.c',
    'yuv_kernels.c',
    c_args: flags + kernel_args + ['-ffp-contract=off', '-DISA=' + isa],
    kwargs: plugin_build,
  ).extract_all_objects(recursive: false)
endforeach

common_lib = static_library(
  'tenon_common',
  common_sources,
  objects: common_objects,
  kwargs: plugin_build,
)

# Those that need GLib, for the plugins that have transforms.
nodes_lib = static_library('tenon_nodes', 'nodes.c', dependencies: glib, kwargs: plugin_build)
