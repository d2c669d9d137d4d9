/* The entry of the TFLite and Circle loader. */
#include "loader.h"

TENON_PLUGIN_ENTRY(plugin)
{
    TENON_TRY(tenon_plugin_begin(plugin, "tflite"));
    TENON_TRY(tenon_plugin_add_loader(plugin, &tflite_loader));
    return tenon_plugin_add_loader(plugin, &circle_loader);
}
