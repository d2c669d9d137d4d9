"""Seeded random nodes of OpenVINO's detection layers. `MAKERS` has a function for each kind."""

from dataclasses import dataclass, field

import numpy as np
from harness import node_model
from openvino_layers import openvino_layer

MAKERS = {}


@dataclass
class Layer:
    kind: str
    opset: int
    inputs: list
    attrs: dict = field(default_factory=dict)
    n_outputs: int = 1
    constants: tuple = ()

    def arguments(self):
        attrs = {key: value for key, value in self.attrs.items() if value != []}
        return {"n_outputs": self.n_outputs, "constants": self.constants, **attrs}

    def model(self, dynamic=False):
        opcode = f"openvino::{self.kind}"
        return node_model(
            opcode, self.inputs, opset=self.opset, dynamic=dynamic, **self.arguments()
        )

    def expected(self):
        return openvino_layer(self.kind, self.opset, self.inputs, **self.arguments())


def maker(function):
    MAKERS[function.__name__] = function
    return function


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def flag(rng):
    return pick(rng, False, True)


def counts(rng, *limits):
    """A number from 1 to each limit."""
    return [int(rng.integers(1, limit + 1)) for limit in limits]


def normal(rng, *shape, scale=1.0):
    return (scale * rng.standard_normal(shape)).astype(np.float32)


def distinct_scores(rng, *shape):
    """Scores in (0, 1) without ties, which OpenVINO leaves to its sorting algorithm."""
    n = int(np.prod(shape))
    return ((rng.permutation(n) + rng.uniform(0.2, 0.8, n)) / n).astype(np.float32).reshape(shape)


def boxes(rng, *shape, extent=1.0):
    """Boxes that often overlap, and at times reach out of a square of this side."""
    centres = rng.uniform(0.1, 0.9, (*shape, 2))
    halves = rng.uniform(0.03, 0.3, (*shape, 2))
    return (extent * np.concatenate([centres - halves, centres + halves], -1)).astype(np.float32)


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
    constants = (0, 1) if "fixed_size" in attrs else pick(rng, (), (0,), (0, 1))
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
