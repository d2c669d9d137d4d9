"""The forms of non-maximum suppression."""

import numpy as np
from arrays import pick

from .layer import Layer, boxes, counts, distinct_scores, flag, maker


def nms_layer(rng, kind, opset, rows, attrs, sigma=()):
    """`rows` are the boxes. Opsets 1 to 4 have one output, and opset 1 no choice of its type."""
    n, n_boxes = rows.shape[:2]
    scores = distinct_scores(rng, n, *counts(rng, 4), n_boxes)
    limits = [pick(rng, np.int32, np.int64)(pick(rng, 3, 1000))]
    limits += map(np.float32, [pick(rng, 0.0, 0.2, 0.5), pick(rng, 0.0, 0.3), *sigma])
    attrs["sort_result_descending"] = flag(rng)
    if opset > 1:
        attrs["output_type"] = pick(rng, "i32", "i64")
    if kind == "NonMaxSuppression" and not sigma:
        limits = limits[: pick(rng, 1, 2, 3, 3, 3)]
    constants = tuple(range(2, 2 + len(limits)))
    return Layer(kind, opset, [rows, scores, *limits], attrs, 1 if opset < 5 else 3, constants)


@maker
def non_max_suppression(rng):
    rows = boxes(rng, *counts(rng, 3, 150))
    encoding = pick(rng, "corner", "center")
    if encoding == "corner":
        rows[:, ::3] = rows[:, ::3, [2, 1, 0, 3]]
    else:
        rows[..., 2:] /= 2
    opset = pick(rng, 1, 3, 4, 5, 9)
    return nms_layer(rng, "NonMaxSuppression", opset, rows, {"box_encoding": encoding})


@maker
def soft_nms(rng):
    rows, sigma = boxes(rng, *counts(rng, 3, 60)), [pick(rng, 0.0, 0.2, 0.5, 2.0)]
    return nms_layer(rng, "NonMaxSuppression", pick(rng, 5, 9), rows, {}, sigma)


def rotated_boxes(rng, *shape, extent):
    sizes = rng.uniform(0.05, 0.5, (*shape, 2))
    rows = [extent * rng.random((*shape, 2)), extent * sizes, rng.uniform(-4, 4, (*shape, 1))]
    return np.concatenate(rows, -1).astype(np.float32)


@maker
def nms_rotated(rng):
    rows = rotated_boxes(rng, *counts(rng, 3, 80), extent=20)
    return nms_layer(rng, "NMSRotated", 13, rows, {"clockwise": flag(rng)})


def multiclass_attrs(rng):
    return {
        "sort_result_type": pick(rng, "none", "score", "classid"),
        "sort_result_across_batch": flag(rng),
        "output_type": pick(rng, "i32", "i64"),
        "score_threshold": pick(rng, 0.0, 0.4),
        "nms_top_k": pick(rng, -1, 10),
        "keep_top_k": pick(rng, -1, 15),
        "background_class": pick(rng, -1, 0, 2),
        "normalized": flag(rng),
    }


@maker
def matrix_nms(rng):
    n, n_classes, n_boxes = counts(rng, 3, 4, 70)
    attrs = multiclass_attrs(rng) | {
        "decay_function": pick(rng, "linear", "gaussian"),
        "gaussian_sigma": pick(rng, 0.5, 2.0),
        "post_threshold": pick(rng, 0.0, 0.3),
    }
    inputs = [boxes(rng, n, n_boxes, extent=20), distinct_scores(rng, n, n_classes, n_boxes)]
    return Layer("MatrixNms", 8, inputs, attrs, 3)


@maker
def multiclass_nms(rng):
    n, n_classes, n_boxes = counts(rng, 3, 4, 90)
    attrs = multiclass_attrs(rng)
    attrs |= {"iou_threshold": pick(rng, 0.1, 0.7), "nms_eta": pick(rng, 1.0, 0.9, 0.3)}
    if flag(rng):
        inputs = [boxes(rng, n, n_boxes, extent=20), distinct_scores(rng, n, n_classes, n_boxes)]
        return Layer("MulticlassNms", pick(rng, 8, 9), inputs, attrs, 3)
    inputs = [
        boxes(rng, n_classes, n_boxes, extent=20),
        distinct_scores(rng, n_classes, n_boxes),
        rng.multinomial(n_boxes, [1 / n] * n).astype(pick(rng, np.int32, np.int64)),
    ]
    return Layer("MulticlassNms", 9, inputs, attrs, 3)
