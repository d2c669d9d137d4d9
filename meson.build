project(
  'tenon',
  'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=2', 'debug=false'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wmissing-prototypes',
    '-Wstrict-prototypes',
    '-Wformat=2',
    '-Wvla',
    '-Wno-missing-field-initializers',
  ),
  language: 'c',
)

libm = cc.find_library('m')
glib = dependency('glib-2.0', version: '>=2.68')
public_headers = include_directories('core/include')

# Name to entry file, static libraries and dependencies, for each plugin that ships with Tenon.
bundled = {}

subdir('plugins')
