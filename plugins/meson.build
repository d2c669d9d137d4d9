plugin_build = {
  'include_directories': [public_headers, include_directories('.')],
  'gnu_symbol_visibility': 'hidden',
}

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mf16c']
  instruction_sets += {
    'avx2': avx2,
    'avx512': avx2 + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl'],
  }
endif

kernel_args = ['-ffp-contract=fast', '-fno-math-errno']
if get_option('b_sanitize') == 'none'
  kernel_args += '-O3'
endif

subdir('common')
foreach name : get_option('plugins')
  subdir(name)
endforeach

# Not bundled. Its own meson.build is for builds outside this tree.
custom_example = shared_module(
  'custom_example',
  'custom_example/snake.c',
  name_prefix: '',
  include_directories: public_headers,
  dependencies: libm,
  gnu_symbol_visibility: 'hidden',
)
