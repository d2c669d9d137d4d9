plugin_index = executable('plugin_index', 'plugin_index.c', dependencies: [tenon_dep, glib])
seal = find_program('seal')

subdir('bench')
subdir('cli')
