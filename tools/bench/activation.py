"""Times Conv followed by the example plugin's Softsign against Conv followed by the bundled one.

The two take turns, and each is given its best time. Exits with status 1 if the plugin's is more
than 5% slower.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[2]
LIMIT = 1.05

# Channels in and out, kernel size, image size: from ResNet-18 and MobileNetV2.
LAYERS = [(64, 64, 3, 56), (24, 144, 1, 56)]


def write_model(path: Path, layer: tuple[int, int, int, int], activation: str) -> None:
    n_in, n_out, kernel, size = layer
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 21, "com.example": 1]>
        main (float[1,{n_in},{size},{size}] x) => (float[1,{n_out},{size},{size}] y) {{
            t = Conv<auto_pad = "SAME_UPPER">(x, w)
            y = {activation}(t)
        }}"""
    )
    w = np.random.default_rng(0).normal(size=(n_out, n_in, kernel, kernel)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
    onnx.save(model, path)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.bench.activation", description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="Tenon's build folder")
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=9, metavar="N")
    options = parser.parse_args()

    worst = 0.0
    with tempfile.TemporaryDirectory() as name:
        plugin = f"{name}/softsign.so"
        source = ROOT / "plugins/custom_example/softsign.c"
        flags = ["-shared", "-fPIC", "-O3", f"-I{ROOT}/core/include"]
        subprocess.run(["cc", *flags, source, "-o", plugin], check=True)
        bench = [str(options.build / "tools/cli/tenon"), "bench", "--json", "--threads", "1"]
        bench += ["--seconds", "0.15", "--plugin", plugin]
        for layer in LAYERS:
            times: dict[str, list[float]] = {"Softsign": [], "com.example.Softsign": []}
            for activation in times:
                write_model(Path(name, activation), layer, activation)
            for _ in range(options.rounds):
                for activation, seen in times.items():
                    report = subprocess.check_output([*bench, f"{name}/{activation}"])
                    seen.append(json.loads(report)["min_ms"])
            bundled, ours = map(min, times.values())
            worst = max(worst, ours / bundled)
            label = "{} to {} channels, kernel {}, size {}".format(*layer)
            print(f"{label}: bundled {bundled:.3f} ms, plugin {ours:.3f} ms, {ours / bundled:.3f}")
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
