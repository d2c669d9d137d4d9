/* What this folder adds to the plugin. */
#include "openvino_ops/families.h"

#define FOR_EACH_LIST(X)                                                                           \
    X(detection_output)                                                                            \
    X(detectron) X(generate_proposals) X(multiclass_nms) X(nms) X(onnx_forms) X(prior_box)         \
        X(proposal) X(psroi_pooling) X(roi_align) X(roi_pooling) X(yolo)

#define DECLARE_LIST(name) extern const TenonOp *const openvino_##name##_ops[];
FOR_EACH_LIST(DECLARE_LIST)

TenonStatus openvino_detection_register(TenonPlugin *plugin)
{
#define ADD_LIST(name) TENON_TRY(tenon_plugin_add_ops(plugin, openvino_##name##_ops));
    FOR_EACH_LIST(ADD_LIST)
    return TENON_OK;
}
