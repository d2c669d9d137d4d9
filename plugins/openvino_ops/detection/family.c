/* What this folder adds to the plugin. */
#include "openvino_ops/families.h"

extern const TenonOp *const openvino_detection_output_ops[];
extern const TenonOp *const openvino_detectron_ops[];
extern const TenonOp *const openvino_generate_proposals_ops[];
extern const TenonOp *const openvino_multiclass_nms_ops[];
extern const TenonOp *const openvino_nms_ops[];
extern const TenonOp *const openvino_onnx_forms_ops[];
extern const TenonOp *const openvino_prior_box_ops[];
extern const TenonOp *const openvino_proposal_ops[];
extern const TenonOp *const openvino_psroi_pooling_ops[];
extern const TenonOp *const openvino_roi_align_ops[];
extern const TenonOp *const openvino_roi_pooling_ops[];
extern const TenonOp *const openvino_yolo_ops[];

TenonStatus openvino_detection_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, openvino_detection_output_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, openvino_detectron_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, openvino_generate_proposals_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, openvino_multiclass_nms_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, openvino_nms_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, openvino_onnx_forms_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, openvino_prior_box_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, openvino_proposal_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, openvino_psroi_pooling_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, openvino_roi_align_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, openvino_roi_pooling_ops));
    return tenon_plugin_add_ops(plugin, openvino_yolo_ops);
}
