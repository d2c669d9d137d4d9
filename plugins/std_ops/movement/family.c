/* What this folder adds to the plugin. */
#include "std_ops/families.h"
#include "std_ops/movement/movement.h"

TenonStatus movement_register(TenonPlugin *plugin)
{
    static const TenonOp *const *const lists[] = {
        concat_ops, constant_ops, gather_ops,    pad_ops,  repeat_ops,
        shape_ops,  slice_ops,    transpose_ops, view_ops,
    };

    for (size_t i = 0; i < N_ITEMS(lists); i++)
        TENON_TRY(tenon_plugin_add_ops(plugin, lists[i]));
    return TENON_OK;
}
