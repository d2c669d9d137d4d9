# With -fsanitize=fuzzer-no-link among the c_args these are libFuzzer's programs, else replay.c's.
uses_libfuzzer = '-fsanitize=fuzzer-no-link' in get_option('c_args')
foreach target, sources : {
  'engine': [],
  'model': [],
  'nnpackage': [],
  'npy': '../../tools/cli/npy.c',
  'openvino': [],
  'operators': [],
}
  executable(
    target,
    [target + '.c', 'fuzz.c', sources, uses_libfuzzer ? [] : 'replay.c'],
    link_args: uses_libfuzzer ? '-fsanitize=fuzzer' : [],
    dependencies: [tenon_dep, glib, libm],
  )
endforeach
