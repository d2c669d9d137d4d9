/* The bundled transforms to integers and to 16-bit floats, and the calibration that they need. */
#include "low_precision/probe.h"
#include "low_precision/quantize.h"

TENON_PLUGIN_ENTRY(plugin)
{
    static const TenonQuantizer quantizer = {sizeof quantizer, calibrate, measure};

    TENON_TRY(tenon_plugin_begin(plugin, "low_precision"));
    TENON_TRY(tenon_plugin_add_transform(plugin, &quantize_transform));
    TENON_TRY(tenon_plugin_add_transform(plugin, &precision_transform));
    return tenon_plugin_add_extension(plugin, TENON_QUANTIZER, &quantizer);
}
