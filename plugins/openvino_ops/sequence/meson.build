openvino_ops_sources += files(
  'colour.c',
  'ctc_decode.c',
  'ctc_loss.c',
  'embedding.c',
  'family.c',
  'fourier.c',
  'gather_tree.c',
  'loop.c',
  'loop_cell.c',
  'loop_lower.c',
  'random_uniform.c',
  'recurrent.c',
  'stft.c',
)
openvino_ops_kernels += files('kernels.c')
