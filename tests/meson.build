cmocka = dependency('cmocka', required: false, disabler: true)

core_support = static_library('core_support', 'core/support.c', dependencies: [cmocka, glib, tenon_dep])
foreach name : [
  'async',
  'buffers',
  'cgroup',
  'compile',
  'edit',
  'engine',
  'dataflow',
  'join',
  'memory',
  'parts',
  'plugin',
  'save',
  'session',
  'state',
  'threads',
  'values',
]
  test(
    'core/' + name,
    executable(
      'core_' + name,
      'core' / name + '.c',
      objects: name == 'cgroup' ? libtenon.extract_objects('cgroup.c') : [],
      link_with: core_support,
      dependencies: [cmocka, glib, libm, tenon_dep, dependency('threads')],
    ),
    depends: bundled_files,
    timeout: 300,
  )
endforeach

foreach name : [
  'attention',
  'boxes',
  'compressed',
  'conv',
  'convert',
  'elementwise',
  'gemm',
  'pooling',
  'recurrent',
  'reduce',
  'resize',
  'transpose',
]
  test(
    'kernels/' + name,
    executable(
      'kernel_' + name,
      'kernels' / name + '.c',
      link_with: std_ops_libs + [common_lib],
      dependencies: std_ops_deps + [cmocka, libm, glib],
      kwargs: plugin_build,
    ),
    timeout: 300,
  )
endforeach

# The VNNI kernels are also built on plain C stand-ins for their instructions, to run on any x86-64.
emulated_vnni = []
if host_machine.cpu_family() == 'x86_64'
  emulated_vnni = static_library(
    'integer_emulated_vnni',
    'kernels/emulated/vnni.c',
    c_args: ['-DISA=emulated', '-D__AVX512F__', '-D__AVX512VNNI__', '-Wno-psabi'],
    include_directories: [include_directories('kernels/emulated'), plugin_build['include_directories']],
    override_options: ['optimization=1'],
  )
endif

test(
  'kernels/integer',
  executable(
    'kernel_integer',
    'kernels/integer.c',
    link_with: std_ops_libs + [common_lib, emulated_vnni],
    dependencies: [cmocka, libm, glib],
    kwargs: plugin_build,
  ),
  timeout: 300,
)

# The Python tests build these against an install and run them; here they meet the warnings.
foreach name : ['host', 'static_host']
  executable(
    name,
    '../docs/examples' / name + '.c',
    include_directories: public_headers,
    link_with: name == 'host' ? libtenon : libtenon_static,
    dependencies: static_deps,
  )
endforeach

foreach name : [
  'build_graph',
  'camera_frame',
  'camera_nv12',
  'fixed_memory',
  'join_and_stage',
  'quantize',
  'watch_and_listen',
]
  executable(name, '../docs/examples' / name + '.c', dependencies: tenon_dep)
endforeach

# One of its faults is a misaligned read, which is for `tenon conform` to report.
shared_module(
  'broken',
  'plugins/broken.c',
  name_prefix: '',
  c_args: '-fno-sanitize=alignment',
  include_directories: public_headers,
  dependencies: libm,
)

executable('resave', 'resave.c', dependencies: tenon_dep)

subdir('sweep')

foreach lesson : ['square', 'snake', 'cosine', 'detect', 'softsign', 'rewrite', 'override']
  shared_module(
    'lesson_' + lesson,
    '../plugins/custom_example' / lesson + '.c',
    name_prefix: '',
    dependencies: libm,
    kwargs: plugin_build,
  )
endforeach

subdir('fuzz')
