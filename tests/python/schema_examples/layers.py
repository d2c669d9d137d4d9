"""Reductions, normalisations, products, windows and images."""

import numpy as np
from schema_cases import Several
from schema_values import element

from .registry import FILTER, IMAGE, WINDOW, add

add(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare",
    axes=[1],
)
add("CumSum CumProd", axis=1)
add("TopK", X=[[1, 4, 2], [3, 2, 1]], K=[2], k=2)
CHANNELS = {"scale": (2,), "B": (2,)}
STATISTICS = {"mean": (2,), "var": (2,), "input_mean": (2,), "input_var": (2,)}
add("BatchNormalization", X=IMAGE, **CHANNELS, **STATISTICS, is_test=1, n_outputs=1)
add("BatchNormalization", opsets=(14, 99), X=IMAGE, **CHANNELS, **STATISTICS, training_mode=1)


def batch_norm_in_training(case, x, scale, bias, running_mean, running_var):
    mean, var = x.mean(axis=0), x.var(axis=0)
    y = (x - mean) / np.sqrt(var + 1e-5) * scale + bias
    return [y, 0.9 * running_mean + 0.1 * mean, 0.9 * running_var + 0.1 * var, mean, var]


add(
    "BatchNormalization",
    opsets=(1, 9),
    X=[[1, 2], [2, 4], [4, 4]],
    **CHANNELS,
    **STATISTICS,
    expect=batch_norm_in_training,
)
add("InstanceNormalization", X=IMAGE, **CHANNELS)
add("GroupNormalization", X=IMAGE, scale=(2,), bias=(2,), num_groups=2)
add("LayerNormalization", Scale=(3,), B=(3,), stash_type=lambda case: element(case["U"]))
add("RMSNormalization", scale=(3,))
add("LRN", X=IMAGE, size=3)
add("MeanVarianceNormalization GlobalAveragePool GlobalMaxPool GlobalLpPool", X=IMAGE)
add("Det", X=[[1, 2], [3, 4]])
add("Einsum", Inputs=Several([(2, 3), (3, 2)]), equation="ij,jk->ki")
add("MatMul", B=(3, 2))
add("Gemm", B=(3, 2), C=(2, 2))

# Windows and images.

add("Conv", X=IMAGE, W=FILTER, B=(3,), **WINDOW)
add("ConvTranspose", X=IMAGE, W=(2, 3, 2, 2), B=(3,), output_padding=[1, 1], **WINDOW)
add("ConvTranspose", X=IMAGE, W=(2, 3, 2, 2), strides=[2, 2], output_shape=[8, 8])
add("DeformConv", X=IMAGE, W=FILTER, offset=(1, 8, 3, 3), B=(3,), mask=(1, 4, 3, 3), **WINDOW)
add("AveragePool LpPool MaxPool", X=IMAGE, **WINDOW)
add(
    "MaxUnpool",
    X=(1, 1, 1, 2),
    I=[[[[1, 6]]]],
    output_shape=[1, 1, 2, 4],
    kernel_shape=[2, 2],
    strides=[2, 2],
    pads=[0] * 4,
)
add(
    "Col2Im",
    input=(1, 4, 9),
    image_shape=[4, 4],
    block_shape=[2, 2],
    strides=[2, 2],
    pads=[1] * 4,
    dilations=[1, 1],
    where=lambda case: "string" not in case["T"],
)
add("MaxRoiPool", X=IMAGE, rois=[[0, 0, 1, 3, 3]], pooled_shape=[2, 2])
add("RoiAlign", X=IMAGE, rois=[[0, 1, 3, 3]], batch_indices=[0])
add("AffineGrid", theta=(1, 2, 3), size=[1, 1, 2, 2])
add("GridSample", X=IMAGE, grid=[[[[-0.75, 0.25], [0.25, 0.75]]]], mode="nearest")
add(
    "NonMaxSuppression",
    boxes=[[[0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6]]],
    scores=[[[3, 2, 1]]],
    max_output_boxes_per_class=[3],
    iou_threshold=[0.5],
    score_threshold=[0.5],
)
add("Resize", X=IMAGE, roi=[0] * 4 + [1] * 4, scales=[1, 1, 2, 2])
add("Resize", opsets=(11, 11), X=IMAGE, roi=[], scales=[], sizes=[1, 2, 8, 8])
add("Resize", opsets=(13, 13), X=IMAGE, sizes=[1, 2, 8, 8])
add("Resize", opsets=(18, 99), X=IMAGE, sizes=[8, 8], axes=[2, 3])
add(
    "Upsample",
    X=IMAGE,
    scales=[1, 1, 2, 3],
    height_scale=2,
    width_scale=3,
    expect=lambda case, x, *_: [x.repeat(2, axis=2).repeat(3, axis=3)],
)
add("ImageDecoder", X=list(b"P6 2 1 255\n\1\2\3\4\5\6"), expect=[[[[1, 2, 3], [4, 5, 6]]]])
