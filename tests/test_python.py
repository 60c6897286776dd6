"""The Python module, as the wheel that maturin builds."""

import os
import subprocess
import sys
import venv
from pathlib import Path
from zipfile import ZipFile

import pytest
from client import Kernel

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.xdist_group("cargo")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    manifest = ROOT / "lib/python/Cargo.toml"
    subprocess.run(["maturin", "build", "--locked", "--release", "-m", manifest, "--out", folder], check=True)
    [wheel] = folder.glob("tensorbook-*-abi3-*.whl")
    return wheel


@pytest.fixture(scope="module")
def environment(wheel):
    """Variables with which a Python finds the unpacked wheel."""
    ZipFile(wheel).extractall(wheel.parent)
    return {**os.environ, "PYTHONPATH": str(wheel.parent), "MYPYPATH": str(wheel.parent)}


def test_the_wheel_works_in_a_clean_environment(wheel, tmp_path):
    python = tmp_path / "bin/python"
    venv.create(tmp_path)
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "--quiet", wheel], check=True)
    code = "import tensorbook; x = tensorbook.Tensor([1, 2], [7.5, 2]); print(x.strides); tensorbook.show(x)"
    printed = subprocess.check_output([python, "-c", code], env={}, cwd=tmp_path, text=True)
    assert printed.startswith("(2, 1)") and "7.5" in printed
    subprocess.run([*pip, "uninstall", "--yes", "tensorbook"], check=True)
    assert not list(tmp_path.rglob("*tensorbook*"))


def test_exchange_and_displays_with_numpy_and_pytorch(environment):
    subprocess.run(
        [os.environ["TORCH_PYTHON"], ROOT / "tests/interop/python_peers.py"], env=environment, check=True
    )


def test_the_stubs_describe_the_module(environment, tmp_path):
    command = [sys.executable, "-m", "mypy.stubtest", "tensorbook._native"]
    subprocess.run(command, env=environment, cwd=tmp_path, check=True)


def test_displays_in_a_python_notebook(environment, tmp_path):
    with Kernel(tmp_path, "python3", env=environment) as kernel:
        kernel.run("import numpy as np, tensorbook\nm = np.arange(12).reshape(3, 4)")
        shown = kernel.run("tensorbook.show(m.T, name='<b>')\ntensorbook.explain(m[1:])").of("display_data")
        result = kernel.run("tensorbook.from_dlpack(m)").data
    card, explanation = [display["data"] for display in shown]
    for forms in (card, explanation, result):
        assert "<table" in forms["text/html"]
    assert "&lt;b&gt;" in card["text/html"]
    [record] = card["application/vnd.tensorbook.tensor+json"]["tensors"]
    assert (record["strides"], record["values"][:4]) == ([1, 4], [0, 4, 8, 1])
