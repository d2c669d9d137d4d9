"""Moving data."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from schema_values import tensor

from .registry import IMAGE, ROWS, add, of_type, output_holds, output_tensor


def blank_ends(padded, *_):
    """For `np.pad`: the ends are empty strings, or zero bits."""
    padded[[0, -1]] = "" if padded.dtype == object else np.zeros(1, padded.dtype)


add("CenterCropPad", shape=[1], axes=[1])
add("Compress", condition=[1, 0, 1], axis=1)
add("Concat", axis=1)
add("Constant", value=output_tensor(ROWS), expect=output_holds(ROWS))
add(
    "Constant",
    opsets=(11, 99),
    sparse_value=lambda case: helper.make_sparse_tensor(
        numpy_helper.from_array(output_tensor([2, 1])(case)),
        numpy_helper.from_array(np.int64([1, 2])),
        [4],
    ),
    expect=lambda case: [np.pad(output_tensor([2, 1])(case), 1, blank_ends)],
)
for kind, name, value in ("float", "float", 1.5), ("int", "int64", 3), ("string", "string", "a"):
    for key, content in (f"value_{kind}", value), (f"value_{kind}s", [value] * 2):
        add("Constant", opsets=(12, 99), where=of_type(T=name), expect=[content], **{key: content})
add("ConstantOfShape", input=[1, 3], value=output_tensor([1]), expect=[[[1, 1, 1]]])
add("DepthToSpace", X=(1, 4, 1, 2), blocksize=2)
add("SpaceToDepth", X=IMAGE, blocksize=2)
add("Expand", input=(2, 1), shape=[2, 3])
add("EyeLike", expect=[np.eye(2, 3)])
add("Gather", indices=[1, 0, 1])
add("GatherElements", indices=[[1, 0, 1]])
add("GatherND", indices=[[1, 2], [0, 1]])
add(
    "Scatter ScatterElements",
    indices=[[1, 0, 1]],
    updates=(1, 3),
    expect=lambda case, x, i, u: [np.where(i == [[0], [1]], u, x)],
)
add("ScatterND", indices=[[1]], updates=(1, 3))
add("NonZero", X=[[1, 0], [0, 1]], where=lambda case: "string" not in case["T"])
add("NonZero", X=["a", "", "b"], where=of_type(T="string"), expect=[[[0, 2]]])
add(
    "OneHot",
    indices=[2, 0],
    depth=3,
    values=[2, 1],
    expect=lambda case, indices, depth, pair: [pair[np.eye(3, dtype=int)[[2, 0]]]],
)
add("Pad", pads=[0, 1, 1, 0], paddings=[0, 1, 1, 0], constant_value=1, value=1, axes=[0, 1])
add("Range", start=1, limit=7, delta=2)
add("Reshape", shape=[3, 2])
add("ReverseSequence", sequence_lens=[2, 1, 2])
add("Shape", end=2)
add("Slice", starts=[1], ends=[3], axes=[1], steps=[1])
add("Split", split=[1, 2], axis=1, n_outputs=2)
add("Split", opsets=(18, 99), num_outputs=2, n_outputs=2)
add("Squeeze", data=(2, 1, 3), axes=[1])
add("Unsqueeze", axes=[1])
add("Tile", repeats=[1, 2], tiles=2, axis=1, expect=lambda case, x, *_: [np.tile(x, [1, 2])])
add("Transpose", perm=[1, 0])
add(
    "Trilu",
    k=1,
    X=(3, 3),
    expect=lambda case, x, k: [
        np.where(np.triu(x + 9, 1), tensor(x, TensorProto.STRING), "")
        if "string" in case["T"]
        else np.triu(x, 1)
    ],
)
add("Unique", X=[3, 1, 3, 2], axis=0)
add("TensorScatter", past_cache=(2, 3, 2), update=(2, 1, 2), write_indices=[2, 0])
