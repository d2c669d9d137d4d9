nnpackage_deps = [glib, dependency('jansson'), dependency('libzip')]

nnpackage_lib = static_library(
  'nnpackage_loader',
  files('archive.c', 'manifest.c', 'package.c'),
  include_directories: public_headers,
  dependencies: nnpackage_deps,
  gnu_symbol_visibility: 'hidden',
)

bundled += {
  'nnpackage': {'entry': files('plugin.c'), 'libs': [nnpackage_lib], 'deps': nnpackage_deps},
}
