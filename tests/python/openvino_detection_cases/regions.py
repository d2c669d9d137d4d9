"""Pooling regions of interest, and YOLO's layers."""

import numpy as np
from arrays import normal, pick

from .layer import Layer, boxes, counts, flag, maker
from .suppression import rotated_boxes


def image_indices(rng, n_images, n_rois):
    """At times the list ends early."""
    indices = rng.integers(n_images, size=n_rois)
    indices[n_rois // 2] = pick(rng, -1, 0, 0)
    return indices


def indexed_rois(rng, n_images, extent):
    (n,) = counts(rng, 9)
    return np.insert(boxes(rng, n, extent=extent), 0, image_indices(rng, n_images, n), axis=1)


def feature_maps(rng, n_channels=None):
    n, channels, height, width = counts(rng, 3, 90, 14, 14)
    return normal(rng, n, n_channels or channels, height + 1, width + 1)


@maker
def roi_pooling(rng):
    maps, method = feature_maps(rng), pick(rng, "max", "bilinear")
    rois = indexed_rois(rng, len(maps), 24 if method == "max" else 1)
    attrs = dict(zip(["pooled_h", "pooled_w"], counts(rng, 7, 7), strict=True))
    attrs = pick(rng, attrs, {"output_size": list(attrs.values())})
    attrs |= {"method": method, "spatial_scale": pick(rng, 0.5, 0.3)}
    return Layer("ROIPooling", 2, [maps, rois], attrs)


def align_attrs(rng):
    attrs = dict(zip(["pooled_h", "pooled_w"], counts(rng, 4, 4), strict=True))
    return attrs | {"sampling_ratio": pick(rng, 0, 0, 2, 9), "spatial_scale": pick(rng, 0.5, 0.3)}


@maker
def roi_align(rng):
    maps, opset = feature_maps(rng), pick(rng, 3, 9, 9)
    rois = indexed_rois(rng, len(maps), pick(rng, 3, 28))
    attrs = align_attrs(rng) | {"mode": pick(rng, "avg", "max")}
    if opset == 9:
        attrs["aligned_mode"] = pick(rng, "asymmetric", "half_pixel_for_nn", "half_pixel")
    indices = rois[:, 0].astype(pick(rng, np.int32, np.int64))
    return Layer("ROIAlign", opset, [maps, rois[:, 1:].copy(), indices], attrs)


@maker
def roi_align_rotated(rng):
    maps, (n,) = feature_maps(rng), counts(rng, 6)
    inputs = [maps, rotated_boxes(rng, n, extent=28), rng.integers(len(maps), size=n)]
    return Layer("ROIAlignRotated", 15, inputs, align_attrs(rng) | {"clockwise_mode": flag(rng)})


def psroi_attrs(rng):
    names = ["output_dim", "group_size", "spatial_bins_x", "spatial_bins_y"]
    return dict(zip(names, counts(rng, 4, 4, 3, 3), strict=True))


@maker
def psroi_pooling(rng):
    attrs = psroi_attrs(rng) | {"mode": pick(rng, "average", "bilinear")}
    if attrs["mode"] == "average":
        n_parts, extent, scale = attrs["group_size"] ** 2, 24, pick(rng, 0.5, 0.3)
    else:
        n_parts, extent, scale = attrs["spatial_bins_x"] * attrs["spatial_bins_y"], 2, 0.5
    maps = feature_maps(rng, attrs["output_dim"] * n_parts)
    inputs = [maps, indexed_rois(rng, len(maps), extent)]
    return Layer("PSROIPooling", 1, inputs, attrs | {"spatial_scale": scale})


@maker
def deformable_psroi_pooling(rng):
    attrs, (n_classes, part_size) = psroi_attrs(rng), counts(rng, 2, 4)
    attrs["output_dim"] *= n_classes
    attrs |= {"spatial_scale": pick(rng, 0.5, 0.3), "trans_std": 0.1, "part_size": part_size}
    maps = feature_maps(rng, attrs["output_dim"] * attrs["group_size"] ** 2)
    inputs = [maps, indexed_rois(rng, len(maps), 24)]
    if flag(rng):
        inputs.append(normal(rng, len(inputs[1]), 2 * n_classes, part_size, part_size))
    return Layer("DeformablePSROIPooling", 1, inputs, attrs)


@maker
def region_yolo(rng):
    n, n_classes, n_regions, height, width = counts(rng, 2, 6, 4, 5, 5)
    axis, end_axis = pick(rng, (1, 3), (0, 1), (2, -1), (1, 1))
    attrs = {"coords": pick(rng, 2, 4, 5), "classes": n_classes, "axis": axis, "end_axis": end_axis}
    attrs |= pick(
        rng,
        {"do_softmax": True, "num": n_regions, "anchors": [1.5, 2.5] * n_regions},
        {"do_softmax": False, "num": 9, "mask": list(range(n_regions))},
    )
    x = normal(rng, n, n_regions * (attrs["coords"] + 1 + n_classes), height, width, scale=3)
    return Layer("RegionYolo", 1, [x], attrs)


@maker
def reorg_yolo(rng):
    stride, n, channels, height, width = counts(rng, 3, 2, 3, 4, 4)
    x = normal(rng, n, channels * stride**2, height * stride, width * stride)
    return Layer("ReorgYolo", 2, [x], {"stride": [stride] * pick(rng, 1, 2)})
