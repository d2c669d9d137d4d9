"""Prior boxes, and the DetectionOutput that moves them."""

import numpy as np
from arrays import normal, pick

from .layer import Layer, boxes, counts, distinct_scores, flag, maker


@maker
def detection_output(rng):
    n, n_classes, n_priors = counts(rng, 3, 5, 90)
    opset, shares, normalized, encoded, mxnet = pick(rng, 1, 8), *(flag(rng) for _ in range(4))
    priors = boxes(rng, pick(rng, 1, n), n_priors, extent=1 if normalized else 40)
    if not normalized:
        priors = np.insert(priors, 0, 0, axis=2)
        priors[:, pick(rng, n_priors, n_priors // 2) :, 0] = -1
    priors = priors.reshape(len(priors), 1, -1)
    if not encoded:
        variances = rng.uniform(0.1, 0.3, priors.shape).astype(np.float32)
        priors = np.concatenate([priors, variances], 1)
    n_offsets = 4 * n_priors * (1 if shares else n_classes)
    inputs = [
        normal(rng, n, n_offsets, scale=0.1),
        distinct_scores(rng, n, n_priors * n_classes),
        priors,
    ]
    if flag(rng):
        inputs += [distinct_scores(rng, n, 2 * n_priors), normal(rng, n, n_offsets, scale=0.1)]
    attrs = {
        "background_label_id": 0 if mxnet else pick(rng, -1, 0, 1),
        "top_k": pick(rng, -1, 7, 100),
        "keep_top_k": [pick(rng, -1, 5, 20, 200)],
        "code_type": "caffe.PriorBoxParameter." + pick(rng, "CORNER", "CENTER_SIZE"),
        "variance_encoded_in_target": encoded,
        "share_location": shares,
        "nms_threshold": pick(rng, 0.2, 0.45),
        "confidence_threshold": pick(rng, 0.01, 0.5),
        "clip_before_nms": flag(rng),
        "clip_after_nms": flag(rng),
        "decrease_label_id": mxnet,
        "normalized": normalized,
        "input_height": 40,
        "input_width": 44,
        "objectness_score": 0.3,
    }
    if opset == 1:
        attrs["num_classes"] = n_classes
    return Layer("DetectionOutput", opset, inputs, attrs)


def grid_layer(rng, kind, opset, attrs):
    dtype = pick(rng, np.int32, np.int64)
    inputs = [dtype(counts(rng, 5, 6)), dtype(counts(rng, 200, 200)) + 30]
    attrs |= {
        "clip": flag(rng),
        "offset": pick(rng, 0.0, 0.5),
        "variance": pick(rng, [], [0.3], [0.1, 0.15, 0.2, 0.25]),
    }
    # OpenVINO halves an odd fixed size in one way when it folds the layer, as it does in a model
    # of known shapes, and in another when it runs it.
    # It can only fold one that puts the maximum size last.
    must_fold = "fixed_size" in attrs or not attrs.get("min_max_aspect_ratios_order", True)
    constants = (0, 1) if must_fold else pick(rng, (), (0,), (0, 1))
    return Layer(kind, opset, inputs, attrs, constants=constants)


@maker
def prior_box(rng):
    opset, (n,) = pick(rng, 1, 8), counts(rng, 3)
    sizes = rng.uniform(8, 60, n)
    attrs = {
        "aspect_ratio": pick(rng, [], [2.0], [1.0, 2.0, 0.5, 3.0, 2.0]),
        "flip": flag(rng),
        "step": pick(rng, 0.0, 16.0),
    }
    dense = {"fixed_size": sizes.tolist(), "density": rng.uniform(1, 4, n).tolist()}
    attrs |= pick(
        rng,
        {"min_size": sizes.tolist()},
        {"min_size": sizes.tolist(), "max_size": (2 * sizes).tolist()},
        {"min_size": sizes.tolist(), "max_size": [70.0]},
        {"min_size": (sizes / 99).tolist(), "scale_all_sizes": 0, "step": pick(rng, -1.0, 0.1)},
        dense,
        {**dense, "fixed_ratio": [2.0], "aspect_ratio": []},
    )
    if opset == 8:
        attrs["min_max_aspect_ratios_order"] = flag(rng)
    return grid_layer(rng, "PriorBox", opset, attrs)


@maker
def prior_box_clustered(rng):
    widths, heights = rng.uniform(4, 90, (2, *counts(rng, 5))).tolist()
    steps = {name: pick(rng, 0.0, step) for name, step in [("step", 8.0), ("step_w", 9.0)]}
    attrs = {"width": widths, "height": heights, "step_h": pick(rng, 0.0, 0.0, 7.0), **steps}
    return grid_layer(rng, "PriorBoxClustered", 1, attrs)
