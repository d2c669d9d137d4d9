/* The bundled plugins, for a host that links `tenon-static` and so has no folder of them.
 *
 * Pass those that you need to tenon_runtime_add_plugin(), with TENON_RANK_BUNDLED. The others, and
 * the libraries that only they use, stay out of the program. */
#ifndef TENON_STATIC_H
#define TENON_STATIC_H

#include <tenon/tenon.h>

TENON_API TenonStatus tenon_plugin_entry_onnx(TenonPlugin *plugin);
TENON_API TenonStatus tenon_plugin_entry_tflite(TenonPlugin *plugin);
TENON_API TenonStatus tenon_plugin_entry_nnpackage(TenonPlugin *plugin);
TENON_API TenonStatus tenon_plugin_entry_openvino(TenonPlugin *plugin);
TENON_API TenonStatus tenon_plugin_entry_lookalikes(TenonPlugin *plugin);
TENON_API TenonStatus tenon_plugin_entry_std_ops(TenonPlugin *plugin);
TENON_API TenonStatus tenon_plugin_entry_contrib_ops(TenonPlugin *plugin);
TENON_API TenonStatus tenon_plugin_entry_ml_ops(TenonPlugin *plugin);
TENON_API TenonStatus tenon_plugin_entry_openvino_ops(TenonPlugin *plugin);
TENON_API TenonStatus tenon_plugin_entry_tflite_ops(TenonPlugin *plugin);
TENON_API TenonStatus tenon_plugin_entry_image_ops(TenonPlugin *plugin);
TENON_API TenonStatus tenon_plugin_entry_transforms(TenonPlugin *plugin);
TENON_API TenonStatus tenon_plugin_entry_low_precision(TenonPlugin *plugin);

#endif
