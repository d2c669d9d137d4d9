transforms_libs = [
  static_library('transforms_parts', files('ends.c', 'layout.c'), kwargs: plugin_build),
]

bundled += {'transforms': {'entry': files('plugin.c'), 'libs': transforms_libs, 'deps': []}}
