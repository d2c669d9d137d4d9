"""The package as pip installs it, away from the checkout. Each way is a whole build."""

import os
import subprocess
import sys
import zipfile

import pytest
from harness import ROOT

# With the flags of tools/test, ccache has most of the objects already.
WERROR = "--config-settings=setup-args=-Dwerror=true"

SCRIPT = """
import numpy, tenon
options = tenon.SessionOptions(plugins=["mine/mine_ops.so"])
tenon.InferenceSession("mine/cases/{case}/model.onnx", options)
digits = tenon.InferenceSession("{examples}/digits.onnx")
(scores,) = digits.run(None, {{"image": numpy.ones((1, 1, 32, 32), "f")}})
print(tenon.__file__, scores.sum().round(3))
"""


def shell(command, folder, path=os.environ["PATH"]):
    env = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "LD_LIBRARY_PATH")}
    done = subprocess.run(
        command, shell=True, cwd=folder, env=env | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def from_wheel(folder):
    shell(f"venv/bin/pip wheel {WERROR} --no-deps '{ROOT}'", folder)
    (wheel,) = folder.glob("tenon-*-abi3-*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    sources = {
        f"tenon/{path.name}" for path in (ROOT / "python/tenon").glob("*py*") if path.is_file()
    }
    assert sources <= set(names)
    assert all(name.startswith("tenon/") or ".dist-info/" in name for name in names)
    return wheel


def from_git(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_an_install_runs_a_model_and_builds_and_checks_a_plugin(source, tmp_path):
    shell(f"'{sys.executable}' -m venv venv", tmp_path)
    shell(f"venv/bin/pip install {WERROR} '{source(tmp_path)}'", tmp_path)

    def user(command):
        return shell(command, tmp_path, f"{tmp_path}/venv/bin:/usr/bin:/bin")

    examples = ROOT / "docs/examples"
    assert "top 5: 3" in user(
        f"tenon run '{examples}/digits.onnx' -i '{examples}/three.pbm' --resize"
    )

    *_, build, _ = user("tenon new-plugin mine --op com.acme::Foo").splitlines()
    headers = user("python -c 'import tenon; print(tenon.get_include())'").strip()
    assert f"-I{headers} " in build
    user(build)
    assert user("tenon conform --plugin mine/mine_ops.so mine/cases").endswith(" 0 failed\n")

    case = next((tmp_path / "mine/cases").iterdir()).name
    (tmp_path / "script.py").write_text(SCRIPT.format(case=case, examples=examples))
    location, total = user("python script.py").split()
    assert location.startswith(str(tmp_path / "venv"))
    assert total == "1.0"
