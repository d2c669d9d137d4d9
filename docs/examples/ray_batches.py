"""Spreads batch inference over Ray: each actor unpickles one session, and runs batches on it.

Usage: python ray_batches.py MODEL INPUTS.npy OUTPUTS.npy    (RAY_ADDRESS names a cluster)
"""

import sys
from typing import Any

import numpy as np
import ray
import tenon
from numpy.typing import NDArray

Batch = dict[str, NDArray[Any]]


class Predictor:
    def __init__(self, session: tenon.InferenceSession) -> None:
        self.session = session
        self.input_name = session.get_inputs()[0].name

    def __call__(self, batch: Batch) -> Batch:
        outputs = self.session.run(None, {self.input_name: batch["x"]})
        return {"row": batch["row"], "y": outputs[0]}


def predict(model: str, inputs: NDArray[Any]) -> NDArray[Any]:
    # Ray gives an actor one CPU, so its session gets one thread.
    session = tenon.InferenceSession(model, tenon.SessionOptions(intra_op_num_threads=1))
    rows = ray.data.from_items([{"row": row, "x": x} for row, x in enumerate(inputs)])
    results = rows.map_batches(
        Predictor,
        fn_constructor_args=[session],
        batch_size=32,
        num_cpus=1,
        compute=ray.data.ActorPoolStrategy(size=2),
    )
    return np.stack([result["y"] for result in sorted(results.take_all(), key=lambda r: r["row"])])


if __name__ == "__main__":
    model_path, inputs_path, outputs_path = sys.argv[1:]
    ray.init(include_dashboard=False)
    np.save(outputs_path, predict(model_path, np.load(inputs_path)))
