ml_ops_libs = []
foreach isa, flags : instruction_sets
  ml_ops_libs += static_library(
    'ml_ops_' + isa,
    'pairwise_kernels.c',
    c_args: flags + kernel_args + ['-DISA=' + isa],
    kwargs: plugin_build,
  )
endforeach
ml_ops_libs += static_library(
  'ml_ops_families',
  files(
    'columns.c',
    'encoders.c',
    'forest.c',
    'linear.c',
    'list.c',
    'lookup.c',
    'maps.c',
    'predictor.c',
    'preprocess.c',
    'scores.c',
    'svm.c',
    'tree_ensemble.c',
    'tree_tables.c',
  ),
  dependencies: glib,
  kwargs: plugin_build,
)

bundled += {'ml_ops': {'entry': files('plugin.c'), 'libs': ml_ops_libs, 'deps': [glib]}}
