cmocka = dependency('cmocka', required: false, disabler: true)

found = run_command('sh', '-c', 'cd kernels && ls *.c || true', check: true).stdout().split()
foreach file : found
  name = file.split('.')[0]
  test(
    'kernels/' + name,
    executable(
      'kernel_' + name,
      'kernels' / file,
      link_with: std_ops_libs + [common_lib],
      dependencies: std_ops_deps + [cmocka, libm, glib],
      kwargs: plugin_build,
    ),
    timeout: 300,
  )
endforeach
