"""The Python module, as the wheel that maturin builds."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from client import Kernel

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Variables with which a Python finds the unpacked wheel."""
    folder = tmp_path_factory.mktemp("wheel")
    manifest = ROOT / "lib/python/Cargo.toml"
    with open(manifest) as lock:
        # maturin moves files about in target/, so pytest's workers take turns.
        fcntl.flock(lock, fcntl.LOCK_EX)
        command = ["maturin", "build", "--locked", "--release", "-m", manifest, "--out", folder]
        subprocess.run(command, check=True)
    [wheel] = folder.glob("tensorbook-*-abi3-*.whl")
    ZipFile(wheel).extractall(folder)
    return {**os.environ, "PYTHONPATH": str(folder), "MYPYPATH": str(folder)}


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
