image_ops_deps = [
  dependency('libopenjp2', include_type: 'system'),
  dependency('libpng', include_type: 'system'),
  dependency('libtiff-4', version: '>=4.5'),
  dependency('libturbojpeg', version: '>=2.1'),
  dependency('libwebp'),
  dependency('stb', include_type: 'system').partial_dependency(compile_args: true),
]

image_codecs = static_library(
  'image_codecs',
  files('bmp.c', 'jpeg.c', 'jpeg2000.c', 'png.c', 'pnm.c', 'tiff.c', 'webp.c'),
  dependencies: image_ops_deps,
  kwargs: plugin_build,
)

bundled += {
  'image_ops': {'entry': files('plugin.c'), 'libs': [image_codecs], 'deps': image_ops_deps},
}
