"""Writes every operand of one run of ONNX Runtime into a folder, for `tenon compare`.

Usage: dump_onnxruntime.py MODEL DIR NAME=FILE.npy...
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

model, folder = onnx.load(sys.argv[1]), Path(sys.argv[2])
feeds = {name: np.load(path) for name, path in (word.rsplit("=", 1) for word in sys.argv[3:])}
names = [name for node in model.graph.node for name in node.output if name]
del model.graph.output[:]
model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))

options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(names, feeds)

folder.mkdir(parents=True, exist_ok=True)
index: dict[str, str] = {}
for name, value in [*feeds.items(), *zip(names, results, strict=True)]:
    if isinstance(value, np.ndarray):
        index[name] = f"{len(index)}.npy"
        np.save(folder / index[name], value.astype(str) if value.dtype == object else value)
(folder / "index.json").write_text(json.dumps(index))
