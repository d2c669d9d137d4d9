/* What this folder adds to the plugin. */
#include "std_ops/families.h"
#include "std_ops/movement/movement.h"

TenonStatus movement_register(TenonPlugin *plugin)
{
#define ADD_OPS(name) TENON_TRY(tenon_plugin_add_ops(plugin, name##_ops));
    FOR_EACH_MOVEMENT_FILE(ADD_OPS)
    return tenon_plugin_add_rules(plugin, movement_rules);
}
