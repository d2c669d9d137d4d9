std_ops_sources += files(
  'family.c',
  'if.c',
  'loop.c',
  'scan.c',
  'sequence_map.c',
  'stack.c',
  'subgraph.c',
)
