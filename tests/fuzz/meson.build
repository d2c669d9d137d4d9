# With -fsanitize=fuzzer-no-link among the c_args these are libFuzzer's programs, else replay.c's.
uses_libfuzzer = '-fsanitize=fuzzer-no-link' in get_option('c_args')
fuzz_deps = [tenon_dep, glib, libm]
fuzz_lib = static_library(
  'fuzz',
  ['fuzz.c', 'mutate.c', 'runs.c', uses_libfuzzer ? 'libfuzzer.c' : 'replay.c'],
  dependencies: fuzz_deps,
)
foreach target, sources : {
  'engine': [],
  'nnpackage': [],
  'npy': '../../tools/cli/npy.c',
  'onnx': [],
  'openvino': [],
  'operators': 'edit.c',
  'options': [],
  'tflite': [],
  'values': ['../../tools/cli/apply.c', '../../tools/cli/image.c'],
}
  executable(
    target,
    [target + '.c', sources],
    link_whole: fuzz_lib,
    link_args: uses_libfuzzer ? '-fsanitize=fuzzer' : [],
    dependencies: [fuzz_deps, target == 'values' ? dependency('libexif') : []],
  )
endforeach
