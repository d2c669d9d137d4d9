/* The entry of the loader of OpenVINO's IR. */
#include <libxml/parser.h>

#include "ir.h"

TENON_PLUGIN_ENTRY(plugin)
{
    TENON_TRY(tenon_plugin_begin(plugin, "openvino"));
    xmlInitParser();
    return tenon_plugin_add_loader(plugin, &ir_loader);
}
