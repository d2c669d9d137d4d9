/* What this folder adds to the plugin. */
#include "std_ops/families.h"

TenonStatus linalg_register(TenonPlugin *plugin)
{
    (void)plugin;
    return TENON_OK;
}
