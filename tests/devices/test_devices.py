"""Runs the Rust tests on the simulated device and on the emulated GPU, and tries what can be wrong with CUDA.

On the emulator, the real NVRTC compiles every kernel that is launched, and its source then runs on the CPU.
"""

import ctypes.util
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from client import Kernel

HERE = Path(__file__).parent
ROOT = HERE.parent.parent

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="NVRTC is for Linux")


def succeed(*command, env=None):
    done = subprocess.run(command, check=False, capture_output=True, text=True, cwd=ROOT, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def rust_tests(target, *arguments, env):
    command = ["cargo", "test", "--release", "--locked", "--package", "tensorbook", "--test", target]
    assert re.search(
        r"ok\. [1-9]\d* passed; 0 failed; 0 ignored", succeed(*command, "--", *arguments, env=env)
    )


@pytest.fixture(scope="session")
def emulator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("emulator")
    succeed(HERE / "emulator/build.sh", folder)
    return folder


@pytest.fixture
def gpu(emulator):
    """The environment of a machine with two GPUs."""
    return {**os.environ, "LD_LIBRARY_PATH": str(emulator), "TENSORBOOK_TEST_DEVICE": "cuda"}


def test_the_table_of_ops_on_sim():
    env = {**os.environ, "TENSORBOOK_TEST_DEVICE": "sim"}
    rust_tests("tensor", "reference::table", "reference::training", env=env)


def test_the_table_of_ops_and_the_device_tests_on_cuda(gpu):
    rust_tests("devices", "--include-ignored", env=gpu)
    # The promotion rows would add 500 kernels that differ only in conversions, which the line above tests.
    rust_tests("tensor", "reference::table", "optimisers", "--skip=promotion", env=gpu)


def test_the_guide_passes_with_no_cell_skipped(gpu):
    assert "skipped" not in succeed("tensorbook", "test", "notebooks/cuda.ipynb", env=gpu)


def test_the_bundle_is_small_and_its_benchmark_runs(gpu, tmp_path):
    succeed(HERE / "bundle.sh")
    bundle = ROOT / "target/tensorbook-gpu.tar.gz"
    assert bundle.stat().st_size < 40e6
    with tarfile.open(bundle) as archive:
        archive.extractall(tmp_path, filter="data")
    report = succeed(tmp_path / "tensorbook-gpu/gpu", "--rehearse", env=gpu)
    assert "Emulated GPU" in report and "h @ h" in report


def test_compiled_kernels_are_reused_and_a_damaged_one_is_replaced(gpu, tmp_path):
    def run():
        rust_tests("devices", "a_loop_reuses", env={**gpu, "TENSORBOOK_CACHE_DIR": str(tmp_path)})
        (entry,) = (tmp_path / "cuda").iterdir()
        return entry, entry.stat().st_mtime_ns, entry.read_bytes()

    entry, _, content = first = run()
    assert run() == first
    entry.write_bytes(content[:-100])
    assert run()[2] == content


def test_two_gpus_and_a_bad_ordinal(gpu, tmp_path):
    with Kernel(tmp_path, env=gpu) as kernel:
        assert "cuda:1  Emulated GPU" in kernel.execute("Device::table()").result
        kernel.execute("let x = Tensor::arange(3).to(Device::best());")
        assert "cuda:0" in kernel.execute("&x + x.to(Device::Cuda(1))").reply["evalue"]
        assert "sees 2 GPU" in kernel.execute("x.to(Device::Cuda(2))").reply["evalue"]
        assert kernel.execute("x.to_async(Device::Cuda(1)).flip(0).to_vec::<i64>()").result == "[2, 1, 0]"


def test_a_late_error_belongs_to_the_cell_that_caused_it(kernel):
    kernel.execute("let x = Tensor::arange(3).to(Device::Sim(0));")
    cell = kernel.execute("x.index_select(0, &x + 7);")
    assert "earlier index_select on sim:0" in cell.reply["evalue"]
    assert kernel.execute("x.to_vec::<i64>()").result == "[0, 1, 2]"


def has_system_cuda():
    chosen = any(name in os.environ for name in ["CUDA_HOME", "CUDA_PATH"])
    return (
        chosen
        or ctypes.util.find_library("nvrtc")
        or any(map(os.path.exists, ["/usr/local/cuda", "/opt/cuda"]))
    )


@pytest.mark.skipif(has_system_cuda(), reason="this machine's own CUDA libraries would be found")
@pytest.mark.parametrize(
    ("machine", "op", "cause", "fix"),
    [
        ({"EMULATOR_GPUS": "0"}, "clone()", "sees no GPU", "Device::Sim(0)"),
        ({"EMULATOR_DRIVER_VERSION": "11080"}, "clone()", "supports CUDA 11.8", "driver 525"),
        ({"EMULATOR_DRIVER_VERSION": "12040"}, "clone()", "libnvrtc.so.12", "nvidia-cuda-nvrtc-cu12"),
        ({"EMULATOR_CAPABILITY": "61"}, "clone()", "cannot compile for sm_61", "NVRTC 12"),
        ({}, "matmul(x.to(Device::Cuda(0)))", "libcublas.so.13", "pip install nvidia-cublas"),
    ],
    ids=["no GPU", "old driver", "no NVRTC for the driver", "old GPU", "no cuBLAS"],
)
def test_each_problem_has_a_cause_and_a_fix(emulator, tmp_path, machine, op, cause, fix):
    # Only the driver is on this machine's library path. NVRTC 13 is among Python's packages.
    (tmp_path / "libcuda.so.1").symlink_to(emulator / "libcuda.so")
    with Kernel(tmp_path, env={**os.environ, **machine, "LD_LIBRARY_PATH": str(tmp_path)}) as kernel:
        kernel.execute("let x = Tensor::eye(2);")
        error = kernel.execute(f"x.to(Device::Cuda(0)).{op}").reply["evalue"]
        report = kernel.execute('print!("{}", tensorbook::cuda::report());').stream("stdout")
        assert all(part in text for part in [cause, fix] for text in [error, report]), (error, report)
        assert ("problem:" in report) == (cause != "sees no GPU")
        warning = kernel.execute("Device::best()").stream("stderr")
        assert (cause in warning) == (cause not in ["sees no GPU", "libcublas.so.13"])
        assert kernel.execute("x.numel()").result == "4"
