std_ops_sources += files(
  'concat_split.c',
  'family.c',
  'normalizer.c',
  'pattern.c',
  'regex.c',
  'text.c',
  'tfidf.c',
  'tokenizer.c',
)
std_ops_deps += [glib, dependency('libpcre2-8')]
