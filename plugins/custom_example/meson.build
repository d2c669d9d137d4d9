# A project of its own: copy this folder anywhere, and build it against an installed Tenon.
project('custom_example', 'c', default_options: ['c_std=c99', 'buildtype=release'])

shared_module(
  'custom_example',
  'snake.c',
  name_prefix: '',
  dependencies: [
    # A plugin needs Tenon's headers, and none of its libraries.
    dependency('tenon').partial_dependency(compile_args: true),
    meson.get_compiler('c').find_library('m'),
  ],
  gnu_symbol_visibility: 'hidden',
)
