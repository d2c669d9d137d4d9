/* What this folder adds to the plugin. */
#include "openvino_ops/standard/standard.h"

TenonStatus openvino_standard_register(TenonPlugin *plugin)
{
#define ADD_LAYERS(file) TENON_TRY(tenon_plugin_add_ops(plugin, standard_##file##_ops));
    FOR_EACH_STANDARD_FILE(ADD_LAYERS)
    return tenon_plugin_add_rules(plugin, standard_rules);
}
