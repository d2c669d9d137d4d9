openvino_ops_sources += files(
  'detection.c',
  'detection_output.c',
  'family.c',
  'lists.c',
  'prior_box.c',
)
