/* The signatures and attributes that a layer shares with its form in ONNX files. */
#pragma once

#define PRIOR_BOX_ATTRIBUTES                                                                       \
    "min_size?: floats, max_size?: floats, aspect_ratio?: floats, density?: floats, "              \
    "fixed_ratio?: floats, fixed_size?: floats, clip: int = 0, flip: int = 0, step: float = 0, "   \
    "offset: float = 0, variance?: floats, scale_all_sizes: int = 1, "                             \
    "min_max_aspect_ratios_order: int = 1"
#define PRIOR_BOX_CLUSTERED_ATTRIBUTES                                                             \
    "width?: floats, height?: floats, step: float = 0, step_w: float = 0, step_h: float = 0, "     \
    "offset: float = 0, variance?: floats"
#define DETECTION_OUTPUT_ATTRIBUTES                                                                \
    "num_classes?: int, background_label_id: int = 0, top_k: int = -1, "                           \
    "variance_encoded_in_target: int = 0, code_type: string = caffe.PriorBoxParameter.CORNER, "    \
    "share_location: int = 1, nms_threshold: float, confidence_threshold: float = 0, "             \
    "clip_after_nms: int = 0, clip_before_nms: int = 0, decrease_label_id: int = 0, "              \
    "input_height: int = 1, input_width: int = 1, objectness_score: float = 0"

#define DETECTION_OUTPUT_SIGNATURE                                                                 \
    "box_logits: T, class_preds: floats, proposals: floats, aux_class_preds?: floats, "            \
    "aux_box_preds?: floats -> detections: T"

#define DETECTRON_DETECTION_OUTPUT_SIGNATURE                                                       \
    "rois: T, deltas: floats, scores: floats, im_info: floats -> boxes: T, classes: int32, "       \
    "scores: T"
#define DETECTRON_DETECTION_OUTPUT_ATTRIBUTES                                                      \
    "score_threshold: float = 0.05, nms_threshold: float = 0.5, num_classes: int = 81, "           \
    "post_nms_count: int = 2000, max_detections_per_image: int = 100, "                            \
    "class_agnostic_box_regression: int = 0, max_delta_log_wh: float = 4.1351666, "                \
    "deltas_weights: floats = [10 10 5 5]"

#define DETECTRON_PROPOSALS_SIGNATURE                                                              \
    "im_info: T, anchors: floats, deltas: floats, scores: floats -> rois: T, scores: T"
#define DETECTRON_PROPOSALS_ATTRIBUTES                                                             \
    "min_size: float = 0, nms_threshold: float = 0.7, pre_nms_count: int = 1000, "                 \
    "post_nms_count: int = 1000"

#define DETECTRON_PRIOR_GRID_SIGNATURE                                                             \
    "priors: T, feature_map: tensor shape, im_data: tensor shape -> grid: T"
#define DETECTRON_PRIOR_GRID_ATTRIBUTES                                                            \
    "flatten: int = 1, h: int = 0, w: int = 0, stride_x: float = 0, stride_y: float = 0"

#define DETECTRON_FEATURES_SIGNATURE "rois: T, levels...: T -> features: T, rois?: T"
#define DETECTRON_FEATURES_ATTRIBUTES                                                              \
    "output_size: int = 7, sampling_ratio: int = 2, aligned: int = 0, "                            \
    "pyramid_scales: ints = [4 8 16 32 64]"

#define DETECTRON_TOP_K_SIGNATURE "rois: T, scores: floats -> rois: T"
#define DETECTRON_TOP_K_ATTRIBUTES "max_rois: int = 1000"
