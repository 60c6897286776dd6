"""install.sh, and what follows it: a Rust update and uninstalling."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from client import Kernel

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.xdist_group("cargo")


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
    return prefix, {
        **os.environ,
        "TENSORBOOK_CACHE_DIR": str(tmp_path / "cache"),
        "JUPYTER_PATH": str(prefix / "share/jupyter"),
    }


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
    assert "moves and borrows" in doctor.stdout and "ok  Widgets" in doctor.stdout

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
    assert not list(prefix.iterdir())
    assert not (tmp_path / "cache").exists()
