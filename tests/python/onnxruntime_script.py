"""A script written for ONNX Runtime, which must work with its import changed and nothing else.

Usage: python onnxruntime_script.py digits.onnx
"""

import json
import os
import queue
import sys
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnxruntime as ort

options = ort.SessionOptions()
options.intra_op_num_threads = 2
options.inter_op_num_threads = 1
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
options.log_severity_level = 3
options.add_session_config_entry("session.intra_op.allow_spinning", "0")
options.enable_profiling = True
profiles = tempfile.TemporaryDirectory()
options.profile_file_prefix = os.path.join(profiles.name, "profile")

with warnings.catch_warnings(record=True) as caught:
    providers = [("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
    session = ort.InferenceSession(sys.argv[1], sess_options=options, providers=providers)
print(ort.get_device(), session.get_providers(), session.get_provider_options())
print("warned of CUDA:", any("CUDA" in str(warning.message) for warning in caught))

meta = session.get_modelmeta()
print(meta.producer_name, meta.graph_name, meta.custom_metadata_map)
(image,), (digit,) = session.get_inputs(), session.get_outputs()
print(image, digit, session.get_overridable_initializers())

shape = [dim if isinstance(dim, int) else 1 for dim in image.shape]
feeds = [{image.name: x} for x in np.random.default_rng(0).random([8, *shape], np.float32)]


def show(scores: Any) -> None:
    print(scores.dtype, scores.shape, scores.argmax(), *scores.ravel())


with ThreadPoolExecutor(4) as threads:
    for (scores,) in threads.map(lambda feed: session.run([digit.name], feed), feeds):
        show(scores)

answers: queue.Queue[Any] = queue.Queue()
session.run_async(None, feeds[0], lambda outputs, to, error: to.put(outputs), answers)
show(answers.get(timeout=60)[0])

binding = session.io_binding()
binding.bind_ortvalue_input(image.name, ort.OrtValue.ortvalue_from_numpy(feeds[1][image.name]))
binding.bind_output(digit.name)
session.run_with_iobinding(binding)
show(binding.copy_outputs_to_cpu()[0])
print(binding.get_outputs()[0].data_type(), binding.get_outputs()[0].shape())

with open(session.end_profiling()) as file:
    print("runs profiled:", sum(event["name"] == "model_run" for event in json.load(file)))
profiles.cleanup()

try:
    session.run(None, {})
except ValueError:
    print("an input is missing")

run_options = ort.RunOptions()
run_options.terminate = True
try:
    session.run(None, feeds[0], run_options)
except Exception:
    print("terminated")
