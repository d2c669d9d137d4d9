transforms_libs = [nodes_lib]
foreach isa, flags : instruction_sets
  transforms_libs += static_library(
    'transforms_' + isa,
    'image_kernels.c',
    c_args: flags + kernel_args + ['-DISA=' + isa],
    kwargs: plugin_build,
  )
endforeach
transforms_libs += static_library(
  'transforms_parts',
  files('ends.c', 'float_ends.c', 'image.c', 'image_axis.c', 'image_op.c', 'layout.c'),
  files('edge.c', 'join.c', 'stage.c'),
  dependencies: glib,
  kwargs: plugin_build,
)

bundled += {'transforms': {'entry': files('plugin.c'), 'libs': transforms_libs, 'deps': [glib]}}
