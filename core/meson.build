core_sources = files(
  'arena.c',
  'attr.c',
  'call.c',
  'error.c',
  'fingerprint.c',
  'fold.c',
  'frame.c',
  'graph.c',
  'graph_copy.c',
  'graph_order.c',
  'host.c',
  'memory.c',
  'model.c',
  'node.c',
  'options.c',
  'packs.c',
  'parts.c',
  'patch.c',
  'plan.c',
  'platform.c',
  'plugin.c',
  'pool.c',
  'profile.c',
  'program.c',
  'registry.c',
  'rewrite.c',
  'runtime.c',
  'save.c',
  'schema_check.c',
  'schema_parse.c',
  'services.c',
  'session.c',
  'settle.c',
  'sink.c',
  'source.c',
  'subgraph.c',
  'ties.c',
  'value_content.c',
  'value_type.c',
)

core_deps = [glib, dependency('dl'), dependency('threads')]

# Public structs mirror private arrays under their public pointer types, hence the aliasing flag.
libtenon = shared_library(
  'tenon',
  core_sources,
  c_args: ['-D_GNU_SOURCE', '-fno-strict-aliasing', '-DTENON_VERSION="@0@"'.format(meson.project_version())],
  include_directories: public_headers,
  dependencies: core_deps,
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  soversion: 0,
  install: true,
)
tenon_dep = declare_dependency(link_with: libtenon, include_directories: public_headers)

install_subdir('include/tenon', install_dir: get_option('includedir'))
