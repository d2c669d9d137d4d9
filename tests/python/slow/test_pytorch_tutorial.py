"""The commands of docs/pytorch.md, in order."""

import os
import re
import shutil
import subprocess
import sys

from harness import ROOT, TENON
from package import environment


def test_the_tutorial_ends_in_a_plugin_that_agrees_with_pytorch(tmp_path):
    folder = shutil.copytree(ROOT / "docs/examples/pytorch", tmp_path / "tutorial")
    env = environment()
    env["PATH"] = f"{os.path.dirname(sys.executable)}:{env['PATH']}"
    page = (ROOT / "docs/pytorch.md").read_text()

    def run(commands):
        script = f"tenon() {{ '{TENON}' \"$@\"; }}\n{commands}"
        return subprocess.run(
            ["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True
        )

    blocks = re.findall(r"^```sh\n(.*?)^```", page, re.M | re.S)
    done = run("".join(blocks))
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^[1-9]\d* passed, 0 failed$", done.stdout, re.M)
    assert done.stdout.count("agrees with PyTorch") == 2

    sources = " ".join(" ".join(path.read_text().split()) for path in folder.glob("*.[cp]*"))
    for excerpt in re.findall(r"^```(?:python|c)\n(.*?)^```", page, re.M | re.S):
        assert " ".join(excerpt.split()) in sources

    source = folder / "gate.c"
    source.write_text(source.read_text().replace("-beta * control", "beta * control"))
    (check,) = [block for block in blocks if "tenon conform" in block]
    assert "FAIL cases/gate" in run(check).stdout
