/* The entry of the nnpackage loader. */
#include "package.h"

static const TenonLoader folder_loader = {
    TENON_LOADER_INIT,
    .name = "nnpackage folder",
    .suffix = "/",
    .load = package_load,
};

static const TenonLoader zip_loader = {
    TENON_LOADER_INIT,
    .name = "nnpackage zip",
    .suffix = ".zip",
    .load = archive_load,
};

TENON_PLUGIN_ENTRY(plugin)
{
    TENON_TRY(tenon_plugin_begin(plugin, "nnpackage"));
    TENON_TRY(tenon_plugin_add_loader(plugin, &folder_loader));
    return tenon_plugin_add_loader(plugin, &zip_loader);
}
