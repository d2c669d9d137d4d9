native = shared_module(
  '_native.abi3',
  native_sources,
  name_prefix: '',
  c_args: '-DPy_LIMITED_API=0x030b0000',
  dependencies: [tenon_dep, python_dep.as_system('system')],
  gnu_symbol_visibility: 'hidden',
  install: is_wheel,
  install_dir: install_root,
  install_rpath: '$ORIGIN/lib',
)

package_files = [
  '__init__.py',
  '__main__.py',
  '_errors.py',
  '_files.py',
  '_io_binding.py',
  '_joined.py',
  '_log.py',
  '_metadata.py',
  '_model.py',
  '_native.pyi',
  '_operator.py',
  '_options.py',
  '_profile.py',
  '_providers.py',
  '_run_options.py',
  '_runner.py',
  '_session.py',
  '_source.py',
  '_stream.py',
  '_values.py',
  'backend.py',
  'cases.py',
  'py.typed',
  'quantization.py',
]

if is_wheel
  install_data(package_files, install_dir: install_root)
else
  # With the build folder's `python` on its path, Python imports the package as from a wheel.
  here = meson.current_build_dir()
  link_each = 'for name in $0; do ln -sf "$1/$name" "$2"; done'
  run_command('sh', '-c', link_each, ' '.join(package_files), meson.current_source_dir(), here, check: true)
  run_command('ln', '-sfn', '../../tools/cli', here / 'bin', check: true)
  run_command('ln', '-sfn', '../../include', here / 'include', check: true)
endif
