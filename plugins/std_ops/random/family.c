/* What this folder adds to the plugin. */
#include "std_ops/families.h"

TenonStatus random_register(TenonPlugin *plugin)
{
    (void)plugin;
    return TENON_OK;
}
