/* What this folder adds to the plugin. */
#include "std_ops/families.h"
#include "std_ops/recurrent/recurrent.h"

TenonStatus recurrent_register(TenonPlugin *plugin)
{
    return tenon_plugin_add_ops(plugin, recurrent_ops);
}
