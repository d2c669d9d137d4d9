"""The example that spreads batches over Ray, on a cluster of this machine alone."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from harness import ROOT, run_onnxruntime, text_model
from package import python


def test_ray_gives_each_row_what_onnxruntime_gives(tmp_path, rng):
    text = "(float[N,64] x) => (float[N,10] y) { t = MatMul(x, w)  y = Softmax(t) }"
    model = text_model(text, w=rng.standard_normal((64, 10), np.float32))
    x = rng.standard_normal((1000, 64), np.float32)
    (expected,) = run_onnxruntime(model, [x])
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True)
    np.save(tmp_path / "x.npy", x)

    # The paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory() as home:
        # Without this file Ray asks the cloud providers' metadata servers where it is running,
        # even with its usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        env = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_ADDRESS": "local",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too: loopback only
            "RAY_OVERRIDE_RESOURCES": '{"CPU": 3}',
        }
        example = ROOT / "docs/examples/ray_batches.py"
        python(example, "model.onnx", "x.npy", "y.npy", cwd=tmp_path, env=env)
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, atol=1e-5)
