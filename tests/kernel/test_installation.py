"""Installing, the cache, and what an idle kernel holds."""

import json
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from client import Kernel

ROOT = Path(__file__).parents[2]


def with_cache(folder):
    return {**os.environ, "TENSORBOOK_CACHE_DIR": str(folder)}


def test_eight_kernels_share_one_cache(tmp_path):
    def work(_):
        with Kernel(tmp_path, env=with_cache(tmp_path / "cache")) as kernel:
            kernel.run("let mut total = 0;")
            return [kernel.run(f"total += {n}; total").result for n in range(4)]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [["0", "1", "3", "6"]] * 8
    libraries = sorted((tmp_path / "cache/cells").glob("*.so"))
    assert work(0) == ["0", "1", "3", "6"]
    assert sorted((tmp_path / "cache/cells").glob("*.so")) == libraries
    assert len(libraries) >= 5
    assert (tmp_path / "cache").stat().st_mode & 0o077 == 0
    assert not list((tmp_path / "cache/scratch").iterdir())


def test_a_damaged_or_cleared_cache_costs_only_time(tmp_path):
    with Kernel(tmp_path, env=with_cache(tmp_path / "cache")) as kernel:
        kernel.run("1 + 1")
    for suffix in ["so", "json"]:
        for file in (tmp_path / "cache/cells").glob(f"*.{suffix}"):
            file.write_bytes(b"")
        with Kernel(tmp_path, env=with_cache(tmp_path / "cache")) as kernel:
            assert kernel.run("1 + 1").result == "2"
    with Kernel(tmp_path, env=with_cache(tmp_path / "cache")) as kernel:
        kernel.run("let kept = 3;")
        shutil.rmtree(tmp_path / "cache")
        assert kernel.run("kept").result == "3"


def test_a_cache_that_others_can_write_is_refused(tmp_path):
    (tmp_path / "cells").mkdir()
    (tmp_path / "cells").chmod(0o777)
    with Kernel(tmp_path, env=with_cache(tmp_path)) as kernel:
        assert "other users can write" in kernel.execute("1").traceback


def test_an_idle_kernel_is_small(kernel):
    kernel.run("let a = Tensor::randn([64, 64]); a.matmul(&a).tanh()")
    deadline = time.monotonic() + 30
    while len(kernel.processes()) > 2 and time.monotonic() < deadline:
        time.sleep(0.2)
    assert sum(process.memory_info().rss for process in kernel.processes()) < 60e6


def test_missing_prerequisites_are_named_before_building(tmp_path):
    for tool in ["bash", "dirname", "uname", "mkdir"]:
        (tmp_path / tool).symlink_to(shutil.which(tool))
    command = [ROOT / "install.sh", "--lab", "--prefix", tmp_path / "prefix"]
    done = subprocess.run(
        command,
        env={"PATH": str(tmp_path), "HOME": str(tmp_path)},
        check=False,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "Building" not in done.stdout
    assert all(remedy in done.stderr for remedy in ["rustup.rs", "g++", "python3-venv"])


@pytest.fixture
def second_installation(tmp_path):
    """The environment of an installation in a folder with an awkward name."""
    prefix = tmp_path / "my prefix é"
    for _ in range(2):
        subprocess.run([ROOT / "install.sh", "--prefix", prefix], check=True)
    return prefix, {**with_cache(tmp_path / "cache"), "JUPYTER_PATH": str(prefix / "share/jupyter")}


def test_install_twice_then_uninstall(second_installation, tmp_path, monkeypatch):
    prefix, environment = second_installation
    monkeypatch.setenv("JUPYTER_PATH", environment["JUPYTER_PATH"])
    with Kernel(tmp_path, env=environment) as kernel:
        assert kernel.processes()[0].exe() == str(prefix / "bin/tensorbook")
        assert kernel.run("Tensor::ones([2, 3]).numel()").result == "6"
    doctor = subprocess.run(
        [prefix / "bin/tensorbook", "doctor"], env=environment, check=False, capture_output=True, text=True
    )
    assert doctor.returncode == 0 and "keep their variables" in doctor.stdout

    # A Rust update takes away the shared std that the runtime was linked with.
    manifest = prefix / "lib/tensorbook/runtime/runtime.json"
    runtime = json.loads(manifest.read_text())
    runtime["toolchain"]["shared_std"] += ".gone"
    manifest.write_text(json.dumps(runtime))
    with Kernel(tmp_path, env=environment) as kernel:
        sent = kernel.client.execute("1")
        while not (shown := kernel.client.get_iopub_msg(timeout=120)["content"].get("data")):
            pass
        assert "is being rebuilt" in shown["text/plain"]
        kernel.manager.interrupt_kernel()
        assert kernel.collect(sent).reply["ename"] == "Interrupted"

    subprocess.run([prefix / "bin/tensorbook", "uninstall"], env=environment, check=True)
    assert not [path for path in prefix.rglob("*") if not path.is_dir()]
    assert not (tmp_path / "cache").exists()
