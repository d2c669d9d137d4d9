"""Proposals, and Detectron's layers."""

import numpy as np
from arrays import normal, pick

from .layer import Layer, boxes, counts, distinct_scores, flag, maker


def image_info(rng, *shape):
    """Height, width, and one scale or two."""
    info = [90, 110, 1.0, 1.5][: pick(rng, 3, 4)]
    return (info * rng.uniform(1, 1.2, (*shape, len(info)))).astype(np.float32)


@maker
def proposal(rng):
    """Boxes that are too small all score 0, so the limit on those tried leaves them out.

    OpenVINO crashes on a limit below 8.
    """
    n, height, width = counts(rng, 2, 2, 2)
    height, width, opset = height + 4, width + 4, pick(rng, 1, 4)
    ratios, scales = pick(rng, [1.0], [0.5, 1.0, 2.0]), pick(rng, [2.0], [1.5, 3.0])
    n_anchors = len(ratios) * len(scales)
    inputs = [
        distinct_scores(rng, n, 2 * n_anchors, height, width),
        normal(rng, n, 4 * n_anchors, height, width, scale=0.2),
        image_info(rng),
    ]
    min_size = pick(rng, 0, 7)
    attrs = {
        "base_size": 16,
        "pre_nms_topn": n_anchors * height * width // 3 if min_size else pick(rng, 20, 6000),
        "post_nms_topn": pick(rng, 5, 60),
        "nms_thresh": pick(rng, 0.3, 0.7),
        "feat_stride": pick(rng, 8, 14),
        "min_size": min_size,
        "ratio": ratios,
        "scale": scales,
        "clip_before_nms": flag(rng),
        "clip_after_nms": flag(rng),
        "normalize": flag(rng),
        "box_size_scale": pick(rng, 1.0, 5.0),
        "box_coordinate_scale": pick(rng, 1.0, 10.0),
        "framework": pick(rng, "", "tensorflow"),
    }
    return Layer("Proposal", opset, inputs, attrs, 1 if opset == 1 else 2)


@maker
def generate_proposals(rng):
    n, n_anchors, height, width = counts(rng, 3, 4, 6, 7)
    inputs = [
        image_info(rng, n),
        boxes(rng, height, width, n_anchors, extent=100),
        normal(rng, n, 4 * n_anchors, height, width, scale=pick(rng, 0.2, 3)),
        distinct_scores(rng, n, n_anchors, height, width),
    ]
    attrs = {
        "min_size": pick(rng, 0.0, 15.0),
        "nms_threshold": pick(rng, 0.3, 0.7),
        "pre_nms_count": pick(rng, 20, 1000),
        "post_nms_count": pick(rng, 5, 100),
        "normalized": flag(rng),
        "roi_num_type": pick(rng, "i32", "i64"),
    }
    return Layer("GenerateProposals", 9, inputs, attrs, 3)


@maker
def detectron_proposals(rng):
    n_anchors, height, width = (n + 2 for n in counts(rng, 2, 4, 5))
    n_boxes, min_size = n_anchors * height * width, pick(rng, 0.0, 9.0)
    inputs = [
        image_info(rng)[:3],
        boxes(rng, n_boxes, extent=100),
        normal(rng, 4 * n_anchors, height, width, scale=0.2 if min_size else 2),
        distinct_scores(rng, n_anchors, height, width),
    ]
    attrs = {
        "min_size": min_size,
        "nms_threshold": pick(rng, 0.3, 0.7),
        "pre_nms_count": n_boxes // 2 if min_size else 1000,
        "post_nms_count": pick(rng, 5, 100),
    }
    return Layer("ExperimentalDetectronGenerateProposalsSingleImage", 6, inputs, attrs, 2)


@maker
def detectron_detection_output(rng):
    n_rois, n_classes = counts(rng, 60, 5)
    rois = boxes(rng, n_rois, extent=100)
    rois[2::7] = 0
    inputs = [
        rois,
        normal(rng, n_rois, 4 * n_classes, scale=3),
        distinct_scores(rng, n_rois, n_classes),
        np.float32([[90, 110, 1]]),
    ]
    attrs = {
        "score_threshold": pick(rng, 0.05, 0.6),
        "nms_threshold": pick(rng, 0.2, 0.5),
        "num_classes": n_classes,
        "post_nms_count": pick(rng, 4, 2000),
        "max_detections_per_image": pick(rng, 6, 100),
        "class_agnostic_box_regression": flag(rng),
        "max_delta_log_wh": pick(rng, 0.3, 4.0),
        "deltas_weights": [10.0, 9.0, 5.0, 4.0],
    }
    return Layer("ExperimentalDetectronDetectionOutput", 6, inputs, attrs, 3)


@maker
def detectron_prior_grid(rng):
    n_priors, height, width = counts(rng, 4, 6, 7)
    inputs = [boxes(rng, n_priors, extent=30), normal(rng, 1, 2, height, width)]
    attrs = {
        "flatten": flag(rng),
        "h": pick(rng, 0, height),
        "w": pick(rng, 0, width),
        "stride_x": pick(rng, 0.0, 8.0),
        "stride_y": pick(rng, 0.0, 4.5),
    }
    inputs.append(normal(rng, 1, 3, 25, 31))
    return Layer("ExperimentalDetectronPriorGridGenerator", 6, inputs, attrs)


@maker
def detectron_top_k(rng):
    n, max_rois = counts(rng, 50, 50)
    inputs = [boxes(rng, n + max_rois), distinct_scores(rng, n + max_rois) - np.float32(0.5)]
    return Layer("ExperimentalDetectronTopKROIs", 6, inputs, {"max_rois": max_rois})


@maker
def detectron_features(rng):
    n_rois, n_levels, n_channels, side = counts(rng, 20, 4, 70, 4)
    rois = boxes(rng, n_rois, extent=800) * rng.uniform(0.1, 1.2, (n_rois, 1)).astype(np.float32)
    rois[3::5] = 0
    scales = [32, 64, 100, 256]
    levels = [normal(rng, 1, n_channels, 700 // s, 800 // s) for s in scales[:n_levels]]
    attrs = {
        "output_size": side,
        "sampling_ratio": pick(rng, 0, 2),
        "aligned": flag(rng),
        "pyramid_scales": scales,
    }
    return Layer("ExperimentalDetectronROIFeatureExtractor", 6, [rois, *levels], attrs, 2)
