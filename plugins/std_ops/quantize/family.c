/* What this folder adds to the plugin. */
#include "std_ops/families.h"
#include "std_ops/quantize/quantize.h"

TenonStatus quantize_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, quantize_dynamic_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, quantize_linear_ops));
    return tenon_plugin_add_ops(plugin, quantize_product_ops);
}
