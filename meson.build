project(
  'tenon',
  'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0.0',
  default_options: [
    'c_std=gnu11',
    'warning_level=2',
    'optimization=2',
    'debug=false',
    'pkgconfig.relocatable=true',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-ffunction-sections',
  '-fdata-sections',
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
# Engine files tell builds apart by it.
add_project_link_arguments('-Wl,--build-id', language: 'c')

# Packed relocations make the plugins a twentieth smaller, and need glibc 2.36 to load.
glibc_minor = cc.get_define('__GLIBC_MINOR__', prefix: '#include <limits.h>')
if glibc_minor != '' and glibc_minor.to_int() >= 36 and not get_option('wheel')
  add_project_link_arguments(cc.get_supported_link_arguments('-Wl,-z,pack-relative-relocs'), language: 'c')
endif

libm = cc.find_library('m')
glib = dependency('glib-2.0', version: '>=2.72')
public_headers = include_directories('core/include')

# In a wheel, the `bin`, `lib` and `include` of an install lie inside the Python package.
is_wheel = get_option('wheel')
install_root = ''
if is_wheel
  python = import('python').find_installation(pure: false)
  install_root = python.get_install_dir() / 'tenon'
endif

# Name to entry file, static libraries and dependencies, for each plugin that ships with Tenon.
bundled = {}

subdir('core')
subdir('plugins')
foreach name : get_option('loaders')
  subdir('loaders' / name)
endforeach
if get_option('loaders') != []
  subdir('loaders/lookalikes')
endif
subdir('tools')

plugin_dir = install_root / get_option('libdir') / 'tenon' / 'plugins'
bundled_files = []
static_parts = {'core': [libtenon.extract_all_objects(recursive: false)]}
static_deps = core_deps + [libm]
foreach name, parts : bundled
  module = shared_module(
    name,
    parts['entry'],
    name_prefix: '',
    link_with: parts['libs'] + [common_lib],
    link_args: '-Wl,--gc-sections',
    dependencies: parts['deps'] + [libm],
    install: true,
    install_dir: plugin_dir,
    kwargs: plugin_build,
  )
  bundled_files += module
  static_parts += {name: [module.extract_all_objects(recursive: false), parts['libs'], common_lib]}
  static_deps += parts['deps']
  # Without its index a plugin still works; it is only opened at once.
  if meson.can_run_host_binaries()
    bundled_files += custom_target(
      name + '.index',
      output: name + '.index',
      command: [plugin_index, module],
      capture: true,
      install: true,
      install_dir: plugin_dir,
    )
  endif
endforeach

# libtenon looks for the bundled plugins beside itself, in the build folder as in an install.
run_command('mkdir', '-p', meson.current_build_dir() / 'core/tenon', check: true)
run_command('ln', '-sfn', '../..', meson.current_build_dir() / 'core/tenon/plugins', check: true)

subdir('python')
if is_wheel
  subdir_done()
endif

pkgconfig = import('pkgconfig')
pkgconfig.generate(
  name: 'tenon',
  description: 'A neural-network inference runtime',
  libraries: ['-L${libdir}', '-ltenon'],
  variables: {'plugindir': '${libdir}/tenon/plugins'},
)

if get_option('static')
  sealed = []
  foreach name, objects : static_parts
    sealed += custom_target(
      input: objects,
      output: name + '.o',
      command: [seal, '@OUTPUT@', name, find_program('objcopy'), find_program('ld'), '@INPUT@'],
    )
  endforeach
  libtenon_static = static_library('tenon-static', sealed, link_language: 'c', install: true)
  pkgconfig.generate(
    name: 'tenon-static',
    description: 'Tenon and its bundled plugins, to link into a host',
    libraries: ['-L${libdir}', '-ltenon-static', static_deps],
  )
endif

# The C tests use these parts.
can_test = get_option('static') and 'onnx' in bundled and 'std_ops' in bundled
if get_option('tests') and can_test
  subdir('tests')
endif
