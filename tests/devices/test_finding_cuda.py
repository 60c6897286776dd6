"""First contact with CUDA: which libraries are chosen on which machine, and what is said when none will do.

The driver and cuBLAS are emulated. NVRTC is real, in each version that NVIDIA's wheels commonly bring.
"""

import ctypes.util
import os
import shutil
import subprocess
from pathlib import Path

import nvidia
import pytest
from client import Kernel

OLDER = Path(os.environ["OLDER_NVRTC"])
NVRTC = {
    "12.6": OLDER / "nvidia/cuda_nvrtc/lib",
    "13.0": OLDER / "nvidia/cu13/lib",
    "newest": Path(nvidia.__path__[0]) / "cu13/lib",
}
REPORT = 'print!("{}", tensorbook::cuda::report());'
PRODUCT = "let x = Tensor::eye(2).to(Device::Cuda(0)) + 1.0; x.matmul(&x).to_vec::<f32>()"

pytestmark = pytest.mark.skipif(
    ctypes.util.find_library("nvrtc") or any(map(os.path.exists, ["/usr/local/cuda", "/opt/cuda"])),
    reason="this machine's own CUDA libraries would be found",
)


@pytest.fixture
def machine(emulator, tmp_path):
    """Makes the environment of a machine with a driver and these toolkits, which its loader does not know."""

    def make(*versions, **settings):
        driver, programs = tmp_path / "driver", tmp_path / "programs"
        for folder in [driver, programs]:
            folder.mkdir()
        shutil.copy(emulator / "libcuda.so.1", driver)
        shutil.copy(emulator / "device.h", driver)
        # A Python with no packages.
        (programs / "python3").symlink_to(shutil.which("true"))
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("CUDA", "CONDA"))
        }
        environment |= {"LD_LIBRARY_PATH": str(driver), "PATH": f"{programs}:{os.environ['PATH']}"}
        for variable, version in zip(["CUDA_HOME", "CUDA_PATH"], versions, strict=False):
            script = Path(__file__).parent / "emulator/toolkit.sh"
            subprocess.run([script, emulator, tmp_path / version / "lib", NVRTC[version]], check=True)
            environment[variable] = str(tmp_path / version)
        return environment | {f"EMULATOR_{name.upper()}": value for name, value in settings.items()}

    return make


@pytest.mark.parametrize(
    ("versions", "settings", "chosen"),
    [
        (["13.0"], {}, "13.0"),
        (["12.6", "newest"], {}, "newest"),
        (["newest", "12.6"], {"driver_version": "12040"}, "12.6"),
        (["newest", "12.6"], {"capability": "70"}, "12.6"),
        (["newest", "12.6"], {"capability": "86,61"}, "12.6"),
    ],
    ids=["PyTorch's wheel", "the newer", "an old driver", "a V100", "an old GPU beside a new one"],
)
def test_the_libraries_suit_the_driver_and_the_gpus(machine, tmp_path, versions, settings, chosen):
    environment = machine(*versions, **settings)
    # The system's loader would prefer these.
    for decoy in ["libnvrtc.so", "libcublas.so"]:
        (tmp_path / "driver" / decoy).symlink_to("libcuda.so.1")
    with Kernel(tmp_path, env=environment) as kernel:
        report = kernel.run(REPORT).stream("stdout")
        assert report.count("and ran it") == 2 and "problem:" not in report, report
        assert f"{chosen}/lib/libnvrtc.so" in report and f"{chosen}/lib/libcublas.so" in report
        assert kernel.run(PRODUCT).result == "[5.0, 4.0, 4.0, 5.0]"


@pytest.mark.parametrize("version", NVRTC)
def test_a_wheel_compiles_with_no_gpu(tmp_path, version):
    environment = {**os.environ, "CUDA_HOME": str(NVRTC[version].parent), "PATH": "/nowhere"}
    with Kernel(tmp_path, env={**environment, "TENSORBOOK_CACHE_DIR": str(tmp_path / "cache")}) as kernel:
        kernel.run('tensorbook::cuda::CudaKernel::new("k", "__global__ void k() {}")?;')
        [entry] = (tmp_path / "cache/cuda").iterdir()
        assert f"// NVRTC {version.replace('newest', '13.')}".encode() in entry.read_bytes()
        assert b"\x7fELF" in entry.read_bytes()


@pytest.mark.parametrize(
    ("version", "settings", "lost", "cause", "fix"),
    [
        ("newest", {"gpus": "0"}, None, "sees no GPU", "Device::Sim(0)"),
        ("newest", {"driver_version": "11080"}, None, "supports CUDA 11.8", "driver 525"),
        ("newest", {"driver_version": "12040"}, None, "libnvrtc.so.12", "nvidia-cuda-nvrtc-cu12"),
        ("newest", {"capability": "61"}, None, "libnvrtc.so.12", "nvidia-cuda-nvrtc-cu12"),
        ("newest", {"capability": "35"}, None, "no GPU before sm_50", "use the CPU"),
        ("12.6", {"capability": "120"}, None, "cannot compile for sm_120", "upgrade nvidia-cuda-nvrtc`"),
        ("13.0", {}, "libnvrtc-builtins.so.13.0", "failed to open libnvrtc-builtins", "could not compile"),
        ("newest", {}, "libcublas.so.13", "libcublas.so.13", "upgrade nvidia-cublas`"),
        ("12.6", {"capability": "70"}, "libcublasLt.so.12", "libcublasLt.so.12", "nvidia-cublas-cu12"),
    ],
    ids=[
        "no GPU",
        "old driver",
        "new NVRTC",
        "old GPU",
        "Kepler",
        "new GPU",
        "broken NVRTC",
        "no cuBLAS",
        "no Lt",
    ],
)
def test_each_problem_has_a_cause_and_a_fix(machine, tmp_path, version, settings, lost, cause, fix):
    environment = machine(version, **settings)
    if lost:
        (tmp_path / version / "lib" / lost).unlink()
    with Kernel(tmp_path, env=environment) as kernel:
        error = kernel.execute(PRODUCT).reply["evalue"]
        report = kernel.run(REPORT).stream("stdout")
        assert all(part in text for part in [cause, fix] for text in [error, report]), (error, report)
        assert ("problem:" in report) == (cause != "sees no GPU")
        best = kernel.run("Device::best()")
        assert (best.result == "Cuda(0)") == ("cublas" in cause)
        assert (cause in best.stream("stderr")) == (cause != "sees no GPU" and "cublas" not in cause)
