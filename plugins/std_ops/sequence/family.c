/* What this folder adds to the plugin. */
#include "std_ops/families.h"
#include "std_ops/sequence/sequence.h"

TenonStatus sequence_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, optional_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, sequence_ops));
    return tenon_plugin_add_ops(plugin, split_concat_ops);
}
