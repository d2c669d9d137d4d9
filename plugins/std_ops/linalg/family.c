/* What this folder adds to the plugin. */
#include "std_ops/families.h"
#include "std_ops/linalg/linalg.h"

TenonStatus linalg_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, det_ops));
    return tenon_plugin_add_ops(plugin, einsum_ops);
}
