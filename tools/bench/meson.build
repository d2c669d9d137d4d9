foreach runtime : ['litert', 'onnxruntime', 'openvino', 'tenon']
  executable(
    'driver_' + runtime,
    ['driver.c', 'driver_' + runtime + '.c'],
    c_args: '-D_GNU_SOURCE',
    include_directories: public_headers,
    dependencies: [dependency('dl'), runtime == 'tenon' ? tenon_dep : []],
  )
endforeach

executable('stages', 'stages.c', dependencies: [glib, tenon_dep])

foreach isa, flags : instruction_sets
  executable('peak_' + isa, 'peak.c', c_args: flags + ['-O3', '-ffp-contract=fast'])
endforeach
