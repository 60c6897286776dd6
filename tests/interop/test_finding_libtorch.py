"""How a kernel finds libtorch, and what it says when it cannot."""

import os
from pathlib import Path

import pytest
from client import Kernel

CALL = 'torch::call("neg", &Tensor::new([7]))?'


def environment(**changes):
    unset = ("LIBTORCH", "VIRTUAL_ENV", "CONDA_PREFIX", "LD_LIBRARY_PATH")
    return {name: value for name, value in os.environ.items() if name not in unset} | changes


def test_the_active_python_has_it_and_nothing_is_loaded_until_it_is_used(tmp_path):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").touch()
    prefix = str(Path(os.environ["TORCH_PYTHON"]).parent.parent)
    is_loaded = 'std::fs::read_to_string("/proc/self/maps")?.contains("libtorch")'
    with Kernel(tmp_path, env=environment(VIRTUAL_ENV=prefix)) as kernel:
        assert "problem" not in kernel.run("torch::report()").result
        assert kernel.run(is_loaded).result == "false"
        assert "-7" in kernel.run(CALL).data["text/html"]
        assert "-7" in kernel.run(f"{CALL}.handle(0)?").data["text/html"]
        assert kernel.run(is_loaded).result == "true"
        failed = kernel.execute('torch::call("dot", (Tensor::ones([2]), Tensor::ones([3])))?')
        assert "torch::dot: inconsistent tensor size" in failed.reply["evalue"]


def old_libtorch(folder):
    header = folder / "include/torch/csrc/api/include/torch/version.h"
    header.parent.mkdir(parents=True)
    header.write_text("#define TORCH_VERSION_MAJOR 2\n#define TORCH_VERSION_MINOR 4\n")
    (folder / "lib").mkdir()
    (folder / "lib/libtorch.so").touch()
    return {"LIBTORCH": str(folder)}


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        (lambda _: {}, "pip install torch"),
        (lambda folder: {"LIBTORCH": str(folder)}, "has no lib/libtorch.so"),
        (old_libtorch, "is libtorch 2.4, and 2.13 or newer is needed"),
        (lambda _: {"LIBTORCH": os.environ["LIBTORCH"], "CXX": "absent++"}, "install g++"),
    ],
)
def test_a_problem_comes_with_its_fix(tmp_path, setting, cause):
    with Kernel(tmp_path, env=environment(**setting(tmp_path))) as kernel:
        assert cause in kernel.execute(CALL).reply["evalue"]
        assert cause in kernel.run("assert!(!torch::is_available()); torch::report()").result
