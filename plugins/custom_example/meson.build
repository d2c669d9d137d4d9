# A project of its own: copy this folder anywhere, and build it against an installed Tenon.
project('custom_example', 'c', default_options: ['c_std=c99', 'buildtype=release'])

# A plugin needs Tenon's headers, and none of its libraries.
tenon = dependency('tenon').partial_dependency(compile_args: true)

foreach lesson : ['square', 'snake', 'cosine', 'detect', 'softsign', 'rewrite', 'override']
  shared_module(
    lesson,
    lesson + '.c',
    name_prefix: '',
    dependencies: [tenon, meson.get_compiler('c').find_library('m')],
    gnu_symbol_visibility: 'hidden',
  )
endforeach
