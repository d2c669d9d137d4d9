std_ops_sources += files(
  'concat_split.c',
  'family.c',
  'normalizer.c',
  'regex.c',
  'text.c',
  'tfidf.c',
)
std_ops_deps += [glib, dependency('libpcre2-8')]
