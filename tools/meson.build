plugin_index = executable('plugin_index', 'plugin_index.c', dependencies: [tenon_dep, glib])
seal = find_program('seal')

if not is_wheel
  subdir('packaging')
endif
if get_option('tests')
  subdir('bench')
endif
if get_option('cli')
  subdir('cli')
endif
