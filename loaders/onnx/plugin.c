/* The entry of the ONNX loader. */
#include "loader.h"

TENON_PLUGIN_ENTRY(plugin)
{
    TENON_TRY(tenon_plugin_begin(plugin, "onnx"));
    TENON_TRY(tenon_plugin_add_loader(plugin, &onnx_loader));
    return tenon_plugin_add_extension(plugin, TENON_ONNX_VALUE_CODEC, &onnx_value_codec);
}
