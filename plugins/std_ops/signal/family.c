/* What this folder adds to the plugin. */
#include "std_ops/families.h"

extern const TenonOp *const dft_ops[], *const spectrum_weight_ops[];

TenonStatus signal_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, dft_ops));
    return tenon_plugin_add_ops(plugin, spectrum_weight_ops);
}
