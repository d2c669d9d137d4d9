# Written by hand, since meson's CMake module would need CMake to build Tenon.
up_to_prefix = ''
foreach part : get_option('libdir').split('/')
  up_to_prefix += '../'
endforeach

foreach name : ['TenonConfig.cmake', 'TenonConfigVersion.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: {
      'includedir': get_option('includedir'),
      'up': up_to_prefix,
      'version': meson.project_version(),
    },
    install_dir: get_option('libdir') / 'cmake/Tenon',
  )
endforeach
