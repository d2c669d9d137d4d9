executable('sweep', 'allocator.c', 'steps.c', 'sweep.c', dependencies: [tenon_dep, glib])
shared_module('careless', 'careless.c', name_prefix: '', dependencies: glib, include_directories: public_headers)
