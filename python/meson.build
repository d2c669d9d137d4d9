if is_wheel
  python_dep = python.dependency()
else
  # A sanitized extension would need a Python that is built likewise.
  wanted = get_option('python').disable_auto_if(
    get_option('b_sanitize') != 'none' or meson.is_cross_build(),
  )
  python_dep = dependency('python3', version: '>=3.11', method: 'pkg-config', required: wanted)
endif

native_sources = files(
  'src/convert.c',
  'src/engine.c',
  'src/handle.c',
  'src/interrupt.c',
  'src/model.c',
  'src/module.c',
  'src/operator.c',
  'src/quantizer.c',
  'src/runtime.c',
  'src/session.c',
  'src/value.c',
)

if python_dep.found()
  subdir('tenon')
endif
