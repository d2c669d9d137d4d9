/* What this folder adds to the plugin. */
#include "std_ops/families.h"
#include "std_ops/training/training.h"

TenonStatus training_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, loss_ops));
    return tenon_plugin_add_ops(plugin, optimizer_ops);
}
