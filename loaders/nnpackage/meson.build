nnpackage_deps = [glib, dependency('jansson'), dependency('libzip')]

nnpackage_lib = static_library(
  'nnpackage_loader',
  files('archive.c', 'manifest.c', 'package.c'),
  dependencies: nnpackage_deps,
  kwargs: plugin_build,
)

bundled += {
  'nnpackage': {'entry': files('plugin.c'), 'libs': [nnpackage_lib], 'deps': nnpackage_deps},
}
