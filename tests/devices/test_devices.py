"""Runs the Rust tests on the simulated device and on the emulated GPU.

On the emulator, the real NVRTC compiles every kernel that is launched, and its source then runs on the CPU.
"""

import functools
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
MODELS = [
    "reference::functions",
    "reference::networks",
    "reference::layers::layers_have",
    "modules::a_resumed",
]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="NVRTC is for Linux")


def succeed(*command, env=None, cwd=ROOT):
    done = subprocess.run(command, check=False, capture_output=True, text=True, cwd=cwd, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@functools.cache
def program_of(target):
    """Cargo is asked only once, since it waits while another test builds."""
    library = ["--package", "tensorbook", "--no-default-features"]
    built = succeed(
        "cargo",
        "test",
        "--release",
        "--locked",
        *library,
        "--test",
        target,
        "--no-run",
        "--message-format=json",
    )
    return re.findall(r'"executable":"(.*?)"', built)[-1]


def rust_tests(target, *arguments, env):
    printed = succeed(program_of(target), *arguments, env=env, cwd=ROOT / "lib")
    assert re.search(r"ok\. [1-9]\d* passed; 0 failed; 0 ignored", printed)


@pytest.fixture
def gpu(emulator):
    """The environment of a machine with two GPUs."""
    own = {name: value for name, value in os.environ.items() if name not in ["CUDA_HOME", "CUDA_PATH"]}
    return {**own, "LD_LIBRARY_PATH": str(emulator), "TENSORBOOK_TEST_DEVICE": "cuda"}


def test_the_table_of_ops_on_sim():
    env = {**os.environ, "TENSORBOOK_TEST_DEVICE": "sim"}
    rust_tests("tensor", "reference::table", "reference::training", *MODELS, env=env)


@pytest.mark.parametrize("level", ["avx2", "baseline"])
def test_the_cpu_kernels_with_older_instructions(level):
    """These levels also stand for a CPU that cannot multiply bf16."""
    env = {**os.environ, "TENSORBOOK_SIMD": level, "TENSORBOOK_THREADS": "3"}
    rust_tests("tensor", "reference::kernels", env=env)


# It compiles over a thousand kernels.
@pytest.mark.timeout(1800)
def test_the_table_of_ops_and_the_device_tests_on_cuda(gpu):
    rust_tests("devices", "--include-ignored", env=gpu)
    # The promotion rows would add 500 kernels that differ only in conversions, which the line above tests.
    rust_tests("tensor", "reference::table", "optimisers", *MODELS, "--skip=promotion", env=gpu)


def test_the_guide_passes_with_no_cell_skipped(gpu):
    assert "skipped" not in succeed("tensorbook", "test", "notebooks/cuda.ipynb", env=gpu)


def test_the_bundle_is_small_and_its_benchmark_runs(gpu, tmp_path):
    succeed(HERE / "bundle.sh")
    bundle = ROOT / "target/tensorbook-gpu.tar.gz"
    assert bundle.stat().st_size < 40e6
    with tarfile.open(bundle) as archive:
        archive.extractall(tmp_path, filter="data")
    report = succeed(tmp_path / "tensorbook-gpu/gpu", "--rehearse", env=gpu)
    assert "Emulated GPU" in report and "h @ h" in report and "train(convs, images)" in report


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
