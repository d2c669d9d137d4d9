/* The entry of tflite_ops: the TFLite and Circle operators that have no equal in the standard. */
#include "tflite_ops/tflite.h"

TENON_PLUGIN_ENTRY(plugin)
{
    static const TenonOp *const *const lists[] = {
        tflite_arithmetic_ops, tflite_detection_ops, tflite_lookup_ops,  tflite_lstm_ops,
        tflite_random_ops,     tflite_rnn_ops,       tflite_spatial_ops,
    };

    TENON_TRY(tenon_plugin_begin(plugin, "tflite_ops"));
    for (size_t i = 0; i < N_ITEMS(lists); i++)
        TENON_TRY(tenon_plugin_add_ops(plugin, lists[i]));
    return TENON_OK;
}
