/* What this folder adds to the plugin. */
#include "std_ops/families.h"
#include "std_ops/random/stream.h"

TenonStatus random_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, dropout_ops));
    return tenon_plugin_add_ops(plugin, sample_ops);
}
