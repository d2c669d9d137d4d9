"""Times `run` from Python on a lone Relu, in Tenon and in ONNX Runtime.

The two take turns, and each is given its best time.
"""

import functools
import timeit
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tenon

# The inputs and outputs of the model, and the floats in each.
WORKLOADS = [(1, 4), (8, 4), (1, 1 << 20)]


def make_model(n_ends: int) -> bytes:
    inputs, outputs = (", ".join(f"float[N] {side}{i}" for i in range(n_ends)) for side in "xy")
    nodes = " ".join(f"y{i} = Relu(x{i})" for i in range(n_ends))
    text = f'<ir_version: 10, opset_import: ["": 21]> main ({inputs}) => ({outputs}) {{ {nodes} }}'
    return bytes(onnx.parser.parse_model(text).SerializeToString())


def make_timer(runtime: Any, n_ends: int, n_floats: int) -> timeit.Timer:
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(make_model(n_ends), options)
    feed = {f"x{i}": np.ones(n_floats, np.float32) for i in range(n_ends)}
    return timeit.Timer(functools.partial(session.run, None, feed))


def main() -> None:
    print("| tensors in and out | Tenon, µs | ONNX Runtime, µs | ratio |\n|---|---|---|---|")
    for n_ends, n_floats in WORKLOADS:
        timers = [make_timer(runtime, n_ends, n_floats) for runtime in (tenon, onnxruntime)]
        n_calls = 1000 if n_floats < 1000 else 20
        seconds = [[timer.timeit(n_calls) for timer in timers] for _ in range(30)]
        ours, theirs = np.min(seconds, axis=0) / n_calls * 1e6
        print(
            f"| {n_ends} of {n_floats:,} floats | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |"
        )


if __name__ == "__main__":
    main()
